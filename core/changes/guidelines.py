"""Reads a project's REVIEW.md and AGENTS.md as they were before a change.

A change must not be able to rewrite the rules that it is reviewed by.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.git.command import Git
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.model.file_diffs import Guideline
from routedeck.core.rules.key_files import is_key_file, named_as_key_file

NAMES = ("REVIEW.md", "AGENTS.md")
MAX_FILE_BYTES = 24_000
MAX_BYTES = 48_000
_MAX_READ = 2**20
_MAX_LINKS = 4


class _Content(NamedTuple):
    data: bytes | None
    """The text, or a link's target. None if the file existed and cannot be read."""
    is_link: bool = False


Reader = Callable[[str], _Content | None]
"""From a path from the top of the repository to its content, or None if there is no such file."""


def guidelines(read: Reader, folders: Iterable[str], mask: Callable[[str], str]) -> list[Guideline]:
    """The guidelines of these folders and of those above them, from the top down."""
    tree = {Path()} | {
        place for folder in folders for place in (Path(folder), *Path(folder).parents)
    }
    found, room, texts = [], MAX_BYTES, set()
    for folder in sorted(tree, key=lambda folder: (len(folder.parts), folder)):
        for name in (str(folder / name) for name in NAMES):
            if (content := _followed(read, name)) is None or content.data in texts:
                continue
            if content.data is None or b"\0" in content.data:
                found.append(Guideline(name, "", whole=False))
                continue
            texts.add(content.data)
            # Masked before it is cut, or half a secret could be left.
            text = mask(content.data.decode(errors="replace")).strip().encode()
            kept = text[: min(room, MAX_FILE_BYTES)]
            room -= len(kept)
            if text:
                found.append(Guideline(name, kept.decode(errors="ignore"), whole=kept == text))
    return found


def on_disk(root: Path) -> Reader:
    def read(name: str) -> _Content | None:
        path = root / name
        if path.parent.resolve() != (root.resolve() / name).parent:
            return None
        try:
            if path.is_symlink():
                return _Content(os.readlink(bytes(path)), is_link=True)
            if not path.is_file():
                return None
            with path.open("rb") as file:
                return _Content(None if is_key_file(path) else file.read(_MAX_READ))
        except OSError:
            return _Content(None)

    return read


def before_run(work: Path, checkout: Path, env: Mapping[str, str]) -> Reader:
    """The files before a run. `work` holds its changes, and `checkout` the files after them."""
    store, unchanged = StateStore(work, env), on_disk(checkout)
    turns = [*store.state.active_turns, store.state.ignored]

    def read(name: str) -> _Content | None:
        key = os.fsencode(name)
        edit = next((turn[key] for turn in turns if key in turn), None)
        if edit is None:
            return unchanged(name)
        if edit.before is None:
            return None
        data = store.objects.content(edit.before.oid)[:_MAX_READ] if edit.before.oid else None
        return _Content(data, stat.S_ISLNK(edit.before.mode))

    return read


def in_commit(root: Path, commit: str | None, env: Mapping[str, str]) -> Reader:
    """The files of a commit. Without one, as before a first commit, there are none."""
    git = Git.at_root(root, git_variables(env))
    rows = git.names("ls-tree", "-r", "-z", commit, ok=(0, 128)) if commit else []
    entries = {path: entry for entry, _, path in (row.partition(b"\t") for row in rows)}

    def read(name: str) -> _Content | None:
        match entries.get(os.fsencode(name), b"").decode().split():
            case [mode, "blob", oid]:
                if git.call("cat-file", "-e", oid, ok=(0, 1, 128))[0]:
                    return _Content(None)  # A partial clone may lack it.
                data = git.head("cat-file", "blob", oid, limit=_MAX_READ)
                return _Content(data, is_link=mode == "120000")
        return None

    return read


def folders_of(names: Iterable[str]) -> Iterator[str]:
    return (os.path.dirname(name) for name in names)


def _followed(read: Reader, name: str) -> _Content | None:
    """Follows links, such as AGENTS.md to CLAUDE.md, but not out of the repository or to a key."""
    for _ in range(_MAX_LINKS):
        content = read(name)
        if not (content and content.data and content.is_link):
            return content
        name = os.path.normpath(Path(name).parent / os.fsdecode(content.data))
        if Path(name).parts[:1] in (("/",), ("..",), (".git",)) or named_as_key_file(
            Path("/", name)
        ):
            break
    return _Content(None)
