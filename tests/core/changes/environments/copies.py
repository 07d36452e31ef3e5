"""A relocated copy of a repository, made without an engine."""

import os
import subprocess

from routedeck.core.changes.environments import relocation
from routedeck.core.changes.files import mirror
from routedeck.core.changes.files.scan import scan
from tests.core.changes.repos import write

AWKWARD = "a run's copy/" + "long" * 30
"""Too long for a script's first line, and in need of quotes."""


def shell(command, folder, env):
    done = subprocess.run(
        ["/bin/bash", "-c", command],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout.strip()


def after(command, folder, env):
    """The shell's variables once the command has run."""
    said = shell(f"set -e; {{ {command}; }} >&2; env -0", folder, env)
    return dict(line.split("=", 1) for line in said.split("\0") if line)


class Copied:
    def __init__(self, repo, env, place=AWKWARD):
        self.repo, self.env, self.manifest = repo, env, mirror.Manifest()
        self.folder = repo.base / place
        self.folder.mkdir(parents=True)
        self._update()

    def reuse(self, place):
        """As when the copy is released and then given to another run."""
        self.folder = self.folder.rename(self.repo.base / place)
        self._update()

    def _update(self):
        self.root, self.side = self.folder / "files", self.folder / "side"
        self.root.mkdir(exist_ok=True)
        self.side.mkdir(exist_ok=True)
        self.copy = relocation.Copy(self.repo.root, self.root, self.side)
        mirror.drop_changes(self.root, self.manifest)
        mirror.update(self.repo.root, self.root, scan(self.repo.root), self.manifest)
        listed = self.repo.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard")
        ignored = {
            name: self.manifest.target[name] for name in os.fsencode(listed).split(b"\0")[:-1]
        }
        self.rewritten = relocation.relocate(self.copy, self.manifest.target, ignored, self.env)

    @property
    def variables(self):
        return relocation.environment(self.copy, self.env)

    def run(self, command):
        return shell(command, self.root, self.variables)

    def check(self, changes, *commands):
        write(self.root, changes)
        names = [*map(os.fsencode, changes)]
        relocation.check_isolated(self.copy, names, self.env, commands, self.root)
