"""Decides what an event is, for the console, its opening summary and the `notify` command."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from routedeck.core.model.events import Event, Outcome
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.rows import (
    BatchRow,
    RaceRow,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)

MAX_ENDINGS = 1000
Find = Callable[[str], Row | None]
_Ended = RunRow | ReviewRow | BatchRow | RaceRow | TrialRow | WorkflowRow
_KINDS: dict[type[Row], str] = {
    RunRow: "run",
    ReviewRow: "review",
    BatchRow: "batch",
    RaceRow: "race",
    TrialRow: "trial",
    WorkflowRow: "plan",
}
_ASKS = {
    "edit": "asks to edit a file",
    "command": "asks to run a command",
    "other": "asks to use a tool",
    "checks": "asks to run its checks",
    "setup": "asks to run its setup",
    "clarification": "has a reviewer's question",
    "reconcile": "was cut off: keep or undo its changes",
    "gate": "waits for your go-ahead",
    "retry": "waits for your decision",
    "limit": "stopped at a limit: continue or hand over",
    "land": "waits for your approval to land",
    "trial": "waits for your approval to start",
    "attestation": "asks for an attestation",
    "trust": "asks you to trust a project",
    "dismissal": "asks to dismiss a finding",
}


class Work(NamedTuple):
    """Work that is unfinished or has lately changed. It is much cheaper to read than its row."""

    name: str
    """What `find` takes."""
    at: int
    """When it ended, or else when it last changed."""
    part_of: tuple[str | None, ...] = ()
    """Its batch, review, race, trial, plan and parent."""
    unfinished: bool = False
    lost: bool = False
    asked: bool = False
    """It stopped with a question, which is then the only event."""


def events_of(
    work: Sequence[Work], requests: Iterable[RequestRow], routes: Iterable[RouteRow], find: Find
) -> list[Event]:
    """Return one event for each request, each used-up quota and each ending, oldest first.

    A step has none of its own, unless it ends after its job, as a later follow-up does.
    """
    by_name = {one.name: one for one in work}

    def is_step(step: Work) -> bool:
        jobs = (by_name.get(name or "") for name in step.part_of)
        return any(job and (job.unfinished or job.at >= step.at) for job in jobs)

    events = [*_limits(routes), *(_request(request, find) for request in requests)]
    ended = [one for one in work if one.lost or not (one.unfinished or one.asked)]
    newest = sorted((one for one in ended if not is_step(one)), key=lambda one: -one.at)
    endings = (_ending(find(one.name), one, find) for one in newest)
    events += islice(filter(None, endings), MAX_ENDINGS)
    return sorted(events, key=lambda event: event.at)


def _limits(routes: Iterable[RouteRow]) -> Iterator[Event]:
    """A limit on a whole account is one event. A short pause, which work waits out, is none."""
    covered: dict[int, list[RouteRow]] = {}
    for route in routes:
        if route.limit and not route.limit.short:
            covered.setdefault(route.limit.since, []).append(route)
    for since, (first, *others) in covered.items():
        assert first.limit
        names = ", ".join(route.id for route in (first, *others))
        yield Event(
            event="limit",
            outcome="limited",
            key=f"limit/{since}",
            at=since,
            kind="route",
            id=first.id,
            summary=f"{names} {'are' if others else 'is'} {first.limit}",
            row=first.id,
            route=first.id,
            until=None if first.limit.estimated else first.limit.until,
        )


def _request(request: RequestRow, find: Find) -> Event:
    name = request.requested_by or ""
    # A stage's attempt is named after its plan.
    about = find(name.rpartition(".")[0] if request.kind in ("gate", "retry") else name)
    who = about.id if about else name or "An agent"
    return Event(
        event="needs_you",
        outcome="waiting",
        key=request.key,
        at=request.created_at,
        kind="request",
        id=request.id,
        summary=f"{who} {_ASKS.get(request.kind, 'needs you')}",
        row=about.id if isinstance(about, RunRow | ReviewRow | WorkflowRow) else None,
        run=about.id if isinstance(about, RunRow) else None,
        reason=request.kind,
        route=request.route or getattr(about, "route", None),
        cwd=request.cwd or getattr(about, "cwd", None),
        text=request.detail and request.detail[:500],
    )


def _ending(row: Row | None, work: Work, find: Find) -> Event | None:
    if not isinstance(row, _Ended) or row.forgotten or row.status in ("cancelled", "idle"):
        return None
    if row.status in ACTIVE and not _is_held(row):
        return None
    if isinstance(row, RunRow) and (row.kind in ("changes", "merged", "imported") or row.landing):
        return None  # Its review, its plan or its landing reports on it.
    outcome, said, shown = _result(row, find)
    run = row.subject if isinstance(row, ReviewRow) else row.id if isinstance(row, RunRow) else None
    about = partial(getattr, row)
    return Event(
        event="needs_you" if outcome == "waiting" else "ended",
        outcome=outcome,
        key=f"{work.name}/{work.at}",
        at=work.at,
        kind=_KINDS[type(row)],
        id=row.id,
        summary=f"{run or row.id} {said}",
        row=shown or (work.name if isinstance(row, RunRow | ReviewRow | WorkflowRow) else None),
        run=run,
        reason=about("reason", None) or about("stop", None),
        route=about("route", None),
        cwd=about("cwd", None),
        text=about("intent", None) or about("excerpt", None) or about("brief", "")[:120] or None,
    )


def _is_held(row: _Ended) -> bool:
    """Whether a run waits for a person with no request, other than one that was only planned."""
    if not (isinstance(row, RunRow) and row.status == "waiting"):
        return False
    return bool(row.reason) if row.source == "local" else True


def _result(row: _Ended, find: Find) -> tuple[Outcome, str, str | None]:
    """Return the outcome, the words that follow the id, and any other row that shows it best."""
    plain: Outcome = "done" if row.status == "done" else "failed"
    said = {"done": "is done", "failed": "failed", "partial": "is incomplete"}.get(
        row.status, "was cut off"
    )
    match row:
        case RunRow(status="waiting"):
            return "waiting", "waits for you", None
        case RunRow(status="done"):
            if _is_ready(row):
                return "ready", "is ready to land", None
            if row.check_state in ("failed", "unfinished"):
                return "failed", "did not pass its checks", None
        case ReviewRow(status="done"):
            if _is_ready(find(row.subject or "")):
                return "ready", "is verified, and ready to land", row.subject
            said = "was verified, and has changed since" if row.stale else "is verified"
        case ReviewRow():
            said = "is not verified"
        case BatchRow():
            failed = [task for task in row.tasks if task.state != "COMPLETED"]
            said = f"ended: {len(row.tasks) - len(failed)} of {len(row.tasks)} tasks completed"
            return plain, said, next((one.run for one in (*failed, *row.tasks) if one.run), None)
        case RaceRow():
            best = next((one for one in row.attempts if one.id == row.best), None)
            if best and not row.chosen and _is_ready(best.run):
                said = "a tie to decide" if row.tied else f"{best.run.route} is best"
                return "ready", f"is ready to land: {said}", best.id
            said = "ended: no attempt passed" if row.status == "failed" else said
            return plain, said, (best or row.attempts[0]).id
        case TrialRow():
            results = [result for task in row.tasks for result in task.results]
            solved = sum(result.state == "solved" for result in results)
            said += f": {solved} of {len(results)} attempts solved"
            return plain, said, next((result.run for result in results if result.run), None)
        case WorkflowRow(work=work) if work and work.ready and work.changed_files and not work.fate:
            return "ready", "is ready to land", None
    return plain, said, None


def _is_ready(row: Row | None) -> bool:
    if not (isinstance(row, RunRow) and row.status == "done" and row.worktree):
        return False
    return "land" in row.actions and not (row.not_ready or row.held_back)
