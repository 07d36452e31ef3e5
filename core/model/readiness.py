"""Whether a run's work is ready to apply. The engine enforces this rule and the views show it."""

from typing import Literal

from routedeck.core.base.errors import Refusal

CheckState = Literal["running", "passed", "failed", "unfinished"]
ReviewState = Literal["under-review", "verified", "not-verified", "stale"]
NOT_READY_REASONS = ("CHECK_FAILED", "CHECKS_UNFINISHED", "NOT_VERIFIED", "REVIEW_STALE")
"""The refusals that `--force` overrides."""


def why_not_ready(
    run_id: str,
    checks: CheckState | None,
    review: ReviewState | None = None,
    review_id: str | None = None,
) -> Refusal | None:
    """What stands against applying the work, and the next step. None for unchecked work too."""
    if review == "under-review":
        reason, why, step = "UNDER_REVIEW", "its review is under way", f"routedeck wait {review_id}"
    elif checks == "running":
        reason, why, step = "RUN_IS_ACTIVE", "its checks are running", f"routedeck wait {run_id}"
    elif checks == "failed":
        reason, why = "CHECK_FAILED", "a check failed"
        step = f'To have it fixed: routedeck send {run_id} "Make the check pass."'
    elif checks == "unfinished":
        reason, why = "CHECKS_UNFINISHED", "its checks have not finished on its current files"
        step = f"To check and review it: routedeck review {run_id}"
    elif review == "not-verified":
        reason, why = "NOT_VERIFIED", "its review did not verify it"
        step = f"To see why: routedeck show {review_id}"
    elif review == "stale":
        reason, why = "REVIEW_STALE", "it has changed, so its verdict is stale"
        step = f"To review it again: routedeck review {run_id}"
    else:
        return None
    return Refusal(reason, f"{run_id} is not ready: {why}.", step)
