"""Read, write and edit."""

import io
import itertools
import re
import threading
from typing import Annotated

from msgspec import Meta

from routedeck.bridges.api.tools.tool import FilePath, FileTool, Limit, Offset, page
from routedeck.bridges.api.tools.workspace import MAX_FILE_MIB, ToolError, Workspace

_MAX_LINE = 4000
_LINE_END = re.compile(rb"\r?\n")


class Read(FileTool, frozen=True):
    """Read a text file. Each line comes after its number and a tab."""

    path: FilePath
    offset: Offset = 1
    limit: Limit = 2000
    column: Annotated[int, Meta(ge=1, description="Where to start within long lines.")] = 1

    def work(self, workspace: Workspace, abandoned: threading.Event) -> str:
        lines = enumerate(io.BytesIO(workspace.read(self.path)), 1)
        shown = page(itertools.starmap(self._numbered, lines), self.offset, self.limit)
        nothing = "The file is empty." if self.offset == 1 else "The file ends before that line."
        return "\n".join(shown) or f"[{nothing}]"

    def _numbered(self, number: int, line: bytes) -> str:
        text = line.decode(errors="replace").removesuffix("\n").removesuffix("\r")
        end = self.column - 1 + _MAX_LINE
        more = f"[The line goes on: column={end + 1}.]" if len(text) > end else ""
        return f"{number}\t{text[self.column - 1 : end]}{more}"


class Write(FileTool, frozen=True):
    """Create a file, with any missing folders, or replace its whole content."""

    path: FilePath
    content: str

    def work(self, workspace: Workspace, abandoned: threading.Event) -> str:
        content = self.content.encode()
        workspace.write(self.path, content)
        return f"Wrote {len(content)} bytes to {self.path}."


class Edit(FileTool, frozen=True):
    """Replace exact text in a file. It must occur once, unless replace_all is set."""

    path: FilePath
    old: Annotated[str, Meta(min_length=1, description="The text to replace, less line numbers.")]
    new: str
    replace_all: bool = False

    def work(self, workspace: Workspace, abandoned: threading.Event) -> str:
        content = workspace.read(self.path)
        # `read` hides line endings, so the model cannot be expected to repeat them.
        old = re.compile(_LINE_END.pattern.join(map(re.escape, _lines(self.old))))
        first = old.search(content)
        if not first:
            raise ToolError(f"{self.path} does not hold that text. Read it again.")
        again = first.start() + (2 if first[0].startswith(b"\r\n") else 1)
        if not self.replace_all and old.search(content, again):
            raise ToolError("That text occurs more than once. Add context, or set replace_all.")

        *lines, last = _lines(self.new)
        growth = sum(len(self.new) - len(match[0]) for match in old.finditer(content))
        if len(content) + growth > MAX_FILE_MIB << 20:
            raise ToolError(f"The result would pass the limit of {MAX_FILE_MIB} MiB.")
        first_ending = _LINE_END.search(content)
        usual = first_ending[0] if first_ending else b"\n"

        def replacement(match: re.Match[bytes]) -> bytes:
            had = _LINE_END.findall(match[0]) or [usual]
            endings = itertools.chain(had, itertools.repeat(had[-1]))
            return b"".join(map(bytes.__add__, lines, endings)) + last

        edited, count = old.subn(replacement, content)
        workspace.write(self.path, edited)
        return f"Edited {self.path} in {count} {'place' if count == 1 else 'places'}."


def _lines(text: str) -> list[bytes]:
    return _LINE_END.split(text.encode())
