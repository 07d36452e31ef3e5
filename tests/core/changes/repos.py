"""Real repositories, and what is on the disk in them."""

import os
import stat
import subprocess
import time
from pathlib import Path

from routedeck.core.changes.snapshots.read_files import link_target
from routedeck.core.changes.tracker import ChangeTracker

LINES = "".join(f"line {n}\n" for n in range(1, 21))


class Repo:
    def __init__(self, base, name="repo", *options):
        self.base = base = Path(base).resolve()
        self.root, self.store = base / name, base / "home/changes/work"
        self.root.mkdir(parents=True)
        self.env = {"PATH": os.environ["PATH"], "HOME": str(base), "GIT_CONFIG_NOSYSTEM": "1"}
        (base / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        self.git("init", "-b", "main", *options)

    @property
    def work(self):
        """A new instance each time, so that nothing can live in memory."""
        return ChangeTracker(self.store, self.env)

    def git(self, *args, cwd=None, feed=None):
        command = ["git", "-C", cwd or self.root, *args]
        done = subprocess.run(command, env=self.env, input=feed, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace")

    def commit(self, files, subject="Add files"):
        write(self.root, files)
        # Old enough for the index to vouch for them.
        past = time.time() - 60
        for name in files:
            if os.path.lexists(self.root / name):
                os.utime(self.root / name, (past, past), follow_symlinks=False)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", subject)

    def turn(self, files, folder=None):
        self.work.begin(folder or self.root)
        write(folder or self.root, files)
        self.work.end()

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def names(self, change):
        return [str(Path(path).relative_to(self.root)) for path in change.files]


def write(root, files):
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def edited(*numbers):
    text = LINES
    for number in numbers:
        text = text.replace(f"line {number}\n", f"edit {number}\n")
    return text


def on_disk(root, times=False):
    """Mode and content of every file and link outside `.git`."""
    found = {}
    for path in root.rglob("*"):
        status, name = path.lstat(), path.relative_to(root)
        if ".git" not in name.parts and not stat.S_ISDIR(status.st_mode):
            content = link_target(path) if path.is_symlink() else path.read_bytes()
            found[str(name)] = (status.st_mode, content, times and status.st_mtime_ns)
    return found
