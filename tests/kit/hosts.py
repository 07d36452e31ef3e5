"""Other hosts for a sandbox. Each is a sandbox too, reached by a stand-in `ssh` that runs it here.

tests/kit/ssh_hosts.py has the same with real sshd.
"""

import contextlib
import shlex

import psutil
import pytest

from tests.kit.forking.plugin import forked
from tests.kit.sandbox import ROUTEDECK, Sandbox

FORCED = {"monitor": "watch --ssh", "metadata": "watch --ssh --metadata-only"}
_SSH = """\
# A stand-in for ssh. It logs its arguments, and runs the script that has the destination's name.
echo "$$ $*" >>{folder}/log
while [ "$1" != -- ]; do shift; done
exec {folder}/"$2" "$3"
"""
_SHELL = """\
# A stand-in login shell, which reads none of this machine's own start-up files.
case "$1" in -l*) . "$HOME/.profile";; esac
while [ $# -gt 1 ]; do shift; done
exec /bin/sh -c "$1"
"""


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o700)
    return path


class Hosts(contextlib.ExitStack):
    def __init__(self, near):
        super().__init__()
        self.near, self.folder = near, near.folder / "hosts"
        write_script(near.bin / "ssh", _SSH.format(folder=self.folder))
        self._shell = write_script(self.folder / "shell", _SHELL)

    def add(self, name, key="usual"):
        """A host whose routedeck, like the variable `FROM_LOGIN`, only a login finds."""
        far = self.enter_context(contextlib.closing(Sandbox(self.folder / f"{name}.host")))
        far.project = far.user / "shop"
        far.project.mkdir()
        (far.bin / "routedeck").unlink()
        far.program = far.folder / "opt" / "routedeck"
        write_script(far.program, f'exec {shlex.join(forked([ROUTEDECK]))} "$@"')
        profile = f"export PATH={far.program.parent}:{far.bin} FROM_LOGIN=on-{name}\necho Welcome\n"
        (far.user / ".profile").write_text(profile)
        self.serve(name, far, key)
        return far

    def serve(self, name, far, key="usual"):
        variables = shlex.join(f"{k}={v}" for k, v in (far.env | {"SHELL": self._shell}).items())
        command = '/bin/sh -c "exec $1"'
        if key in FORCED:
            command = f'SSH_ORIGINAL_COMMAND="$1" {far.program} {FORCED[key]}'
        self.script(name, f"cd {far.user}; exec env -i {variables} {command}")

    def script(self, name, text):
        """A host at which `ssh` does this."""
        write_script(self.folder / name, text)
        self.configure(name)

    def configure(self, name):
        self.near.config.setdefault("hosts", {})[name] = {"ssh": name}
        self.near.save()

    def calls(self):
        log = self.folder / "log"
        return log.read_text().splitlines() if log.exists() else []

    def cut(self, name):
        """Ends the latest session, and refuses new ones until `serve`."""
        self.script(name, "echo 'ssh: connect to host: No route to host' >&2; exit 255")
        pid = next(line.split()[0] for line in self.calls()[::-1] if f" -- {name} " in line)
        psutil.Process(int(pid)).terminate()


@pytest.fixture
def hosts(sandbox):
    with Hosts(sandbox) as made:
        yield made
