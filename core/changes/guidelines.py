"""Reads a project's REVIEW.md, and its AGENTS.md or CLAUDE.md with the files that they import.

A reviewer gets them as they were before the change, which must not rewrite its own rules.
"""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.git.command import Git
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.model.file_diffs import Guideline
from routedeck.core.rules.key_files import is_key_file, named_as_key_file

INSTRUCTION_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
MAX_FILE_BYTES = 24_000
MAX_BYTES = 48_000
_MAX_READ = 2**20
_MAX_LINKS = 4
_MAX_IMPORTS = 200
_CODE = re.compile(r"^ *(```|~~~).*?(^ *\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s#\0])+)")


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
        rules = instruction_files(read, folder, ["REVIEW.md"])
        for name, data in (*rules, *instruction_files(read, folder, INSTRUCTION_NAMES)):
            if data in texts:
                continue
            if data is None or b"\0" in data:
                found.append(Guideline(name, "", whole=False))
                continue
            texts.add(data)
            # Masked before it is cut, or half a secret could be left.
            text = mask(data.decode(errors="replace")).strip().encode()
            kept = text[: min(room, MAX_FILE_BYTES)]
            room -= len(kept)
            if text:
                found.append(Guideline(name, kept.decode(errors="ignore"), whole=kept == text))
    return found


def instruction_files(
    read: Reader, folder: Path, names: Sequence[str]
) -> list[tuple[str, bytes | None]]:
    """The first of these files that the folder has, then what it imports with `@path`.

    The first has no content if it cannot be read. An import that cannot is left out.
    """
    paths = (str(folder / name) for name in names)
    present = ((path, content.data) for path in paths if (content := _followed(read, path)))
    files = list(islice(present, 1))
    tried = {path for path, _ in files}
    for path, data in files:  # It grows meanwhile.
        for target in _imports(path, data or b""):
            if target not in tried and len(tried) < _MAX_IMPORTS and _is_allowed(target):
                tried.add(target)
                if (content := _followed(read, target)) and content.data:
                    files.append((target, content.data))
    return files


def _imports(path: str, data: bytes) -> Iterator[str]:
    for mention in _IMPORT.findall(_CODE.sub(" ", data.decode(errors="replace"))):
        name = mention.replace("\\ ", " ").rstrip(".,;:!?)")
        yield os.path.normpath(Path(path).parent / name)


def _is_allowed(name: str) -> bool:
    """Whether a normalised path is inside the repository, and is not named as a key file."""
    outside = name.startswith("/") or name.casefold().partition("/")[0] in ("..", ".git")
    return not (outside or named_as_key_file(Path("/", name)))


def hiding(read: Reader, root: Path, hidden: Sequence[Path]) -> Reader:
    """The same files, without those in these folders."""
    return lambda name: None if any(map((root / name).is_relative_to, hidden)) else read(name)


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
        if not _is_allowed(name):
            break
    return _Content(None)
