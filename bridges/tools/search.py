"""Glob and grep. Both match with RE2, whose time is linear whatever pattern a model writes."""

import collections
import contextlib
import functools
import io
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import re2  # type: ignore[import-untyped]
from msgspec import Meta

from routedeck.bridges.tools.folder_access import FolderAccess, KeyFile, NotText, ToolError
from routedeck.bridges.tools.tool import FileTool, Limit, Offset, page
from routedeck.core.base.errors import Problem
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.listing import unignored_files

MAX_SECONDS = 30
_MAX_LINE = 400
_GLOB_PIECE = re.compile(r"\*\*/|\*\*|\[[^\]]+\]|\\?.", re.DOTALL)
_EDGE_OF_TEXT = re.compile(rb"\\[Az]")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

Pattern = Annotated[str, Meta(min_length=1, max_length=2000)]
Below = Annotated[str, Meta(description="Where to search. Name an ignored folder to search it.")]


class Glob(FileTool, frozen=True):
    """List files that match a pattern such as src/**/*.{ts,tsx}. One with no slash matches at any
    depth. What git ignores is left out."""

    pattern: Pattern
    path: Below = "."
    offset: Offset = 1
    limit: Limit = 500

    def work(self, access: FolderAccess, abandoned: threading.Event) -> str:
        names = _files(access, self.path, self.pattern, _watch(abandoned))
        return "\n".join(page(names, self.offset, self.limit)) or "[No files match.]"


class Grep(FileTool, frozen=True):
    """Find lines that match a regular expression (RE2: no lookaround or backreferences), as
    path:line:text. What git ignores is left out."""

    pattern: Pattern
    path: Below = "."
    glob: Annotated[Pattern, Meta(description="Only files that match this, such as *.py.")] = "*"
    ignore_case: bool = False
    offset: Offset = 1
    limit: Limit = 200

    def work(self, access: FolderAccess, abandoned: threading.Event) -> str:
        skipped: collections.Counter[str] = collections.Counter()
        hits = page(self._hits(access, _watch(abandoned), skipped), self.offset, self.limit)
        notes = [f"[Files not searched because {why}: {count}.]" for why, count in skipped.items()]
        return "\n".join([*(hits or ["[No lines match.]"]), *notes])

    def _hits(
        self, access: FolderAccess, check: Callable[[], None], skipped: collections.Counter[str]
    ) -> Iterator[str]:
        pattern = _compile(f"(?m{'i' if self.ignore_case else ''}){self.pattern}")
        if not access.resolve(self.path).is_dir():
            yield from _matches(pattern, self.path, access.read(self.path), check)
            return
        for name in _files(access, self.path, self.glob, check):
            try:
                content = access.read(name)
            except NotText:
                continue
            except KeyFile:
                skipped["they may hold secrets"] += 1
            except (ToolError, OSError):
                skipped["they are too large or unreadable"] += 1
            else:
                yield from _matches(pattern, name, content, check)


def _matches(pattern: Any, name: str, content: bytes, check: Callable[[], None]) -> Iterator[str]:
    content = content.replace(b"\r\n", b"\n")
    # One pass over the whole file rules most files out far faster than a pass for each line.
    if not _EDGE_OF_TEXT.search(pattern.pattern) and not pattern.search(content):
        return
    for number, line in enumerate(io.BytesIO(content), 1):
        check()
        line = line.removesuffix(b"\n")
        if match := pattern.search(line):
            start = max(0, match.start() - _MAX_LINE // 4) if len(line) > _MAX_LINE else 0
            end = start + _MAX_LINE
            text = line[start:end].decode(errors="replace")
            yield f"{name}:{number}:{'…' if start else ''}{text}{'…' if len(line) > end else ''}"


def _files(access: FolderAccess, path: str, glob: str, check: Callable[[], None]) -> Iterator[str]:
    folder = access.resolve(path)
    if not folder.is_dir():
        raise ToolError(f"{path} is not a folder.")
    glob = glob if "/" in glob else f"**/{glob}"
    glob = glob.removeprefix(f"{folder}/").removeprefix("./")
    if glob.startswith(("/", "../")):
        raise ToolError("A file pattern is relative to `path`, and stays below it.")
    pattern = _compile(f"(?s){_glob_as_regex(glob)}")
    prefix = "".join(f"{part}/" for part in folder.relative_to(access.root).parts)
    for name in _files_below(access, folder, check):
        if pattern.fullmatch(os.fsencode(name).decode(errors="replace").encode()):
            yield prefix + name


def _glob_as_regex(glob: str) -> str:
    regex = ""
    depth = 0
    for piece in _GLOB_PIECE.findall(glob):
        if piece == "{" or (depth and piece in ",}"):
            regex += {"{": "(?:", ",": "|", "}": ")"}[piece]
            depth += (piece == "{") - (piece == "}")
        elif piece.startswith("[") and len(piece) > 1:
            regex += _brackets_as_regex(piece)
        else:
            regex += _WILDCARDS.get(piece) or re2.escape(piece[-1])
    return regex


def _brackets_as_regex(piece: str) -> str:
    """Matches brackets as a class or literally, since web frameworks name files [post-id].tsx."""
    one_of = re.sub(r"^\[[!^]([]-]?)", lambda start: f"[^/{re.escape(start[1])}", piece)
    try:
        _compile(one_of)
    except ToolError:
        return str(re2.escape(piece))
    return f"(?:{one_of}|{re2.escape(piece)})"


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = 1 << 20
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        raise ToolError(f"Bad pattern: {os.fsdecode(error.args[0])}.") from error


def _watch(abandoned: threading.Event) -> Callable[[], None]:
    deadline = time.monotonic() + MAX_SECONDS

    def check() -> None:
        if abandoned.is_set() or time.monotonic() > deadline:
            raise ToolError(f"The search stopped after {MAX_SECONDS} s. Narrow its path or glob.")

    return check


def _files_below(access: FolderAccess, folder: Path, check: Callable[[], None]) -> Iterator[str]:
    """The readable files that git does not ignore, relative to `folder`, in a stable order."""
    try:
        names = unignored_files(folder, access.root, git_variables(access.spec.env), check)
    except Problem as problem:
        raise ToolError(f"{problem.message} {problem.hint}") from None

    @functools.cache
    def is_allowed(path: Path) -> bool:
        with contextlib.suppress(ToolError):
            return bool(access.resolve(str(path)))
        return False

    for name in sorted(names, key=lambda name: (name.split("/")[:-1], name)):
        check()
        path = folder / name
        # Check the parent of a plain file: git still lists it after a link replaced its folder.
        with contextlib.suppress(OSError):
            if is_allowed(path if path.is_symlink() else path.parent) and path.is_file():
                yield name
