"""Builds the console's transcript as entries arrive, with Markdown and collapsible blocks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from routedeck.core.model.records.status import EntryKind
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import TranscriptEntry
from routedeck.tui.display.layout.blocks import Block, Fold, text_of, wrapped
from routedeck.tui.display.layout.code import diff_lines, diff_size, is_diff
from routedeck.tui.display.layout.formats import plural
from routedeck.tui.display.layout.markdown import MarkdownBlock, MarkdownSplitter
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    blank,
    fit,
    paragraphs,
    span,
)
from routedeck.tui.display.transcript.lines import STREAMED, whole

_PROMPT_LINES = 6
_MAX_FOLD = 200_000
_MAX_NOTES = 10
_DIFF_LINES = 12
# A block costs memory beyond its text.
_BLOCK_OVERHEAD = 100


def _truncated(text: str) -> str:
    beyond = len(text) - _MAX_FOLD
    return f"{text[:_MAX_FOLD]}\n… {beyond:,} more characters" if beyond > 0 else text


class Prompt(Fold):
    def __init__(self, text: str) -> None:
        self.text = _truncated(text)

    def lay_out(self, width: int) -> Iterator[Line]:
        shown = self.text if self.is_open else self.text[: width * (_PROMPT_LINES + 2) * 4]
        lines = wrapped(whole(TranscriptEntry("prompt", shown)), width)
        yield from lines if self.is_open else islice(lines, _PROMPT_LINES)
        if next(lines, None) is not None:
            yield [Span("▸ the rest of the prompt", "dim")]


class ToolCallBlock(Fold):
    """A tool call and its result. Either may be missing."""

    def __init__(self, call: str, folder: str | None = None) -> None:
        """When the block is folded, paths are shown relative to the run's `folder`."""
        self.text = self._call = _truncated(call)
        self._folder = folder
        self._result: TranscriptEntry | None = None

    def set_result(self, result: TranscriptEntry) -> None:
        self._result = TranscriptEntry(result.kind, _truncated(result.text.strip("\n")))
        self.text = f"{self._call}\n{self._result.text}"
        self.changed()

    def lay_out(self, width: int) -> Iterator[Line]:
        name, _, target = self._call.partition(" ")
        lead = [Span("▾ " if self.is_open else "▸ ", "info"), span(name[:80] or "result", "info")]
        result = self._result.text if self._result else ""
        if self.is_open:
            yield from wrapped(paragraphs(target, "plain", [*lead, blank(1)]), width)
        else:
            target = target.removeprefix(f"{self._folder}/") if self._folder else target
            line = [*lead, span(target and f" {target[:400]}")]
            summary = self._summary()
            yield [*fit(line, width * 2 // 3 if summary else width)[: len(line)], *summary]
        if is_diff(result):
            # The call names the file. With several, their headings tell them apart.
            one_file = not self.is_open and result.count("\n+++ ") <= 1
            diff = result[f"\n{result}".index("\n@@") :] if one_file else result
            if self.is_open or diff.count("\n") < _DIFF_LINES:
                indented = (line._replace(lead=[blank(2), *line.lead]) for line in diff_lines(diff))
                yield from wrapped(indented, width)
        elif self.is_open and self._result:
            failed = self._result.kind == "error"
            mark = Span("  ✗ ", "bad") if failed else Span("  └ ", "dim")
            yield from wrapped(paragraphs(result, "bad" if failed else "dim", [mark]), width)

    def _summary(self) -> Line:
        if not self._result:
            return []
        text = self._result.text
        first = terminal_safe(text.lstrip()[:200].partition("\n")[0], one_line=True)
        if self._result.kind == "error":
            return [Span(f"  ✗ {first}", "bad")]
        if is_diff(text):
            return diff_size(text)
        lines = text.count("\n") + 1
        return [Span(f"  → {first if lines == 1 else plural(lines, 'line')}", "dim")]


class TranscriptBlocks:
    def __init__(self, folder: str | None = None) -> None:
        self._folder = folder
        self._unfolded = self._as_written = False
        self._finished: list[Block] = []
        self._rest: list[MarkdownBlock] = []
        self._size = 0
        self._kind: EntryKind | None = None
        self._note: list[Paragraph] = []
        """The latest."""
        self._splitter: MarkdownSplitter | None = None
        self._calls: list[ToolCallBlock] = []
        """The calls since the last result or text. Notes may come between them."""
        self._unanswered: dict[str | None, ToolCallBlock] = {}
        """By their ids, where they have any."""

    @property
    def blocks(self) -> list[Block]:
        return [*self._finished, *self._rest]

    def followed_by(self, ending: Sequence[Block]) -> list[Block]:
        """Return the blocks and the run's ending, without a last note that the ending repeats."""
        blocks = self.blocks
        if self._kind == "note" and self._note:
            said = "\n".join(map(text_of, ending))
            if all(part.text in said for line in self._note for part in line.body):
                del blocks[-len(self._note) :]
        return [*blocks, *ending]

    def add(self, entries: Iterable[TranscriptEntry]) -> None:
        for entry in entries:
            if entry.kind != self._kind and self._splitter:
                self._append(self._splitter.rest())
                self._splitter = None
            if entry.kind in STREAMED:
                self._splitter = self._splitter or MarkdownSplitter(STREAMED[entry.kind])
                self._append(self._splitter.feed(entry.text))
            else:
                self._append(self._whole(entry))
            if entry.kind not in ("tool", "note"):
                self._calls = []
            self._kind = entry.kind
        self._rest = self._splitter.rest() if self._splitter else []
        self._style(self._rest)

    def restyle(self, *, unfolded: bool, as_written: bool) -> None:
        self._unfolded, self._as_written = unfolded, as_written
        self._style(self.blocks)

    def last_answer(self) -> str:
        """Return the latest reply, leaving out thoughts."""
        before_it = dropwhile(lambda block: not _is_reply(block), reversed(self.blocks))
        return "\n".join(map(text_of, reversed(list(takewhile(_is_reply, before_it)))))

    def trim(self, characters: int) -> int:
        """Drop the oldest blocks until at most `characters` remain. Returns their number."""
        count = 0
        while self._size > characters and count < len(self._finished) - 1:
            self._size -= _weight(self._finished[count])
            count += 1
        dropped = self._finished[:count]
        del self._finished[:count]
        self._unanswered = {
            at: call for at, call in self._unanswered.items() if call not in dropped
        }
        return count

    def _whole(self, entry: TranscriptEntry) -> list[Block]:
        if entry.kind == "prompt":
            return [*([GAP] if self._kind else []), Prompt(entry.text)]
        if entry.kind == "tool":
            self._calls.append(ToolCallBlock(entry.text, self._folder))
            if entry.call:
                self._unanswered[entry.call] = self._calls[-1]
            return [self._calls[-1]]
        if entry.kind == "note":
            self._note = whole(TranscriptEntry("note", entry.text[:4000]))
            return [*self._note]
        call = self._unanswered.pop(entry.call, None)
        # After several calls at once, only an id says which of them a result belongs to.
        if not entry.call and len(self._calls) == 1:
            call = self._calls[0] if self._calls[0] in self._finished[-_MAX_NOTES:] else None
        if call:
            self._size -= _weight(call)
            call.set_result(entry)
            self._size += _weight(call)
            return []
        (alone := ToolCallBlock("")).set_result(entry)
        return [alone]

    def _append(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            self._style([block])
            self._finished.append(block)
            self._size += _weight(block)

    def _style(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if isinstance(block, Fold):
                block.set_open(self._unfolded)
            elif isinstance(block, MarkdownBlock):
                block.as_written = self._as_written
                block.changed()


def _is_reply(block: Block) -> bool:
    return isinstance(block, MarkdownBlock) and block.tone == "plain"


def _weight(block: Block) -> int:
    return len(text_of(block)) + _BLOCK_OVERHEAD
