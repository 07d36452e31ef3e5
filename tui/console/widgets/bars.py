"""The line above the panes and the line below them."""

from collections.abc import Sequence

from routedeck.core.views.source import ForeignSource
from routedeck.core.views.views import Summary
from routedeck.tui.console.widgets.painting import PALETTE, Canvas, strip
from routedeck.tui.display import figures, marks
from routedeck.tui.display.text import Line, Span, blank, joined, span, width_of


class Bar(Canvas):
    """Groups of spans. In a narrow terminal the last of the left groups go first."""

    _left: Sequence[Line] = ()
    _right: Line = ()

    def show(self, left: Sequence[Line], right: Line = ()) -> None:
        self._left, self._right = left, right
        self.on_resize()

    def on_resize(self) -> None:
        room = self.size.width - width_of(self._right) - 1
        line: list[Span] = [blank(1)]
        for group in filter(width_of, self._left):
            if width_of(line) + width_of(group) < room:
                line += [*group, blank(2)]
        line += [blank(max(0, room - width_of(line))), *self._right]
        self.paint([strip(line, self.size.width, PALETTE.surface)])


def counts(summary: Summary) -> Line:
    unfinished = summary.unfinished.copy()
    unfinished["working"] += unfinished.pop("quiet", 0)
    parts = [
        Span(f"{unfinished[status]} {status}", marks.STATUS[status].tone)
        for status in ("working", "queued", "lost")
        if unfinished[status] > 0
    ]
    return joined(parts)


def needs_you(summary: Summary) -> Line:
    count = summary.needs_you
    return [Span(f"! {count} need{'s' * (count == 1)} you", "warn")] if count else []


def spending(summary: Summary) -> Line:
    known = figures.dollars(summary.cost_usd) if summary.cost_usd else ""
    unknown = f"{summary.unpriced} unpriced" if summary.unpriced else ""
    total = " + ".join(filter(None, (known, unknown)))
    return [Span(total, "plain"), Span(" in 24 h", "dim")] if total else []


def harness_state(harness: ForeignSource | None) -> Line:
    if not harness or not harness.found:
        return []
    return [
        Span("harness ", "dim"),
        Span("● live", "ok") if harness.live else Span("○ files", "dim"),
    ]


def key_hint(key: str, does: str) -> Line:
    return [Span(key, "accent"), span(f" {does}")]
