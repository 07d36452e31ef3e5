"""The console with an operator's keys. It acts only by requests to the engine."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.binding import Binding

from routedeck.core.config.backends import BackendSettings
from routedeck.core.config.catalog import Catalog
from routedeck.core.problems import Problem
from routedeck.core.text.drawable import drawable
from routedeck.core.views.rows import ACTIVE, ReviewRow, RouteRow, RunRow
from routedeck.tui.console import guidance
from routedeck.tui.console.app import Console
from routedeck.tui.display import figures
from routedeck.tui.display.text import Line, Paragraph, span
from routedeck.tui.seats import Operator, absolute

if TYPE_CHECKING:
    from routedeck.core.requests import Request

_SETTLE_SECONDS = 2
_NO_ROUTE = "There is no route to a model yet."
_WHY_NOT = {
    "answer": "Nothing waits for you.",
    "delegate": _NO_ROUTE,
    "attest": _NO_ROUTE,
    "probe_all": _NO_ROUTE,
    "probe": "Select a route in pane 1 first, or press P to probe them all.",
    "review": "Select a finished child first.",
    "send": "Select a child that has started first. A reviewer takes no follow-up.",
    "resume": "Select a child that waits to be resumed first.",
    "cancel": "Select an unfinished child or review first.",
}


class OperatorConsole(Console):
    BINDINGS = [
        Binding("n", "answer", "needs you", tooltip="Answer the oldest request that waits for you"),
        Binding("d", "delegate", "delegate", tooltip="Give a task to a child"),
        Binding("r", "review", "review", tooltip="Have another provider review the selected run"),
        Binding("s", "send", "send", tooltip="Send the selected run a follow-up"),
        Binding("u", "resume", "resume", tooltip="Start a run that was left unstarted"),
        Binding("x", "cancel", "cancel", tooltip="Stop the selected run or review"),
        Binding("p", "probe", "probe", tooltip="Probe the selected route"),
        Binding("P", "probe_all", "probe all", tooltip="Probe every route"),
        Binding("a", "attest", "attest", tooltip="Vouch for a route, in your name"),
    ]

    def __init__(self, seat: Operator, folder: Path | None = None) -> None:
        self.operator = seat
        self.folder = folder or Path(absolute("."))
        self._catalog: Catalog | None = None
        super().__init__(seat)

    def tick(self) -> None:
        was_lost = self.sources.engine_lost
        super().tick()
        if self.sources.engine_lost and not was_lost:
            self.set_timer(_SETTLE_SECONDS, self._settle_lost_work)

    def on_key(self, event: events.Key) -> None:
        """A key that cannot act says why, and what was typed for its dialog goes nowhere."""
        action = next((one.action for one in self.described_bindings() if one.key == event.key), "")
        if len(self.screen_stack) == 1 and action in _WHY_NOT and not self.check_action(action, ()):
            self.drop_held_keys()
            theirs = self.selected and self.selected.source == "harness"
            about_the_row = _WHY_NOT[action].startswith("Select")
            why = "The harness's work is view-only." if theirs and about_the_row else None
            self.clear_notifications()
            self.notify(why or _WHY_NOT[action], timeout=4, markup=False)

    def identity(self) -> tuple[Line, Line]:
        return [], [span(figures.short_path(self.folder), "dim")]

    def can_delegate(self) -> bool:
        return bool(self.views.configured)

    def is_hinted(self, action: str) -> bool:
        # Beside a run, these would seem to be about that run.
        elsewhere = action in ("probe_all", "attest") and not isinstance(
            self.selected, RouteRow | None
        )
        return not elsewhere and super().is_hinted(action)

    def welcome(self) -> Sequence[Paragraph]:
        if self._catalog is None:
            return ()
        return guidance.first_steps(self._catalog, figures.short_path(self.seat.home.config))

    def configure(self) -> None:
        self._catalog = self.operator.catalog()
        self.views.configured = list(self._catalog.routes.values())

    def backends(self) -> Iterable[BackendSettings]:
        return self._catalog.backends.values() if self._catalog else ()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self.selected if self.selected and self.selected.source == "local" else None
        match action:
            case "delegate" | "probe_all" | "attest":
                return self.can_delegate()
            case "probe":
                return isinstance(row, RouteRow)
            case "review":
                return isinstance(row, RunRow) and row.kind != "review" and row.status not in ACTIVE
            case "send":
                return isinstance(row, RunRow) and row.kind != "review" and row.state != "PLANNED"
            case "resume":
                return isinstance(row, RunRow) and row.state == "PLANNED"
            case "cancel":
                return isinstance(row, RunRow | ReviewRow) and row.status in ACTIVE
            case "answer":
                return bool(self.views.requests())
        return super().check_action(action, parameters)

    def action_delegate(self) -> None:
        self.push_screen(_dialogs().DelegateDialog(self))

    def action_review(self) -> None:
        self.push_screen(_dialogs().ReviewDialog(self, self.selected))

    def action_send(self) -> None:
        self.push_screen(_dialogs().SendDialog(self, self.selected))

    def action_cancel(self) -> None:
        self.push_screen(_dialogs().CancelDialog(self, self.selected))

    def action_attest(self) -> None:
        self.push_screen(_dialogs().AttestDialog(self, self._route()))

    def action_answer(self) -> None:
        self.drop_held_keys()  # nobody can mean to answer what they have not seen yet
        self.push_screen(_dialogs().AnswerDialog(self, self.views.requests()[0]))

    def action_resume(self) -> None:
        from routedeck.core.requests import Resume

        if self.selected:
            self.ask(Resume(id=self.selected.id))

    def action_probe(self) -> None:
        self._probe([self.selected.id] if self.selected else [])

    def action_probe_all(self) -> None:
        self._probe(route.id for route in self.views.configured or ())

    def ask(self, request: "Request") -> None:
        from routedeck.tui.console.errands import run_errand

        run_errand(
            self, self.operator, request, on_done=lambda _: self.look(), on_problem=self.report
        )

    def report(self, problem: Problem) -> None:
        said = "\n".join(filter(None, [problem.message, problem.hint]))
        self.notify(drawable(said), severity="error", timeout=12, markup=False)

    def reveal(self, record_id: str) -> None:
        """Put the cursor on what was just started."""
        self.look()
        row = self.views.local.find(record_id)
        if row:
            pane = self.panes.lists["runs" if isinstance(row, RunRow) else "reviews"]
            pane.select(row)
            if self.current is not pane:
                self.action_go(pane.kind)
            self.look()

    def _route(self) -> str | None:
        """The selected route, or that of the selected run or of the reviewed one."""
        row = self.selected if self.selected and self.selected.source == "local" else None
        if isinstance(row, ReviewRow) and row.subject:
            row = self.views.local.find(row.subject)
        name = row.route if isinstance(row, RunRow) else row and row.id
        return next((route.id for route in self.views.configured or () if route.id == name), None)

    def _probe(self, routes: Iterable[str]) -> None:
        from routedeck.core.requests import Qualify

        self.ask(Qualify(routes=tuple(routes)))
        self.action_go("routes")

    def _settle_lost_work(self) -> None:
        """Any engine ends a dead one's processes and closes its runs, so one is started."""
        if self.views.local.left_unsettled():
            from routedeck.core.requests import Status

            self.ask(Status())


def _dialogs() -> Any:
    """Loaded at first use: Textual's text editor alone would delay the first rows."""
    from routedeck.tui.console import dialogs

    return dialogs
