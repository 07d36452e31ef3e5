"""Renders a model's Markdown. Every word is shown; links, HTML and escapes stay plain text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.tui.display.layout.blocks import LazyBlock, abreast, wrapped
from routedeck.tui.display.layout.code import code_lines
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    Tone,
    blank,
    paragraphs,
    split_lines,
    width_of,
)

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token
    from markdown_it.tree import SyntaxTreeNode as Node

_MAX_CHUNK = 8000
_FENCE = re.compile(r"\s*(?:[-*+]\s+|\d+[.)]\s+)?(`{3,}(?=[^`]*$)|~{3,})(.*)")
_MARKUP = re.compile(r"[*`|]|^\s*(?:[-+#~_]|\d+[.)])", re.MULTILINE)
_WORD_END = re.compile(r"[A-Za-z0-9_/.)\]]")
_MIN_CELL = 6
_CELL_GAP = 3
_INDENT = blank(2)


class MarkdownBlock(LazyBlock):
    """A part of streamed text that can be parsed on its own."""

    def __init__(self, text: str, fence: str = "", *, tone: Tone = "plain") -> None:
        """`fence` is the opening fence of the code block that the text starts in, if any."""
        self.text, self._fence, self.tone = text, fence, tone
        self.as_written = False

    def lay_out(self, width: int) -> Iterator[Line]:
        text, room = terminal_safe(self.text).expandtabs(4), max(width - 2, 2)
        lines = None
        if not self.as_written and self.tone == "plain" and (self._fence or _MARKUP.search(text)):
            lines = _rendered(text, terminal_safe(self._fence), room)
        for line in lines or wrapped(paragraphs(text, self.tone), room):
            yield [_INDENT, *line]


class MarkdownSplitter:
    """Splits a stream at block ends, so that only its last part is parsed again."""

    def __init__(self, tone: Tone) -> None:
        self._tone: Tone = tone
        self._lines: list[str] = []
        self._size = 0
        # Kept raw, since an escape sequence may be split in it.
        self._open = ""
        self._fence = self._began_in = ""

    def feed(self, text: str) -> Iterator[MarkdownBlock]:
        *whole, self._open = (self._open + text).split("\n")
        for line in whole:
            for start in range(0, len(line) or 1, _MAX_CHUNK):
                yield from self._take(line[start : start + _MAX_CHUNK])
        while len(self._open) > _MAX_CHUNK:
            line, self._open = self._open[:_MAX_CHUNK], self._open[_MAX_CHUNK:]
            yield from self._take(line)

    def rest(self) -> list[MarkdownBlock]:
        """Return the unfinished last block, if any."""
        text = "\n".join([*self._lines, self._open]).rstrip()
        return [MarkdownBlock(text, self._began_in, tone=self._tone)] if text else []

    def _take(self, line: str) -> Iterator[MarkdownBlock]:
        after_a_gap = bool(self._lines) and not self._lines[-1].strip()
        if (after_a_gap and line[:1].strip() and not self._fence) or self._size > _MAX_CHUNK:
            yield MarkdownBlock("\n".join(self._lines), self._began_in, tone=self._tone)
            self._lines, self._size, self._began_in = [], 0, self._fence
        self._lines.append(line)
        self._size += len(line) + 1
        if fence := _FENCE.match(line):
            if not self._fence:
                self._fence = fence[1] + fence[2][:20]
            elif not fence[2].strip() and fence[1].startswith(_marks_of(self._fence)):
                self._fence = ""


def last_code(text: str) -> str | None:
    fences = [token for token in _parser().parse(text[-1_000_000:]) if token.type == "fence"]
    return fences[-1].content if fences else None


def _marks_of(fence: str) -> str:
    return fence[: len(fence) - len(fence.lstrip(fence[0]))]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Links, quotes, HTML, entities, escapes and line breaks stay as they were written.
    rules = ["heading", "hr", "list", "fence", "code", "table"]
    return MarkdownIt("zero").enable([*rules, "backticks", "emphasis"])


def _rendered(text: str, fence: str, width: int) -> list[Line] | None:
    """Return the rendered lines, or None if rendering would drop any text."""
    from markdown_it.tree import SyntaxTreeNode

    tokens = _parser().parse(f"{fence}\n{text}" if fence else text)
    for token in tokens:
        # A tree of the inline marks could be as deep as the text is long.
        token.meta["inline"], token.children = token.children or [], None
    if fence and tokens:
        tokens[0].meta["continued"] = True
    lines = list(_blocks(SyntaxTreeNode(tokens).children, width))
    # Markdown drops some text, such as a table's surplus cells and what is nested too deeply.
    if _letters(text) - _letters("".join(part.text for line in lines for part in line)):
        return None
    return lines + ([[]] if text.rstrip(" ").endswith("\n") else [])


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def _blocks(nodes: Sequence["Node"], width: int) -> Iterator[Line]:
    last_line = None
    for node in nodes:
        first, end = node.map or (0, 0)
        if last_line is not None and first > last_line:
            yield GAP.body
        last_line = _end_of(node, end)
        yield from _block(node, max(width, 2))


def _end_of(node: "Node", end: int) -> int:
    """Return a node's last line. A list's own range includes the blank lines after it."""
    while node.type in ("bullet_list", "ordered_list", "list_item") and node.children:
        node = node.children[-1]
        end = node.map[1] if node.map else end
    return end


def _block(node: "Node", width: int) -> Iterator[Line]:
    match node.type:
        case "heading" | "paragraph":
            tone: Tone = "heading" if node.type == "heading" else "plain"
            yield from wrapped(_inline(node, tone), width)
        case "fence" | "code_block":
            if node.info.strip() and not node.meta.get("continued"):
                label = Paragraph([Span(node.info, "dim")], [Span("╭ ", "border")])
                yield from wrapped([label], width)
            yield from wrapped(code_lines(node.content, node.info), width)
        case "bullet_list" | "ordered_list":
            yield from _blocks(node.children, width)
        case "list_item":
            # A plus or a minus may be a line of a diff.
            mark = Span(f"{node.info}{'•' if node.markup == '*' else node.markup} ", "accent")
            lines = list(_blocks(node.children, width - len(mark.text))) or [[]]
            for number, line in enumerate(lines):
                yield [blank(len(mark.text)) if number else mark, *line]
        case "table":
            rows = [row.children for part in node.children for row in part.children]
            yield from _table(rows, width)
        case "hr":
            yield [Span("─" * min(width, 40), "border")]


def _table(rows: Sequence[Sequence["Node"]], width: int) -> Iterator[Line]:
    cells = [[_inline(td, "strong" if td.type == "th" else "plain") for td in row] for row in rows]
    widths = [max(2, *(width_of(cell[0].body) for cell in col)) for col in zip(*cells, strict=True)]
    room = width - _CELL_GAP * (len(widths) - 1)
    if sum(min(size, _MIN_CELL) for size in widths) > room:
        return  # `_rendered` then notices the missing text, and the source is shown.
    limit = next(
        cap for cap in range(room, 0, -1) if sum(min(size, cap) for size in widths) <= room
    )
    widths = [min(size, limit) for size in widths]
    for number, row in enumerate(cells):
        yield from abreast([list(wrapped(*pair)) for pair in zip(row, widths, strict=True)], widths)
        if not number:
            yield [Span("─┼─".join("─" * size for size in widths), "border")]


def _inline(node: "Node", tone: Tone) -> list[Paragraph]:
    return [Paragraph(line) for line in split_lines(_spans(node.children[0].meta["inline"], tone))]


def _spans(tokens: Sequence["Token"], tone: Tone) -> Iterator[Span]:
    # For each open mark: the tone inside it, and whether the mark itself shows.
    stack: list[tuple[Tone, bool]] = [(tone, False)]
    tokens = [token for token in tokens if token.nesting or token.content]
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        if token.nesting > 0:
            # Not emphasis, but part of __init__.py, 2*3*4 or **/dist/**.
            in_a_word = before and before.type == "text" and _WORD_END.match(before.content[-1])
            in_a_path = after and after.type == "text" and after.content[0] in "/.)]"
            meant = token.markup[0] == "*" and not in_a_word and not in_a_path
            inside: Tone = "strong" if token.tag == "strong" else "emphasis"
            # One star at each end may be a shell's pattern, so those stay.
            stack.append((inside if meant else stack[-1][0], not meant or token.markup == "*"))
        if token.nesting:
            inside, shows = stack[-1] if token.nesting > 0 else stack.pop()
            yield from [Span(token.markup, inside)] if shows else []
        else:
            yield Span(token.content, "info" if token.type == "code_inline" else stack[-1][0])
