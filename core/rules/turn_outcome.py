"""Decides the state of a run whose turn ended. An uncertain ending is never marked done."""

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.model.records.runs import Run, RunState

_RECONCILE_FIRST = "It may have changed files. To see them and decide: "
CUT_OFF = frozenset(
    {"CANCELLED", "DEADLINE", "OUTPUT_LIMIT", "ENGINE_STOPPED", "ENGINE_LOST", "BUDGET_EXCEEDED"}
    | {"DISK_FULL", "JOURNAL_DAMAGED", "JOURNAL_UNAVAILABLE"}
)
TOKEN_LIMIT = Problem(
    "TOKEN_LIMIT",
    "The model stopped at its token limit.",
    Hint.of("`", Fix("send"), "` asks it to continue."),
)
NO_PROGRESS = Problem(
    "NO_PROGRESS", "It was asked to continue after a token limit, and added nothing."
)
SESSION_SURVIVES = frozenset({"TOKEN_LIMIT", "NO_PROGRESS", "SCHEMA_NOT_MET"})
UNCERTAIN = ("PARTIAL_NEEDS_RECONCILIATION", "INTERRUPTED_UNKNOWN")
CANCELLED = Problem("CANCELLED", "It was cancelled.")
SETTING_UP = "SETTING_UP"
"""The reason of a queued run whose worktree's setup is running."""
ENGINE_STOPPED = Problem("ENGINE_STOPPED", "The engine was stopped.")
ENGINE_LOST = Problem("ENGINE_LOST", "The engine died while it ran.")


def ending(
    problem: Problem | None, run: Run, *, sent: bool, used_tools: bool
) -> tuple[RunState, Hint]:
    """Return the state and the hint for a turn that ended with this problem, or with none."""
    if problem is None:
        return "COMPLETED", Hint()
    may_have_written = run.scope.writes and sent and not run.trial
    reconcile = Hint.of(_RECONCILE_FIRST, Fix("reconcile", run.id)) if may_have_written else None
    if problem.reason == TOKEN_LIMIT.reason:
        return (
            "PARTIAL_NEEDS_RECONCILIATION" if reconcile else "PARTIAL",
            reconcile or problem.advice,
        )
    if problem.reason == NO_PROGRESS.reason:
        return "PARTIAL_NO_PROGRESS", Hint()
    if problem.reason == "SCHEMA_NOT_MET":
        return "FAILED", problem.advice
    # An agent that dies may have acted without having told us.
    died = problem.reason == "AGENT_EXITED" and sent
    if problem.reason in CUT_OFF or died or (reconcile and used_tools):
        return "INTERRUPTED_UNKNOWN", Hint.of(
            problem.advice, " " if problem.hint and reconcile else None, reconcile
        )
    return "FAILED", problem.advice
