"""Sends a run that clashes with the branch back to its author, and has the result reviewed."""

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import Job
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.journal.review_state import latest_review
from routedeck.core.model.records import Review
from routedeck.core.model.requests import Send, StartReview
from routedeck.core.rules.actions import check_allowed
from routedeck.core.text.masks import with_mask_note

_MOVED = (
    "Your change is being landed on the branch {}, which has moved on. "
    "Your folder now holds that branch with your change on top."
)
_CONFLICTS = (
    "These files conflict: {}. Text files have conflict markers, and any other has your version. "
    "Resolve each so that both changes work, and remove the markers."
)
_LIMITS = "Change nothing else, and do not commit."
_TO_REVIEWER = (
    "The change was moved onto newer commits, and its author then fixed a conflict or a failing "
    "check. See that it undoes nothing of those commits, and that no conflict marker is left."
)


async def send_back(job: Job, reviews: ReviewService, entry: Entry, branch: str, tip: str) -> None:
    """Returns when the author's turn and its review have ended. Raises if either cannot start."""
    services, caller = job.services, job.caller
    run = reviews.not_under_review(entry.name)
    check_allowed(run, "send")
    # Before the worktree changes, so that it gets no markers that nobody will resolve.
    await services.dispatcher.requalify(run, caller, caller, probe=True)
    if entry.failed_check and entry.failed_check not in entry.checks:
        # It is another run's, and from now on this one's too.
        checks = (*entry.checks, entry.failed_check)
        services.runs.update(
            "run.changed", replace(services.runs.find(run.id), check_commands=checks)
        )
    parts = [f"Your change is being landed on the branch {branch}."]
    if run.live_worktree:
        with services.runs.reserved(run.id):
            conflicts = await in_thread(services.workspace(run, caller).rebase, tip)
            await services.diffs.refresh(run, caller)
        parts = [_MOVED.format(branch), _CONFLICTS.format(", ".join(conflicts)) * bool(conflicts)]
    if entry.problem and entry.problem.reason != "CONFLICT":
        parts.append(with_mask_note(entry.report))
    elif not parts[-1]:
        parts.append(f"{entry.report} Remove any conflict markers, so that both changes work.")
    earlier = latest_review(services.journal, run)
    prompt = "\n\n".join(filter(None, [*parts, _LIMITS]))
    job.steps.append((await services.dispatcher.send(Send(id=run.id, prompt=prompt), caller)).id)
    run = await services.runs.finished(run.id)
    job.steps.remove(run.id)
    if run.state != "COMPLETED":
        message = f"Its author did not finish: {run.message or run.state}"
        raise Refusal(run.reason or run.state, message, Hint(run.hint, run.fix))

    caller.notify(f"{entry.name}: reviewing what its author changed")
    loop = services.jobs[reviews.of_run(_terms(job, run.id, earlier), caller).id]
    try:
        await loop.finished(lambda _notice: None)
    finally:
        if loop.id in services.jobs:
            await loop.interrupt(Problem("CANCELLED", "The landing was stopped."))


def _terms(job: Job, run_id: str, earlier: Review | None) -> StartReview:
    """The terms of the run's last review, if it had one."""
    if earlier is None:
        return StartReview(subject=run_id, to_reviewer=_TO_REVIEWER)
    earlier = job.services.journal.require(Review, earlier.id)
    own = None if earlier.is_masked("to_reviewer") else earlier.to_reviewer
    return StartReview(
        subject=run_id,
        pin=earlier.pin,
        panel=earlier.panel,
        require_independent=earlier.require_independent,
        budget=earlier.budget,
        to_reviewer=own if own and _TO_REVIEWER in own else f"{own or ''}\n{_TO_REVIEWER}".strip(),
    )
