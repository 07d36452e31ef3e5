"""What a run or a review is really doing, and how that is known."""

from typing import Literal

from routedeck.core.base.fixes import Fix
from routedeck.core.model.records.runs import Run, RunState

Status = Literal[
    "queued",
    "working",
    "quiet",  # alive, but nothing heard for a while
    "waiting",  # for a person
    "idle",  # opened, never ran
    "done",
    "partial",
    "failed",
    "cancelled",
    "lost",  # our engine died under it
    "crashed",  # the harness died under it
    "overdue",
    "unknown",
    "damaged",  # the record cannot be read
]
ACTIVE: frozenset[Status] = frozenset({"queued", "working", "quiet", "waiting"})
QUIET_AFTER_MS = 30_000
RETRYING = "Retrying: "
"""Starts the note of a failed model request. A run is retrying while that is its last entry."""
StageState = Literal[
    "pending",
    "gated",  # waits for the operator's yes
    "running",
    "reviewing",
    "unchecked",  # its run is over; its review, or the check of its answer, is still due
    "unmerged",  # its change is yet to join the plan's work
    "done",
    "skipped",  # a router chose another branch
    "failed",  # the next `plan run` tries it again
    "uncertain",  # cut off; waits for a person
    "unverified",  # its review did not pass it; waits for a person
]
EntryKind = Literal["prompt", "text", "thought", "tool", "result", "error", "note"]
_RECORDED: dict[RunState, tuple[Status, str]] = {
    "QUEUED": ("queued", "It waits until fewer runs are working, or its folder is free."),
    "RUNNING": ("working", "The agent is working, and sent something lately."),
    "PLANNED": ("waiting", f"It has not started. It waits for `{Fix('resume')}`."),
    "NOT_STARTED": ("cancelled", "It was cancelled before anything was sent."),
    "COMPLETED": ("done", "The agent finished its turn."),
    "PARTIAL": ("partial", "The model stopped at its token limit."),
    "PARTIAL_NEEDS_RECONCILIATION": (
        "partial",
        "It stopped at its token limit, maybe halfway through a change.",
    ),
    "PARTIAL_NO_PROGRESS": ("partial", "After its token limit it only repeated itself."),
    "FAILED": ("failed", "The backend reported an error."),
    "INTERRUPTED_UNKNOWN": ("unknown", "The turn was cut off, so what it had done is not known."),
}
STATUS_WORDS: dict[str, Status] = {
    **{state: word for state, (word, _) in _RECORDED.items()},
    "CANCELLED": "cancelled",
}
"""The journal keeps these beside each run, for filters."""
_REVIEW_STATUS: dict[str | None, Status] = {
    "VERIFIED": "done",
    "UNCONVERGED": "partial",
    "NEEDS_CLARIFICATION": "partial",
    "INTERRUPTED_UNKNOWN": "unknown",
}


def status_key(run: Run) -> str:
    """The run's key in `STATUS_WORDS`."""
    return "CANCELLED" if run.reason == "CANCELLED" else run.state


def status_of(run: Run, *, engine_alive: bool, silent_ms: int) -> tuple[Status, str]:
    if run.active and not engine_alive:
        return "lost", "The engine stopped while it ran. It will not be repeated."
    if run.state == "RUNNING" and silent_ms > QUIET_AFTER_MS:
        return "quiet", "The agent is running, but has sent nothing for a while."
    return STATUS_WORDS[status_key(run)], _RECORDED[run.state][1]


def review_status(
    stop: str | None, reason: str | None, *, asks: bool, engine_alive: bool
) -> Status:
    if stop is None:
        return "working" if engine_alive else "lost"
    if reason == "CANCELLED":
        return "cancelled"
    return "waiting" if asks else stop_status(stop)


def stop_status(stop: str | None) -> Status:
    return _REVIEW_STATUS.get(stop, "failed")
