"""Sends a run that clashes with the branch back to its author, and has the result reviewed.

Work that is in the user's files, and a plan's, has no worktree of an author's. It goes to a repair:
a fork of the author's session, with the change in a new worktree.
"""

import re
from collections.abc import Callable
from pathlib import Path

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.common.uninterrupted import in_thread, uninterrupted
from routedeck.core.engine.jobs.job import Job
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.engine.jobs.plan.worktrees import discard_worktrees
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.review_state import latest_review
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Fork, Resume, Send, StartReview
from routedeck.core.plans.merged_work import authors_of
from routedeck.core.rules.actions import check_allowed
from routedeck.core.text.masks import with_mask_note

_MOVED = (
    "Your change is being landed on the branch {}, which has moved on. "
    "Your folder now holds that branch with your change on top."
)
_MARKERS = (
    "Text files with a conflict have conflict markers, and any other has your version. "
    "Resolve each so that both changes work, and remove the markers."
)
_CONFLICTS = "These files conflict: {}. " + _MARKERS
_WITH_OTHER_STAGES = "That change now includes those of your plan's other stages. Keep them."
_LIMITS = "Change nothing else, and do not commit."
_TO_REVIEWER = (
    "The change was moved onto newer commits, and its author then fixed a conflict or a failing "
    "check. See that it undoes nothing of those commits, and that no conflict marker is left."
)


async def send_back(
    job: Job,
    reviews: ReviewService,
    entry: Entry,
    branch: str,
    tip: str,
    on_repair: Callable[[], None],
) -> None:
    """Returns when the author's turn and its review have ended. Raises if either cannot start.

    `on_repair` is called once a repair has become the entry's run.
    """
    services, caller = job.services, job.caller
    run = reviews.not_under_review(entry.run.thread_id)
    # A failed check may be another run's. From now on it is this one's too.
    checks = tuple(dict.fromkeys(filter(None, (*entry.checks, entry.failed_check))))
    if run.live_worktree and run.kind != "merged":
        check_allowed(run, "send")
        earlier = latest_review(services.journal, run)
        # Before the worktree changes, so that it gets no markers that nobody will resolve.
        await services.dispatcher.requalify(run, caller, caller, probe=True)
        if checks != entry.checks:
            changed = replace(services.runs.find(run.id), check_commands=checks)
            services.runs.update("run.changed", changed)
        with services.runs.reserved(run.id):
            conflicts = await in_thread(services.workspace(run, caller).rebase, tip)
            await services.diffs.refresh(run, caller)
        request = Send(id=run.id, prompt=_prompt(entry, branch, conflicts))
        run = await services.dispatcher.send(request, caller)
    else:
        author = _author_for(services.journal, entry)
        earlier = latest_review(services.journal, author)
        entry.original, entry.run = run, await _new_repair(job, entry, author, checks, branch, tip)
        on_repair()
        run = await services.dispatcher.resume(Resume(id=entry.run.id), caller)
    job.steps.append(run.id)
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


def _prompt(entry: Entry, branch: str, conflicts: list[str]) -> str:
    parts = [_MOVED.format(branch), _CONFLICTS.format(", ".join(conflicts)) * bool(conflicts)]
    if entry.run.kind == "merged":
        parts.insert(1, _WITH_OTHER_STAGES)
    if entry.problem and entry.problem.reason != "CONFLICT":
        parts.append(with_mask_note(entry.report))
    elif not conflicts:
        parts.append(f"{entry.report} {_MARKERS}")
    return "\n\n".join(filter(None, [*parts, _LIMITS]))


def _author_for(journal: JournalReader, entry: Entry) -> Run:
    """In a plan, the stage that wrote most of the files at fault, or else the last one."""
    assert entry.problem
    files, words = entry.problem.details.get("files"), set(re.findall(r"[\w.+-]*\w", entry.report))
    latest = (journal.latest_of_thread(run) for run in authors_of(journal, entry.run))
    authors = [journal.require(Run, name) for name in latest]

    def share(run: Run) -> tuple[int, bool]:
        at_fault = (
            file in files if isinstance(files, list) else Path(file).name in words
            for file in run.files
        )
        return sum(at_fault), bool(run.files)

    if not authors:
        raise Refusal("NOTHING_TO_FORK", "No stage wrote it, so no author can repair it.")
    return max(reversed(authors), key=share)


async def _new_repair(
    job: Job, entry: Entry, author: Run, checks: tuple[str, ...], branch: str, tip: str
) -> Run:
    """Forks the author into a worktree that holds the entry's change on `tip`, to resume."""
    services, caller, work = job.services, job.caller, entry.run
    name = f"{entry.name}-repair"
    fork = Fork(
        source=author.id,
        prompt=_prompt(entry, branch, []),
        intent=f"Repair {entry.name} for {branch}"[:200],
        worktree=True,
        checks=checks or None,
        budget=author.budget,
    )
    name = new_id(services.journal, name, preferred=name)
    prepared = await services.dispatcher.prepare(fork, caller, name)
    spec = replace(prepared.spec, plan_only=True, steered_by_agent=author.directed_by_agent)
    spec = replace(spec, repairs=(work.thread_id, ""))
    run = await services.dispatcher.start(prepared._replace(spec=spec))
    try:
        with services.runs.reserved(run.id):
            # Before the change is there, since a build would fail on its conflict markers.
            await services.runs.checks.run_setup(run, caller, lambda _command: None)
            source = services.home.changes_folder(work.thread_id)
            await in_thread(services.workspace(run, caller).rebase, tip, source)
            await services.diffs.refresh(run, caller)
    except BaseException:
        await uninterrupted(_discard(job, run))
        raise
    repairs = (work.thread_id, work.snapshot or "")
    changed = replace(services.runs.find(run.id), setup_commands=(), repairs=repairs)
    return services.runs.update("run.changed", changed)


async def _discard(job: Job, repair: Run) -> None:
    await job.services.runs.cancel(repair)
    await discard_worktrees(job.services, [repair], job.caller)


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
