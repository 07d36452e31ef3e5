"""Asks git which names match its ignore rules, either those on disk or earlier versions."""

import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from routedeck.core.changes.git.command import Git, at, joined
from routedeck.core.changes.git.repository import parents

RULES_FILE = b".gitignore"


def matched(git: Git, names: Collection[bytes]) -> set[bytes]:
    """The names that the rules match. They need not exist."""
    if not names:
        return set()
    # The "./" prefix keeps git from reading a name as a pathspec pattern.
    feed = joined(b"./" + name for name in names)
    found = git.names("check-ignore", "-z", "--stdin", "--no-index", feed=feed, ok=(0, 1))
    return {name[2:] for name in found}


def matched_under(git: Git, names: Collection[bytes], rules: Mapping[bytes, bytes]) -> set[bytes]:
    """Like `matched`, with `rules` replacing the content of those `.gitignore` files."""
    if not (names and rules):
        return matched(git, names)
    folders = {b"", *(parent + b"/" for name in names for parent in parents(name))}
    with tempfile.TemporaryDirectory(prefix="routedeck-") as temporary:
        tree = Path(temporary)
        for name in (folder + RULES_FILE for folder in folders):
            on_disk = at(git.folder, name)
            content = rules.get(name)
            if content is None and on_disk.is_file() and not on_disk.is_symlink():
                content = on_disk.read_bytes()
            if content:
                at(tree, name).parent.mkdir(parents=True, exist_ok=True)
                at(tree, name).write_bytes(content)
        git_dir = git.line("rev-parse", "--absolute-git-dir")
        elsewhere = Git(tree, git.env).with_env(GIT_DIR=git_dir, GIT_WORK_TREE=temporary)
        return matched(elsewhere, names)


def matched_by(git: Git, rules: Path, names: Collection[bytes]) -> set[bytes]:
    """The names that this one file of patterns matches. `git` must have no rules of its own."""
    if not (names and rules.is_file()):
        return set()
    with tempfile.TemporaryDirectory(prefix="routedeck-") as empty:
        elsewhere = Git(Path(empty), git.env).with_env(GIT_WORK_TREE=empty)
        return matched(elsewhere.with_settings({"core.excludesFile": str(rules)}), names)
