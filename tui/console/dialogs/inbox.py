"""The "needs you" list: every request that waits for a person, and one of them in full."""

from collections.abc import Sequence
from itertools import islice

from textual.binding import Binding

from routedeck.core.views.rows import RequestRow
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.console.widgets.bars import Button
from routedeck.tui.console.widgets.canvas import as_text
from routedeck.tui.console.widgets.guarded_screen import GuardedKey, GuardedScreen
from routedeck.tui.console.widgets.options import OptionList
from routedeck.tui.console.widgets.pager import bounded
from routedeck.tui.display import approvals
from routedeck.tui.display.changes import whole_diff
from routedeck.tui.display.details import statement
from routedeck.tui.display.layout.blocks import wrapped
from routedeck.tui.display.layout.fields import field
from routedeck.tui.display.layout.formats import short_path
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, paragraphs

_MAX_LISTED = 5
_FRAME_WIDTH, _FRAME_HEIGHT = 4, 5
_GONE = "That request was answered elsewhere, or withdrawn."


class Inbox(PageScreen, GuardedScreen):
    """The read-only list. `AnsweringInbox` adds the operator's answers."""

    BINDINGS = [
        Binding("tab,right", "step(1)", show=False),
        Binding("shift+tab,left", "step(-1)", show=False),
    ]

    def __init__(self, console: ConsoleHost, first: RequestRow) -> None:
        self._list = OptionList(lambda at: self.show_request(console.waiting[at]))
        super().__init__(self._list)
        self._host = console
        self._body: Sequence[Paragraph] = ()
        self._shown: Sequence[Paragraph] = ()
        self.row: RequestRow | None = first
        self.answered: str | None = None
        """The key of the request that this console is answering."""

    def on_mount(self) -> None:
        self.show_request(self.row)

    def on_screen_resume(self) -> None:
        self.show_request(self.row)
        self.catch_up()

    def on_resize(self) -> None:
        """Fit the height to the content, so that the answers are next to the question."""
        width, height = self.app.size
        text = islice(wrapped(self._shown, width - _FRAME_WIDTH), height)
        listed = min(len(self._host.waiting), _MAX_LISTED, max(height // 4, 1))
        self._list.styles.height = listed
        self.frame.styles.max_height = listed + len(list(text)) + _FRAME_HEIGHT

    def offers_for(self, row: RequestRow) -> Sequence[GuardedKey]:
        return ()

    def catch_up(self) -> None:
        waiting = self._host.waiting
        if not (self.is_active and self.is_mounted):
            return
        if self.row in waiting or (waiting and not self.row):
            if self.row and self.row.host and self._content(self.row) != self._body:
                self.show_request(self.row)  # Its host has sent more of it.
            self._show_list()
            return
        ours = self.row and self.row.key == self.answered
        if waiting:
            # Select nothing, so that a key meant for the old request cannot answer the next.
            self.show_request(waiting[0] if ours else None)
            return
        self._host.drop_held_keys()
        self.dismiss()
        if not ours:
            self._host.notify_info(_GONE)

    def show_request(self, row: RequestRow | None, above: Sequence[Paragraph] = ()) -> None:
        self.row = row
        body = self._content(row) if row else paragraphs(f"{_GONE} Tab shows the next.", "dim")
        self._body, self._shown = body, list(bounded([*above, *body]))
        self.body.show(self._shown)
        self.body.jump(to_end=False)
        self._show_list()
        self.offer(self.offers_for(row) if row else ())

    def show_offers(self, hints: Sequence[Button]) -> None:
        self.show_buttons(hints)

    def action_step(self, by: int) -> None:
        waiting = self._host.waiting
        at = waiting.index(self.row) + by if self.row in waiting else 0
        if waiting:
            self.show_request(waiting[at % len(waiting)])

    def _show_list(self) -> None:
        waiting = self._host.waiting
        at = waiting.index(self.row) if self.row in waiting else None
        lines = [
            [Span("! ", "warn"), *approvals.heading(row, with_folder=False)] for row in waiting
        ]
        self._list.show(lines, at)
        self.on_resize()
        count = f"{len(waiting)} waiting" if at is None else f"{at + 1} of {len(waiting)}"
        self.set_title([Span("Needs you", "warn"), Span(f" · {count}", "dim")])
        self.frame.border_subtitle = as_text([Span("tab next" if len(waiting) > 1 else "", "dim")])

    def _content(self, row: RequestRow) -> list[Paragraph]:
        views = self._host.on(row.host).views
        if views.hides_text(row):
            return paragraphs("This monitor hides what is asked.", "dim")
        if row.kind == "attestation":
            return [*field("host", row.host, "info"), *statement(row)]
        tool = row.tool if row.kind == "other" else None
        lines = [
            *field("on", row.host, "info", 0),
            *field("tool", tool, "info", 0),
            *field("in", row.cwd and short_path(row.cwd), "dim", 0),
        ]
        lines += approvals.proposal(row)
        if row.patterns:
            lines += [GAP, *approvals.patterns(row)]
        if row.kind == "reconcile" and (run := views.latest_work(row.requested_by)):
            lines += [GAP, *whole_diff(run, views.detail(run))]
        return lines
