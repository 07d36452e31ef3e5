"""Changes that no run recorded: uncommitted work, and commits."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.changes.diffs import Change, Report
from routedeck.core.changes.edits import Edit
from routedeck.core.changes.git import Git, git_variables, required_root
from routedeck.core.changes.listing import Repository
from routedeck.core.changes.objects import Objects
from routedeck.core.changes.reading import read
from routedeck.core.changes.scanning import statuses
from routedeck.core.problems import BadInput

LOG_LIMIT = 200
_HINT = "Give a commit or a range, such as HEAD, main..HEAD or main...topic."


def working_tree_change(folder: Path, env: Mapping[str, str] | None = None) -> Change:
    """All that differs from HEAD in the folder's repository, untracked files included."""
    env = git_variables(env)
    top = Repository(required_root(folder, env), env)
    report = Report(top.root)
    untracked = []
    for member in top.family():
        base = member.head or _empty_tree(member.git)
        git = _without_filters(member.git)
        touched = _only_touched(git, base)
        report.compare(git, "diff-index", base, prefix=member.prefix, unchanged=touched)
        untracked += [member.prefix + name for name in member.untracked]
    if found := dict(statuses(top.root, untracked)):
        with tempfile.TemporaryDirectory(prefix="routedeck-") as temporary:
            objects = Objects(Path(temporary, "objects"), env, top.hash_name).create()
            entries = read(top.root, found, objects)
            with objects.scratch() as scratch:
                report.include({name: [Edit(None, new)] for name, new in entries.items()}, scratch)
    return report.change()


def range_change(folder: Path, revisions: str, env: Mapping[str, str] | None = None) -> Change:
    """One commit against its first parent, or what a range added since its sides parted."""
    env = git_variables(env)
    git = Git.at_root(required_root(folder, env), env)
    # A search such as `:/wait...` names one commit, dots and all.
    sides = (
        [revisions] if revisions.startswith(":/") else re.split(r"\.\.\.?", revisions, maxsplit=1)
    )
    if len(sides) == 1:
        tip = _commit(git, revisions)
        base, commits = _first_parent(git, tip), f"{tip}^!"
    else:
        start, tip = (_commit(git, side or "HEAD") for side in sides)
        base, commits = git.line("merge-base", start, tip, ok=(0, 1)), f"{start}..{tip}"
    report = Report(git.folder)
    report.compare(git, "diff-tree", base or _empty_tree(git), tip)
    listed = git.run("rev-list", "--encoding=UTF-8", "--format=>%s", f"-{LOG_LIMIT + 1}", commits)
    subjects = re.findall(r"(?m)^>(.*)", listed.decode(errors="replace"))
    if len(subjects) > LOG_LIMIT:
        subjects[-1] = "[Earlier commits are not listed.]"
    return report.change(log=tuple(reversed(subjects)))


def _commit(git: Git, text: str) -> str:
    found = text
    for suffix in ("", "^{commit}"):
        usable = found and not found.startswith(("-", "^")) and "\0" not in found
        asking = ("rev-parse", "--verify", "--quiet", found + suffix)
        status, output = git.call(*asking, ok=(0, 1, 128)) if usable else (1, b"")
        if status:
            raise BadInput("UNKNOWN_REVISION", f"{text!r} names no commit in {git.folder}.", _HINT)
        found = output.decode().strip()
    return found


def _first_parent(git: Git, commit: str) -> str:
    # From the object itself: a shallow clone would pass its oldest commit off as a first one.
    header = git.run("cat-file", "commit", commit).split(b"\n", 2)[1].decode(errors="replace")
    if not header.startswith("parent "):
        return ""
    parent = header.removeprefix("parent ")
    if git.call("cat-file", "-e", parent, ok=(0, 1, 128))[0]:
        raise BadInput(
            "UNKNOWN_REVISION",
            f"The parent of {commit[:12]} is not in this shallow clone.",
            "Run `git fetch --deepen 1`.",
        )
    return parent


def _empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", "--stdin")


def _only_touched(git: Git, base: str) -> set[bytes]:
    """Files with a new date and their old content. Of those, git counts the binary as changed."""
    names = ("-z", "--name-only", "--ignore-submodules")
    return set(git.names("diff-files", *names)).difference(
        git.names("ls-files", "-z", "--modified"),
        git.names("diff-index", "--cached", *names, base, "--"),
    )


def _without_filters(git: Git) -> Git:
    keys = git.names("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1))
    return git.with_settings(dict.fromkeys(map(os.fsdecode, keys), ""))
