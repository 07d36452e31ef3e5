"""The console with an operator's keys. It acts only by requests to the engine."""

import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.binding import Binding

from routedeck.core.config.backends import AcpSettings, ApiSettings, PtySettings
from routedeck.core.config.catalog import Catalog
from routedeck.core.problems import Problem
from routedeck.core.text.drawable import drawable
from routedeck.core.views.rows import ACTIVE, RequestRow, ReviewRow, RouteRow, RunRow, WorkflowRow
from routedeck.tui.console import guidance
from routedeck.tui.console.app import Console
from routedeck.tui.display import figures
from routedeck.tui.display.text import Line, Paragraph, span
from routedeck.tui.seats import Operator, absolute

if TYPE_CHECKING:
    from routedeck.core.requests import Request
    from routedeck.tui.console.dialogs.inbox import Inbox

_SETTLE_SECONDS = 2
_NO_ROUTE = "There is no route to a model yet."
_WHY_NOT = {
    "inbox": "Nothing waits for you.",
    "delegate": _NO_ROUTE,
    "attest": _NO_ROUTE,
    "probe_all": _NO_ROUTE,
    "probe": "Select a route in pane 1 first, or press P to probe them all.",
    "review": "Select a finished child first.",
    "send": "Select a child that has started first. A reviewer takes no follow-up.",
    "resume": "Select a child that waits to be resumed first.",
    "cancel": "Select an unfinished child, review or plan first.",
    "launch": "Select an open plan that is not running first.",
    "edit": "Select an open plan first.",
    "fork": "Select a child that has finished a turn first.",
    "attach": "Select a finished child of an agent with an interface of its own first.",
    "apply": "Select a finished child with a worktree first.",
    "discard": "Select a finished child with a worktree first.",
    "undo": "Select a finished child whose changes are in your files first.",
    "forget": "Select finished work first.",
    "revoke": "Select an attested route in pane 1 first.",
}


class OperatorConsole(Console):
    BINDINGS = [
        Binding("d", "delegate", "delegate", tooltip="Give a task to a child"),
        Binding("A", "apply", "apply", tooltip="Bring a worktree's changes into your files"),
        Binding("D", "discard", "discard", tooltip="Remove the selected run's worktree"),
        Binding("U", "undo", "undo", tooltip="Take the selected run's changes back"),
        Binding("r", "review", "review", tooltip="Have another provider review the selected run"),
        Binding("s", "send", "send", tooltip="Send the selected run a follow-up"),
        Binding("u", "resume", "resume", tooltip="Start a run that was left unstarted"),
        Binding("l", "launch", "launch", tooltip="Run the selected plan"),
        Binding("e", "edit", "edit", tooltip="Adapt the selected plan in your editor"),
        Binding("x", "cancel", "cancel", tooltip="Stop the selected run, review or plan"),
        Binding("f", "fork", "fork", tooltip="Start a new child from the selected run's turns"),
        Binding("t", "attach", "attach", tooltip="Open its session in the agent's own interface"),
        Binding("F", "forget", "forget", tooltip="Delete the selected work's text for good"),
        Binding("p", "probe", "probe", tooltip="Probe the selected route"),
        Binding("P", "probe_all", "probe all", tooltip="Probe every route"),
        Binding("a", "attest", "attest", tooltip="Vouch for a route, in your name"),
        Binding("R", "revoke", "revoke", tooltip="Withdraw the selected route's attestations"),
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

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self.selected if self.selected and self.selected.source == "local" else None
        match action:
            case "delegate" | "probe_all" | "attest":
                return self.can_delegate()
            case "probe":
                return isinstance(row, RouteRow)
            case "review":
                return isinstance(row, RunRow) and _is_work(row) and row.status not in ACTIVE
            case "send":
                return isinstance(row, RunRow) and _goes_on(row) and row.state != "PLANNED"
            case "resume":
                return isinstance(row, RunRow) and row.state == "PLANNED"
            case "cancel":
                return isinstance(row, RunRow | ReviewRow | WorkflowRow) and row.status in ACTIVE
            case "launch" | "edit":
                is_open = isinstance(row, WorkflowRow) and row.state == "active"
                busy = action == "launch" and getattr(row, "running", False)
                return bool(row and is_open and not (row.forgotten or busy))
            case "fork":
                return isinstance(row, RunRow) and _can_fork(row)
            case "attach":
                return isinstance(row, RunRow) and self._can_attach(row)
            case "apply" | "discard" | "undo":
                from routedeck.tui.display.changes import disposals

                work = self._work()
                return bool(work and action in disposals(work))
            case "forget":
                finished = getattr(row, "status", "working") not in ACTIVE
                return bool(row and finished and not row.forgotten)
            case "revoke":
                return isinstance(row, RouteRow) and bool(row.attested_by)
        return super().check_action(action, parameters)

    def action_delegate(self) -> None:
        self.push_screen(_dialogs("starting").DelegateDialog(self))

    def action_review(self) -> None:
        self.push_screen(_dialogs("starting").ReviewDialog(self, self.selected))

    def action_fork(self) -> None:
        self.push_screen(_dialogs("starting").ForkDialog(self, self.selected))

    def action_send(self) -> None:
        self.push_screen(_dialogs().SendDialog(self, self.selected))

    def action_cancel(self) -> None:
        self.push_screen(_dialogs().CancelDialog(self, self.selected))

    def action_launch(self) -> None:
        self.push_screen(_dialogs("planning").RunPlanDialog(self, self.selected))

    def action_edit(self) -> None:
        _dialogs("planning").edit(self, self.selected)

    def stage_acts(self, row: WorkflowRow) -> dict[str, Any]:
        return dict(_dialogs("planning").decisions(self, row))

    def action_attest(self) -> None:
        self.push_screen(_dialogs().AttestDialog(self, self._route()))

    def action_attach(self) -> None:
        self.push_screen(_dialogs("handing_over").AttachDialog(self, self.selected))

    def action_apply(self) -> None:
        self.push_screen(_dialogs("confirming").DisposeDialog(self, self._work(), "apply"))

    def action_discard(self) -> None:
        self.push_screen(_dialogs("confirming").DisposeDialog(self, self._work(), "discard"))

    def action_undo(self) -> None:
        self.push_screen(_dialogs("confirming").DisposeDialog(self, self._work(), "undo"))

    def action_forget(self) -> None:
        self.push_screen(_dialogs("confirming").ForgetDialog(self, self.selected))

    def action_revoke(self) -> None:
        self.push_screen(_dialogs("confirming").RevokeDialog(self, self.selected))

    def inbox_on(self, first: RequestRow) -> "Inbox":
        from routedeck.tui.console.dialogs.answering import AnsweringInbox

        return AnsweringInbox(self, first)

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

    def warn(self, text: str) -> None:
        self.notify(drawable(text), severity="warning", timeout=12, markup=False)

    @contextmanager
    def terminal_lent(self) -> Iterator[None]:
        """An exception that left the block would leave the terminal without the console."""
        # Textual's handler of Ctrl-Z would give up a terminal that it no longer has.
        on_stop = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        with self.suspend():
            yield
        signal.signal(signal.SIGTSTP, on_stop)

    def _work(self) -> RunRow | None:
        """The run that holds the changes of the selected one, or of the reviewed one."""
        return self.views.changes_of(self.selected) if self.selected else None

    def _can_attach(self, row: RunRow) -> bool:
        backend = self._catalog and self._catalog.backends.get(row.backend or "")
        at_rest = row.status not in ACTIVE and row.session in ("warm", "released")
        if isinstance(backend, AcpSettings):
            at_rest &= any(mode.attach_args for mode in backend.modes.values())
        return at_rest and _goes_on(row) and not isinstance(backend, ApiSettings | PtySettings)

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


def _is_work(row: RunRow) -> bool:
    return row.kind not in ("review", "compact") and not row.forgotten


def _goes_on(row: RunRow) -> bool:
    worktree_gone = row.fate in ("applied", "discarded")
    return _is_work(row) and row.kind != "changes" and not (row.batch or worktree_gone)


def _can_fork(row: RunRow) -> bool:
    return not row.forgotten and row.turns > (row.state == "RUNNING")


def _dialogs(module: str = "dialog") -> Any:
    """Loaded at first use: Textual's text editor alone would delay the first rows."""
    return import_module(f"{__package__}.dialogs.{module}")
