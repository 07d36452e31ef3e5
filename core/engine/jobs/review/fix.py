"""`fix`: hands a review's open findings to a writer, and has the result reviewed."""

import asyncio
from functools import partial
from pathlib import Path

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.changes.diffs.user_changes import differing_from
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.context import known_findings
from routedeck.core.engine.jobs.review.diff_parts import parts_of, saved_change
from routedeck.core.engine.jobs.review.prompt_builder import with_terms
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.journal.review_findings import deciding_runs, later_reviews
from routedeck.core.journal.review_state import staleness
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.requests import Delegate, FixFindings, ReviewTerms, Send
from routedeck.core.model.tasks import Task
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.prompts import fix_prompt
from routedeck.core.rules.review_outcome import review_again
from routedeck.core.text.masks import with_mask_note


async def start_fix(
    services: JobServices, reviews: ReviewService, request: FixFindings, caller: Caller
) -> Review:
    """Starts the writer, and returns the new review, which waits for it."""
    journal = services.journal
    review = _fixable(services, request.review)
    findings = [finding for finding in known_findings(journal, review) if finding.is_open]
    if not findings:
        message = f"{review.id} has no open finding."
        raise Refusal("NOTHING_TO_FIX", message, Fix("show", review.id))
    subject = reviews.not_under_review(review.final_subject)
    told = with_terms(journal, review)
    terms = ReviewTerms(
        id=request.id,
        cycles=request.cycles,
        pin=review.pin,
        panel=review.panel,
        objective=told.objective,
        acceptance=told.acceptance,
        to_reviewer=told.to_reviewer,
        to_reviser=told.to_reviser,
        require_independent=review.require_independent,
        compact=review.compact,
        max_rounds=review.max_rounds,
        max_tokens=review.max_tokens,
        budget=review.budget,
        probe=request.probe,
    )
    if subject.kind == "changes":
        writer = await _new_writer(services, review, subject, findings, request, caller)
        return await reviews.of_new_run(writer, terms, caller, fixes=review)
    if request.pin != RouteOverride() or request.worktree is not None:
        message = f"The author of {subject.id} fixes it, in its own session and folder."
        hint = Hint("Leave out the options for a new writer.", (option("route", False),))
        raise BadInput("INVALID_INPUT", message, hint)
    check_allowed(subject, "send")
    if subject.active:
        raise Refusal("RUN_IS_ACTIVE", f"{subject.id} is working.", Fix("wait", subject.id))
    if subject.changed_files:
        await asyncio.to_thread(services.workspace(subject, caller).check_in_place)
    prompt = fix_prompt(findings, told.to_reviser, writes=subject.scope.writes)
    send = Send(id=subject.id, prompt=with_mask_note(prompt), probe=request.probe)
    return await reviews.of_follow_up(send, terms, review, caller)


def _fixable(services: JobServices, name: str) -> Review:
    """The review with this id, or a run's latest. Refuses one whose findings are not the latest."""
    journal = services.journal
    found = journal.find(name)
    if isinstance(found, Run):
        latest = journal.require(Run, journal.latest_of_thread(found))
        found = journal.get(Review, latest.last_review or latest.review or "")
        if found is None:
            raise Refusal("NOTHING_TO_FIX", f"{name} has had no review.", Fix("review", name))
    if not isinstance(found, Review):
        hint = Hint.of("`", Fix("reviews"), "` lists them.")
        raise BadInput("UNKNOWN_ASSIGNMENT", f'There is no review "{name}".', hint)
    if found.active:
        raise Refusal("UNDER_REVIEW", f"Review {found.id} is under way.", Fix("wait", found.id))
    for later in reversed(list(later_reviews(journal, found.id))):
        abandoned = services.runs.find(later.final_subject).fate in ("discarded", "undone")
        decided = later.active or any(cycle.decision for cycle in later.cycles)
        if decided and not (abandoned or later.forgotten):
            message = f"{later.id} has taken over the findings of {found.id}."
            raise Refusal("REVIEW_SUPERSEDED", message, Fix("show", later.id))
    return found


async def _new_writer(
    services: JobServices,
    review: Review,
    changes: Run,
    findings: list[Finding],
    request: FixFindings,
    caller: Caller,
) -> Delegate:
    """The writer for the user's own changes. It starts from their files, which must hold them."""
    journal, cwd = services.journal, changes.scope.cwd
    scope = Scope(cwd=cwd, permission="edit")
    caller.check_scope(scope)
    check_allowed(changes, "review")
    reviewer = journal.require(Run, deciding_runs(journal, review)[-1].id)
    state = StateStore(services.home.changes_folder(changes.id), caller.env).state
    if state.commit:
        compare = partial(differing_from, Path(cwd), state.commit, state.staged, caller.env)
        moved = await asyncio.to_thread(compare)
        moved &= set(changes.files)
    else:
        moved = set(staleness(journal, services.home, reviewer).changed_files)
    if moved:
        more = f" and {len(moved) - 1} more" if len(moved) > 1 else ""
        message = f"Your files differ from those that {review.id} saw: {min(moved)}{more}."
        hint = Hint.of(
            "Stash your other edits to them, or review again: ", review_again(changes, review)
        )
        raise Refusal("CHANGE_NOT_IN_FILES", message, hint)
    change = saved_change(services.home.changes_folder(changes.id), changes)
    parts = parts_of(change, journal.masker.mask)
    prompt = fix_prompt(
        findings,
        with_terms(journal, review).to_reviser,
        writes=True,
        change=parts[0] if len(parts) == 1 else "\n".join(one.name for one in change.file_diffs),
    )
    return Delegate(
        prompt=with_mask_note(prompt),
        scope=scope,
        task=Task(data_class=changes.task.data_class),
        pin=request.pin,
        intent=f"fix {changes.intent or review.id}"[:200],
        # So that the same reviewer can judge the fix independently.
        avoid_provider=reviewer.route.provider,
        worktree=request.worktree,
        checks=services.runs.checks.commands_of(review, "checks", caller) or None,
        probe=request.probe,
    )
