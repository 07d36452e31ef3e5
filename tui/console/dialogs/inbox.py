"""The "needs you" list: every request that waits for a person, and one of them in full."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from routedeck.core.views.rows import RequestRow
from routedeck.tui.console.widgets.bars import Bar
from routedeck.tui.console.widgets.deliberate import Deliberate, Offer
from routedeck.tui.console.widgets.pager import Pager, bounded
from routedeck.tui.console.widgets.painting import PALETTE, Canvas, as_text, strip
from routedeck.tui.display import proposals
from routedeck.tui.display.changes import whole_diff
from routedeck.tui.display.details import statement
from routedeck.tui.display.facts import field
from routedeck.tui.display.figures import short_path
from routedeck.tui.display.text import GAP, Line, Paragraph, Span, blank, paragraphs

if TYPE_CHECKING:
    from routedeck.tui.console.app import Console

_MOST_LISTED = 5
_GONE = "That request was answered elsewhere, or withdrawn."


class _List(Canvas):
    _lines: Sequence[Line] = ()
    _cursor: int | None = None

    def show(self, lines: Sequence[Line], cursor: int | None) -> None:
        self._lines, self._cursor = lines, cursor
        self.styles.height = min(len(lines), _MOST_LISTED)
        self.on_resize()

    def on_resize(self) -> None:
        top = max(0, (self._cursor or 0) - _MOST_LISTED + 1)
        strips = []
        for at, line in enumerate(self._lines[top : top + _MOST_LISTED], top):
            here = at == self._cursor
            lead = [Span("▎", "accent") if here else blank(1), Span("! ", "warn")]
            background = PALETTE.cursor if here else PALETTE.background
            strips.append(strip([*lead, *line], self.size.width, background))
        self.paint(strips)


class Inbox(Deliberate):
    """As it stands it only shows. The operator's adds the answers."""

    AUTO_FOCUS = "Pager"
    BINDINGS = [
        Binding("escape,q", "dismiss", show=False),
        Binding("tab,right,n", "step(1)", show=False),
        Binding("shift+tab,left", "step(-1)", show=False),
    ]

    def __init__(self, console: "Console", first: RequestRow) -> None:
        super().__init__()
        self._deck = console
        self.row: RequestRow | None = first
        self.answered: str | None = None
        """The request whose answer is on its way from here."""
        self._list, self._body, self._keys = _List(), Pager(), Bar()
        self._sheet = Vertical(self._list, self._body, self._keys, id="sheet")
        self._hints: Sequence[Line] = ()

    def compose(self) -> ComposeResult:
        yield self._sheet

    def on_mount(self) -> None:
        self.show_request(self.row)

    def on_screen_resume(self) -> None:
        self.show_request(self.row)
        self.catch_up()

    def offers_for(self, row: RequestRow) -> Sequence[Offer]:
        return ()

    def catch_up(self) -> None:
        waiting = self._deck.waiting
        if not (self.is_active and self.is_mounted):
            return
        if self.row in waiting or (waiting and not self.row):
            self._show_list()
            return
        ours = self.row and self.row.id == self.answered
        if waiting:
            # Whoever was about to answer the one that went must not answer the next instead.
            self.show_request(waiting[0] if ours else None)
            return
        self._deck.drop_held_keys()
        self.dismiss()
        if not ours:
            self.notify(_GONE)

    def show_request(self, row: RequestRow | None, above: Sequence[Paragraph] = ()) -> None:
        self.row = row
        body = self._content(row) if row else paragraphs(f"{_GONE} Tab shows the next.", "dim")
        self._body.show(list(bounded([*above, *body])))
        self._body.action_jump(False)
        self._show_list()
        self.offer(self.offers_for(row) if row else ())

    def show_offers(self, hints: Sequence[Line]) -> None:
        self._hints = hints
        self.on_pager_scrolled()

    def on_pager_scrolled(self) -> None:
        more = [Span("↓ more", "warn")] * self._body.goes_on
        self._keys.show(self._hints, more)

    def action_step(self, by: int) -> None:
        waiting = self._deck.waiting
        at = waiting.index(self.row) + by if self.row in waiting else 0
        if waiting:
            self.show_request(waiting[at % len(waiting)])

    def _show_list(self) -> None:
        waiting = self._deck.waiting
        at = waiting.index(self.row) if self.row in waiting else None
        self._list.show([proposals.heading(row, with_folder=False) for row in waiting], at)
        count = f"{len(waiting)} waiting" if at is None else f"{at + 1} of {len(waiting)}"
        self._sheet.border_title = as_text([Span("Needs you", "warn"), Span(f" · {count}", "dim")])
        keys = "↑↓ scroll · " + "tab next · " * (len(waiting) > 1) + "esc close"
        self._sheet.border_subtitle = as_text([Span(keys, "dim")])

    def _content(self, row: RequestRow) -> list[Paragraph]:
        views = self._deck.views
        if views.metadata_only:
            return paragraphs("This monitor hides what is asked.", "dim")
        if row.kind == "attestation":
            return list(statement(row))
        tool = row.tool if row.kind == "other" else None
        lines = [
            *field("tool", tool, "info", 0),
            *field("in", row.cwd and short_path(row.cwd), "dim", 0),
        ]
        lines += proposals.proposal(row)
        if row.kind == "reconcile" and (run := views.latest_work(row.requested_by)):
            lines += [GAP, *whole_diff(run, views.detail(run))]
        return lines
