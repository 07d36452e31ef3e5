"""One attempt of a race: its figures, above its live transcript or its change."""

from collections.abc import Iterator, Sequence
from textwrap import dedent

from textual.containers import Vertical

from routedeck.core.base.clock import now
from routedeck.core.model.patches import FilePatch
from routedeck.core.views.by_kind.changes import ChangeView
from routedeck.core.views.rows import AttemptRow, RaceRow, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.console.widgets.canvas import Canvas, as_text, strip
from routedeck.tui.console.widgets.pager import Pager, bounded
from routedeck.tui.console.widgets.transcript_buffer import TranscriptBuffer
from routedeck.tui.display import details, races
from routedeck.tui.display.diff.outline import Outline
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.blocks import Block, LazyBlock, wrapped
from routedeck.tui.display.layout.code import diff_lines
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    blank,
    paragraphs,
    span,
)

_MAX_LINES, _MAX_LINE = 200, 500
"""Of one file's diff. The diff screen shows the rest."""
_CONTEXT_FROM = 50


class _File(LazyBlock):
    """One file of a change. A narrow column has room only for the changed lines."""

    def __init__(self, outline: Outline, file: FilePatch) -> None:
        self._outline, self._file = outline, file

    def lay_out(self, width: int) -> Iterator[Line]:
        yield self._outline.entry(self._file, width)
        lines = self._file.hunks.split("\n", _MAX_LINES + 1)[1:]
        shown = [line[:_MAX_LINE] for line in lines[:_MAX_LINES]]
        if width < _CONTEXT_FROM:
            changed = [line for line in shown[1:] if line.startswith(("+", "-", "@"))]
            code = dedent("\n".join("" if line[0] == "@" else line[1:] for line in changed))
            shown = [line[0] + text for line, text in zip(changed, code.split("\n"), strict=False)]
        yield from wrapped(diff_lines("\n".join(shown)) if shown else (), width)
        yield [Span("… open the diff for the rest" * (len(lines) > _MAX_LINES), "dim")]


class _Figures(Canvas):
    lines: Sequence[Line] = ()

    def draw(self) -> None:
        self.paint([strip([blank(1), *line], self.size.width, "surface") for line in self.lines])


class AttemptColumn(Vertical):
    def __init__(self, views: Views, attempt: AttemptRow) -> None:
        self._figures, self.body = _Figures(classes="figures"), Pager()
        super().__init__(self._figures, self.body, classes="pane")
        self._views, self.attempt = views, attempt
        self._following: object = None
        """Tells whose transcript shows: the author's, or a reviewer's while that works."""
        self._buffer: TranscriptBuffer | None = None
        self._shown: object = None
        self._foot: list[Paragraph] = []
        self._extent: Line = ()

    def show(self, race: RaceRow, attempt: AttemptRow, *, transcript: bool, marked: bool) -> None:
        """Show the change once there is one, unless `transcript` is asked for."""
        self.attempt, run, busy = attempt, attempt.run, races.is_busy(attempt)
        review = self._views.review_of(run) if run.review_state == "under-review" else None
        step = (review and self._views.current_step(review)) or run
        results = run.finished_at, run.check_state, run.review_state, run.status, run.forgotten
        # A host's answers arrive later than its rows, and each is at hand from then on.
        answers = run.host and (self._change(run), self._views.detail(step, brief=True))
        wanted = step.key, results, transcript, answers, self._views.openings(step)
        if self._shown != wanted:
            self._shown = wanted
            outline = (change := self._change(run)) and Outline(change)
            self._extent = outline.size() if outline else ()
            if outline and not transcript and (not busy or step.kind == "review"):
                self._show_change(outline)
            else:
                self._follow(step)
        self.read()
        name = [races.standing(race, attempt), blank(1), span(run.route, "strong")]
        self.border_title = as_text([*name, Span(" · compare" * marked, "warn")])
        self.border_subtitle = as_text([span(attempt.id, "dim")])
        doing = races.state(attempt)
        if step.kind == "review":
            failed = Span(", check failed" * (run.check_state == "failed"), "bad")
            doing = [span(f"{step.route} reviews", "accent"), failed]
        took = formats.duration((now() if busy else run.finished_at or 0) - race.created_at)
        time = Span(took if busy or run.finished_at else "", "dim")
        size = [*self._extent, Span(" · ", "dim"), time] if self._extent else [time]
        self._figures.lines = doing, size, [span(races.spent(attempt.usage), "dim")]
        self._figures.draw()

    def read(self) -> None:
        """Add what has been streamed since."""
        if self._buffer:
            dropped = self._buffer.read()
            self.body.show(self._buffer.content.followed_by(self._foot), dropped=dropped)

    def _change(self, run: RunRow) -> ChangeView | None:
        return self._views.change(run) if run.changed_files else None

    def _follow(self, step: RunRow) -> None:
        ending = details.outcome(step, self._views.detail(step, brief=True))
        self._foot = [GAP, *bounded(ending)] if ending else []
        following = step.key, step.forgotten, self._views.openings(step)
        if self._buffer and self._following == following:
            return
        self._following, self._buffer = following, None
        if transcript := self._views.transcript(step, tail=True):
            folder = step.worktree or step.cwd
            self._buffer = TranscriptBuffer(transcript, whole=False, prompts=False, folder=folder)
        self.body.show(paragraphs("This monitor hides transcripts and diffs.", "dim"))
        self.body.jump(to_end=True)

    def _show_change(self, outline: Outline) -> None:
        self._buffer = None
        problems = list(bounded(self._problems(outline.change)))
        blocks: list[Block] = [*problems, *([GAP] if problems else [])]
        blocks += (_File(outline, file) for file in outline.files)
        self.body.show(blocks)
        self.body.jump(to_end=False)

    def _problems(self, change: ChangeView) -> Iterator[Paragraph]:
        """Yield what speaks against the change."""
        run, texts = change.run, self._views.detail(change.run, brief=True).texts
        if run.status != "done" and texts.get("message"):
            yield from paragraphs(texts["message"], "warn")
        for check in texts.get("checks", ()):
            if not check.passed:
                yield from paragraphs(check.command, "bad", [Span("✗ ", "bad")])
                last = (line[:200] for line in check.output.strip().split("\n")[-3:])
                yield from paragraphs("\n".join(last), "dim", [blank(2)])
        for finding in change.findings:
            if finding.is_open:
                text = f"{finding.severity}: {finding.detail[:400]}"
                yield from paragraphs(text, "warn", [Span("▲ ", "warn")])
