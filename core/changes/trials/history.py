"""Finds the recent commits that could be tasks: those that changed both source and tests."""

import re
from typing import NamedTuple

from routedeck.core.changes.git.repository import GITLINK, Repository
from routedeck.core.rules.trial_files import is_source, is_test

SEARCHED_COMMITS = 1000
MAX_SOURCE_FILES = 20
"""A commit's message does not describe a larger change well enough."""
_ENTRY = re.compile(rb"([0-9a-f]+)\0|:\d+ (\d+) \w+ (\w+) \w\0([^\0]*)\0")


class Entry(NamedTuple):
    """A changed file as the commit left it."""

    mode: bytes
    oid: bytes
    name: bytes

    @property
    def deleted(self) -> bool:
        return self.mode == b"000000"


class Commit(NamedTuple):
    id: str
    parent: str
    entries: list[Entry]


def candidates(repository: Repository, head: str) -> list[Commit]:
    """Newest first. A merge is left out, since its message does not describe its change."""
    git, limit = repository.git, f"--max-count={SEARCHED_COMMITS}"
    listed = git.run("rev-list", "--parents", "--no-merges", "--min-parents=1", limit, head, "--")
    pairs = dict(line.split() for line in listed.decode().splitlines())
    changes = git.run("diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", feed=listed)
    commits: list[Commit] = []
    for commit, mode, oid, name in _ENTRY.findall(changes):
        if commit:
            commits.append(Commit(commit.decode(), pairs[commit.decode()], []))
        else:
            commits[-1].entries.append(Entry(mode, oid, name))
    return [commit for commit in commits if _could_be_task(commit.entries)]


def message_of(repository: Repository, commit: str) -> str:
    options = ("--max-count=1", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
    return repository.git.run("log", *options, commit, "--").decode(errors="replace").strip()


def _could_be_task(entries: list[Entry]) -> bool:
    return (
        1 <= sum(is_source(entry.name) for entry in entries) <= MAX_SOURCE_FILES
        and any(is_test(entry.name) and not entry.deleted for entry in entries)
        and all(entry.mode != GITLINK for entry in entries)
    )
