"""Whether a run's work is ready to apply. The engine enforces this rule and the views show it."""

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, HintLike
from routedeck.core.model.check_states import CheckState, ReviewState

NOT_READY_REASONS = (
    "PLAN_UNFINISHED",
    "CHECK_FAILED",
    "CHECKS_UNFINISHED",
    "NOT_VERIFIED",
    "REVIEW_STALE",
    "NOT_COMPLETED",
)
"""The refusals that `--force` overrides."""


def why_not_ready(
    run_id: str,
    checks: CheckState | None,
    review: ReviewState | None = None,
    review_id: str | None = None,
) -> Refusal | None:
    """Returns why the work cannot be applied, or None. Unchecked work is ready."""
    step: HintLike
    if review == "under-review":
        reason, why, step = "UNDER_REVIEW", "its review is under way", Fix("wait", review_id)
    elif checks == "running":
        reason, why, step = "RUN_IS_ACTIVE", "its checks are running", Fix("wait", run_id)
    elif checks == "failed":
        reason, why = "CHECK_FAILED", "a check failed"
        step = Hint.of("To have it fixed: ", Fix("send", run_id, {"text": "Make the check pass."}))
    elif checks == "unfinished":
        reason, why = "CHECKS_UNFINISHED", "its checks have not finished on its current files"
        step = Hint.of("To check and review it: ", Fix("review", run_id))
    elif review == "not-verified":
        reason, why = "NOT_VERIFIED", "its review did not verify it"
        step = Hint.of("To see why: ", Fix("show", review_id))
    elif review == "stale":
        reason, why = "REVIEW_STALE", "it has changed, so its verdict is stale"
        step = Hint.of("To review it again: ", Fix("review", run_id))
    else:
        return None
    return Refusal(reason, f"{run_id} is not ready: {why}.", step)


def why_plan_not_ready(
    plan_id: str, permission: str | None, checks: CheckState | None, *, complete: bool
) -> Refusal | None:
    """The same for a plan's merged work. Each stage's review was a condition of its merge."""
    step = Hint.of("To continue: ", Fix("plan_run", plan_id, {"permission": permission}))
    if not complete:
        reason, why = "PLAN_UNFINISHED", "its stages have not all finished"
    elif checks == "failed":
        reason, why = "CHECK_FAILED", "a check failed on its merged work"
        step = Hint.of("To have it fixed, add a stage: ", Fix("plan_edit", plan_id))
    elif checks not in (None, "passed"):
        reason, why = "CHECKS_UNFINISHED", "its checks have not finished on its current files"
    else:
        return None
    return Refusal(reason, f"{plan_id} is not ready: {why}.", step)


def other_check(run_id: str) -> Fix:
    """The fix of reviewing a run with another check in place of its own."""
    return Fix("review", run_id, {"no_check": True, "check": None})
