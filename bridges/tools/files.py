"""Read, write and edit."""

import io
import itertools
import os
import re
import threading
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from routedeck.bridges.common.unified_diff import unified
from routedeck.bridges.tools.folder_access import MAX_FILE_MIB, FolderAccess, KeyFile, ToolError
from routedeck.bridges.tools.tool import (
    FilePath,
    FileTool,
    Limit,
    Offset,
    Result,
    Tool,
    in_thread,
    page,
)
from routedeck.core.model.backend import ApprovalRequest

_MAX_LINE = 4000
_MAX_SHOWN = 1 << 20
_LINE_END = re.compile(rb"\r?\n")


class Read(FileTool, frozen=True):
    """Read a text file. Each line comes after its number and a tab."""

    path: FilePath
    offset: Offset = 1
    limit: Limit = 2000
    column: Annotated[int, Meta(ge=1, description="Where to start within long lines.")] = 1

    def work(self, access: FolderAccess, abandoned: threading.Event) -> str:
        lines = enumerate(io.BytesIO(access.read(self.path)), 1)
        shown = page(itertools.starmap(self._numbered, lines), self.offset, self.limit)
        nothing = "The file is empty." if self.offset == 1 else "The file ends before that line."
        return "\n".join(shown) or f"[{nothing}]"

    def _numbered(self, number: int, line: bytes) -> str:
        text = line.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        end = self.column - 1 + _MAX_LINE
        more = f"[The line continues: column={end + 1}.]" if len(text) > end else ""
        return f"{number}\t{text[self.column - 1 : end]}{more}"


class Draft(NamedTuple):
    before: bytes | None
    """None for a new file, and where no diff will be shown."""
    after: bytes
    report: str


class WritingTool(Tool, frozen=True):
    """A tool that replaces one file's content."""

    path: FilePath

    def draft(self, access: FolderAccess) -> Draft:
        raise NotImplementedError

    async def run(self, access: FolderAccess) -> Result:
        target = access.resolve(self.path)
        draft, is_key_file = await self._prepare(access)
        # When no approval is needed, `write` does not read the old content.
        known = draft.before is not None or not os.path.lexists(target)
        needs_diff = access.asks or (known and len(draft.after) < _MAX_SHOWN)
        name = os.path.relpath(target, access.root)
        diff = await in_thread(_diff, name, draft) if needs_diff else ""
        if access.asks:
            edit = ApprovalRequest(
                kind="edit", tool=self.name, detail=diff, paths=[target], always_ask=is_key_file
            )
            await access.require_approval(edit)
        activity, call = access.host.activity, object()
        await activity.before_write(call, [target])
        try:
            await in_thread(self._apply, access.unguarded(), target, draft)
        finally:
            await activity.ended(call)
        return Result(draft.report, diff)

    async def _prepare(self, access: FolderAccess) -> tuple[Draft, bool]:
        """Return the draft, and whether it changes a guarded key file."""
        try:
            return await in_thread(self.draft, access), False
        except KeyFile as key_file:
            try:
                return await in_thread(self.draft, access.unguarded()), True
            except ToolError:
                # "It does not hold that text" would let a model guess the content.
                await access.ask_to_read(self.name, key_file)
                raise

    def _apply(self, access: FolderAccess, target: Path, draft: Draft) -> None:
        # The approval was for one diff to one file, perhaps hours ago.
        if access.asks and (
            access.resolve(self.path) != target or self._present(access) != draft.before
        ):
            raise ToolError(
                f"{self.path} changed meanwhile, so nothing was written. Read it again."
            )
        access.write(self.path, draft.after)

    def _present(self, access: FolderAccess) -> bytes | None:
        return access.read(self.path) if os.path.lexists(access.resolve(self.path)) else None


class Write(WritingTool, frozen=True):
    """Create a file, with any missing folders, or replace its whole content."""

    content: str

    def draft(self, access: FolderAccess) -> Draft:
        before = self._present(access) if access.asks else None
        content = self.content.encode()
        return Draft(before, content, f"Wrote {len(content)} bytes to {self.path}.")


class Edit(WritingTool, frozen=True):
    """Replace exact text in a file. It must occur once, unless replace_all is set."""

    old: Annotated[str, Meta(min_length=1, description="The text to replace, less line numbers.")]
    new: str
    replace_all: bool = False

    def draft(self, access: FolderAccess) -> Draft:
        content = access.read(self.path)
        # `read` hides line endings, so the model cannot be expected to repeat them.
        plain, old = (text.replace(b"\r\n", b"\n") for text in (content, self.old.encode()))
        if old not in plain:
            raise ToolError(f"{self.path} does not hold that text. Read it again.")
        if not self.replace_all and plain.find(old, plain.find(old) + 1) >= 0:
            raise ToolError("That text occurs more than once. Add context, or set replace_all.")
        count, new = plain.count(old), self.new.encode()
        if len(content) + count * (len(new) - len(old)) > MAX_FILE_MIB << 20:
            raise ToolError(f"The result would pass the limit of {MAX_FILE_MIB} MiB.")

        *lines, last = _LINE_END.split(new)
        first_ending = _LINE_END.search(content)
        usual = first_ending[0] if first_ending else b"\n"
        edited, kept_from = bytearray(), 0
        for start, end in _spans(content, plain, old):
            had = _LINE_END.findall(content, start, end) or [usual]
            endings = itertools.chain(had, itertools.repeat(had[-1]))
            edited += content[kept_from:start] + b"".join(map(bytes.__add__, lines, endings)) + last
            kept_from = end
        places = "1 place" if count == 1 else f"{count} places"
        return Draft(
            content, bytes(edited) + content[kept_from:], f"Edited {self.path} in {places}."
        )


def _spans(content: bytes, plain: bytes, old: bytes) -> Iterator[tuple[int, int]]:
    """The spans of `old` in `content`. `plain` is the content with LF for each CRLF.

    A pattern that accepts either ending would take quadratic time in a file of similar lines.
    """
    shortened = [found.start() - n for n, found in enumerate(re.finditer(b"\r\n", content))]
    end = 0
    while (start := plain.find(old, end)) >= 0:
        end = start + len(old)
        yield start + bisect_left(shortened, start), end + bisect_left(shortened, end)


def _diff(name: str, draft: Draft) -> str:
    """The draft's diff. Bytes that are not UTF-8 are compared exactly and shown as escapes."""
    before = None if draft.before is None else draft.before.decode(errors="surrogateescape")
    diff = unified(name, before, draft.after.decode(errors="surrogateescape"))
    return diff.encode(errors="surrogateescape").decode(errors="backslashreplace")
