"""Turns a trial into a row that holds its tasks, and each route's and reviewer's results."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.trial_results import attempts_of, can_continue, runs_of_trial
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import Status
from routedeck.core.model.records.trials import Outcome, Preparation, Trial, TrialAttempt
from routedeck.core.model.run_totals import total_usage
from routedeck.core.model.usage import Budget, Usage
from routedeck.core.text.free_text import Free
from routedeck.core.views.rows import Row

AttemptState = Outcome | Literal["pending", "working", "limited", "judging"]


class TrialResult(Struct, frozen=True, kw_only=True):
    route: str
    state: AttemptState
    run: str | None = None
    why: Free[str | None] = None
    verdicts: dict[str, str] = {}
    """What each reviewer declared."""


class TrialTaskRow(Struct, frozen=True, kw_only=True):
    commit: str
    subject: Free[str] = ""
    results: tuple[TrialResult, ...]


class TrialRouteRow(Struct, frozen=True, kw_only=True):
    route: str
    tasks: int
    """Those that were judged."""
    solved: int
    unavailable: int
    usage: Usage | None


class TrialReviewerRow(Struct, frozen=True, kw_only=True):
    route: str
    broken: int
    """The failed attempts on which it gave a verdict."""
    caught: int
    good: int
    rejected: int
    missing: int = 0
    """The judged attempts that it has yet to review."""


class TrialRow(Row, frozen=True, kw_only=True, gc=False):
    state: str
    status: Status
    cwd: str
    permission: str
    checks: Free[tuple[str, ...]] = ()
    commits: int
    """How many tasks were asked for."""
    skipped: dict[Preparation, int]
    """How many commits could not be tasks, by cause."""
    tasks: tuple[TrialTaskRow, ...]
    attempts_done: int
    routes: tuple[TrialRouteRow, ...]
    """The highest share of solved tasks first."""
    reviewers: tuple[TrialReviewerRow, ...]
    usage: Usage | None
    budget: Budget | None
    can_continue: bool
    reason: str | None = None
    message: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    created_at: int
    finished_at: int | None = None


def trial_row(trial: Trial, journal: JournalReader, *, engine_alive: bool) -> TrialRow:
    attempts = attempts_of(journal, trial.id)
    runs = {run.id: run for run in runs_of_trial(journal, trial.id)}
    working = trial.active and engine_alive

    def task_row(commit: str) -> TrialTaskRow:
        own = [attempts.get((commit, route)) for route in trial.routes]
        results = (
            _result(route, attempt, runs, working=working)
            for route, attempt in zip(trial.routes, own, strict=True)
        )
        subject = next((attempt.subject for attempt in own if attempt), "")
        return TrialTaskRow(commit=commit, subject=subject, results=tuple(results))

    routes = [_route_row(name, attempts.values(), runs.values()) for name in trial.routes]
    unfinished = not working and trial.state != "REQUESTED" and can_continue(journal, trial)
    hint = _next_step(trial, working=working, unfinished=unfinished)
    return TrialRow(
        id=trial.id,
        source="local",
        key=f"trial/{trial.id}",
        place=f"{trial.created_at:013d}{trial.id}",
        forgotten=trial.forgotten,
        state=trial.state,
        status=_status(trial, working=working, unfinished=unfinished),
        cwd=trial.cwd,
        permission=trial.permission,
        checks=trial.checks,
        commits=trial.commits,
        skipped=dict(Counter(why for why in trial.prepared.values() if why != "usable")),
        tasks=tuple(map(task_row, trial.tasks)),
        attempts_done=sum(attempt.done for attempt in attempts.values()),
        routes=tuple(sorted(routes, key=lambda row: -row.solved / row.tasks if row.tasks else 1)),
        reviewers=tuple(_reviewer_row(name, attempts.values()) for name in trial.reviewers),
        usage=total_usage(runs.values()),
        budget=trial.budget or None,
        can_continue=unfinished,
        reason=trial.reason,
        message=trial.message,
        hint=hint.text,
        fix=hint.fix,
        created_at=trial.created_at,
        finished_at=trial.finished_at,
    )


def _status(trial: Trial, *, working: bool, unfinished: bool) -> Status:
    if trial.active:
        return "working" if working else "lost"
    if trial.state == "REQUESTED":
        return "waiting"
    if trial.reason == "CANCELLED":
        return "cancelled"
    return "partial" if unfinished else "done" if trial.state == "COMPLETED" else "failed"


def _next_step(trial: Trial, *, working: bool, unfinished: bool) -> Hint:
    if working:
        return Hint.of(Fix("wait", trial.id))
    if trial.state == "REQUESTED":
        return Hint.of(Fix("approve", trial.id))
    if not unfinished:
        return Hint(trial.hint, trial.fix)
    again = Fix("trial", None, {"resume": trial.id})
    if trial.reason == "BUDGET_EXCEEDED" and trial.budget:
        larger = option("budget_usd" if trial.budget.usd else "budget_tokens", None)
        return Hint.of("To continue with a larger budget: ", again, " ", larger)
    return Hint.of("To run what is missing: ", again)


def _result(
    route: str, attempt: TrialAttempt | None, runs: dict[str, Run], *, working: bool
) -> TrialResult:
    if attempt is None:
        return TrialResult(route=route, state="pending")
    state: AttemptState = "pending"
    if working and attempt.run in runs:
        run = runs[attempt.run]
        state = "limited" if run.limit else "working" if run.active else "judging"
    return TrialResult(
        route=route,
        state=attempt.outcome or state,
        run=attempt.run,
        why=attempt.why,
        verdicts={verdict.route.id: verdict.declared for verdict in attempt.verdicts},
    )


def _route_row(name: str, attempts: Iterable[TrialAttempt], runs: Iterable[Run]) -> TrialRouteRow:
    outcomes = Counter(attempt.outcome for attempt in attempts if attempt.route.id == name)
    return TrialRouteRow(
        route=name,
        tasks=outcomes["solved"] + outcomes["failed"],
        solved=outcomes["solved"],
        unavailable=outcomes["unavailable"],
        usage=total_usage(run for run in runs if run.route.id == name and run.kind == "delegate"),
    )


def _reviewer_row(name: str, attempts: Collection[TrialAttempt]) -> TrialReviewerRow:
    said = Counter(
        (attempt.outcome, verdict.approves)
        for attempt in attempts
        for verdict in attempt.verdicts
        if verdict.route.id == name and verdict.declared != "needs-clarification"
    )
    return TrialReviewerRow(
        route=name,
        broken=said["failed", True] + said["failed", False],
        caught=said["failed", False],
        good=said["solved", True] + said["solved", False],
        rejected=said["solved", False],
        missing=sum(len(one.unheard([name])) for one in attempts if one.counts and not one.done),
    )
