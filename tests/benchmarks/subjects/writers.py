"""What a writer's worktree and the recording of its turn cost in a large repository."""

import contextlib
import itertools
import os
import random
import shutil
import subprocess
import time

from routedeck.core.changes.space import disk_usage
from routedeck.core.model.requests import Clean, Dispose
from tests.benchmarks.bench import seconds_of
from tests.benchmarks.figures import Figure
from tests.kit.sandbox import ROUTEDECK

_NUMBERS = itertools.count()


def measure(bench):
    files = bench.size(30_000, 30)
    with _project(bench, tracked=files) as project:
        yield from _worktree(bench, project, f"{files:,} files", project.git_worktree_add)
        writer, reader, status = bench.medians(
            7, project.writer, project.reader, lambda: project.git("status")
        )
        name = f"What recording adds to a writer's turn, {files:,} files"
        yield Figure(name, "ms", writer - reader, status, "`git status`", most_ratio=4)
    with _project(bench, tracked=30, dependencies=files) as project:
        yield from _worktree(bench, project, f"{files:,} files in `node_modules`", project.cp)
    with _project(bench, tracked=30) as project:
        yield _disk(bench, project)


def _worktree(bench, project, where, baseline):
    def first():
        project.client.request(Clean())
        return project.worktree_writer()

    at_first, later, theirs = bench.medians(5, first, project.worktree_writer, baseline)
    against = "`cp -a`" if baseline == project.cp else "`git worktree add`"
    targets = (None, None) if baseline == project.cp else (1.5, 0.5)
    for when, ours, target in zip(("first", "later"), (at_first, later), targets, strict=True):
        yield Figure(f"Writer in a worktree, {where}, {when}", "ms", ours, theirs, against, target)


def _disk(bench, project):
    size, writers = bench.size(5 * 2**20, 2**10), bench.size(20, 2)
    for number in range(20):
        (project.root / f"data-{number}.bin").write_bytes(os.urandom(size))
    for _ in range(writers):
        project.writer()
    stored = disk_usage(project.sandbox.home / "changes")
    return Figure(f"Disk for {writers} writers", "MB", stored, 20 * size, "untracked data", 1.1)


@contextlib.contextmanager
def _project(bench, tracked, dependencies=0):
    with contextlib.closing(bench.home(0)) as sandbox:
        yield Project(sandbox, tracked, dependencies)


class Project:
    """Each method that does something returns the seconds that it took."""

    def __init__(self, sandbox, tracked, dependencies):
        self.sandbox, self.root, self.client = sandbox, sandbox.project, sandbox.context().client
        _fill(self.root / "src", tracked)
        _fill(self.root / "node_modules", dependencies)
        (self.root / ".gitignore").write_text("node_modules/\n")
        self.git("add", "-A")
        settings = ("user.name=Bench", "user.email=bench@example.com", "gc.auto=0")
        self.git(*(word for setting in settings for word in ("-c", setting)), "commit", "-m.")
        self.git("gc")

    def git(self, *arguments):
        return seconds_of(["git", *arguments], self.sandbox)

    def git_worktree_add(self):
        place = self.sandbox.folder / "by-git"
        seconds = self.git("worktree", "add", "--detach", place)
        self.git("worktree", "remove", place)
        return seconds

    def cp(self):
        place, began = self.sandbox.folder / "by-cp", time.perf_counter()
        subprocess.run([shutil.which("cp"), "-a", self.root, place], check=True)
        seconds = time.perf_counter() - began
        shutil.rmtree(place)
        return seconds

    def reader(self):
        return self._delegate("Look.")

    def writer(self, *options):
        return self._delegate("Write.", "--permission", "edit", *options)

    def worktree_writer(self):
        name = f"w{next(_NUMBERS)}"
        seconds = self.writer("--worktree", "--id", name)
        self.client.request(Dispose(id=name, how="discard"))
        return seconds

    def _delegate(self, *arguments):
        return seconds_of([ROUTEDECK, "delegate", *arguments, "--route", "atlas"], self.sandbox)


def _fill(root, count):
    """Source-like files of 0.1 to 8 kB, a dozen to a folder, last changed a day ago."""
    chance, yesterday = random.Random(), time.time() - 86_400
    for number in range(count):
        path = root / f"p{number // 600}" / f"m{number // 12}" / f"f{number}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = int(2 ** chance.uniform(2, 8))
        path.write_text("".join(f"let v{chance.getrandbits(64)} = {n};\n" for n in range(lines)))
        os.utime(path, (yesterday, yesterday))
