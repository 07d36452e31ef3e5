"""The console with an operator's keys. It acts only by requests to the engine."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from routedeck.tui.seats import Operator

if TYPE_CHECKING:
    from routedeck.core.requests import Request

_SETTLE_SECONDS = 3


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
        self.folder = folder or Path.cwd()
        self._catalog: Catalog | None = None
        super().__init__(seat)

    def on_mount(self) -> None:
        self.set_interval(_SETTLE_SECONDS, self._settle_lost_work)

    def identity(self) -> list[Line]:
        return [[], [span(figures.short_path(self.folder), "dim")]]

    def welcome(self) -> Sequence[Paragraph]:
        if self._catalog is None:
            return ()
        return guidance.first_steps(self._catalog, figures.short_path(self.seat.home.config))

    def configure(self) -> None:
        for kind, pane in self.lists.items():
            pane.when_empty = guidance.when_empty(kind, can_act=True)
        self._catalog = self.operator.catalog()
        self.views.configured = list(self._catalog.routes.values())

    def backends(self) -> Iterable[BackendSettings]:
        return self._catalog.backends.values() if self._catalog else ()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self.selected if self.selected and self.selected.source == "local" else None
        match action:
            case "delegate" | "probe_all" | "attest":
                return bool(self.views.configured)
            case "probe":
                return isinstance(row, RouteRow) or bool(self.views.configured and self._route())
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
        self.push_screen(_dialogs().AnswerDialog(self, self.views.requests()[0]))

    def action_resume(self) -> None:
        from routedeck.core.requests import Resume

        if self.selected:
            self.ask(Resume(id=self.selected.id))

    def action_probe(self) -> None:
        self._probe(filter(None, [self._route()]))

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
            pane = self.lists["runs" if isinstance(row, RunRow) else "reviews"]
            pane.select(row)
            if self.current is not pane:
                self.action_go(pane.kind)
            self.look()

    def _route(self) -> str | None:
        """The route under the cursor of the Routes pane, wherever the focus is."""
        row = self.lists["routes"].selected
        known = [route.id for route in self.views.configured or ()]
        return row.id if row and row.source == "local" and row.id in known else None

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
