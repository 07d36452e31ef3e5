"""Builds the prompts of reviewers and revisers. A continued session gets only what is new."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from routedeck.core.base import structs
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.snapshots.file_digests import stamp
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import History, with_originals
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.context import ReviewContext, fixed_changes
from routedeck.core.engine.jobs.review.diff_parts import (
    followed_by,
    parts_of,
    require_whole,
    saved_change,
)
from routedeck.core.journal.review_findings import with_dismissals
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import ReviewedState, Run
from routedeck.core.model.verdicts import Check, Verdict
from routedeck.core.rules.prompts import PromptParts, revision_prompt
from routedeck.core.text.free_text import map_text


def requests_of(journal: JournalWriter, run: Run) -> list[str]:
    """The first prompt and every follow-up."""
    return History(journal, run).requests() or [with_originals(journal, run, "prompt").prompt]


def answer_of(journal: JournalWriter, run: Run) -> str:
    return with_originals(journal, run, "output").output


def verdict_of(journal: JournalWriter, reviewer: Run) -> Verdict | None:
    hint = _review_again(reviewer.subject)
    return journal.masker.restore(reviewer, "verdict", hint=hint).verdict


def with_terms(journal: JournalWriter, review: Review) -> Review:
    """The review with the originals of what it tells its models. Raises if one is gone."""
    clarified(journal, review)
    names = ("to_reviewer", "to_reviser", "objective", "acceptance")
    return journal.masker.restore(review, *names, hint=_review_again(review.final_subject))


def clarified(journal: JournalWriter, review: Review) -> list[tuple[str, str]]:
    hint = _review_again(review.final_subject)
    questions = (
        journal.masker.restore(question, "text", "answer", hint=hint)
        for question in journal.tagged(Question, review.id)
        if question.state != "dismissed"
    )
    return [(question.text, question.answer) for question in questions if question.answer]


class ReviewPrompts(NamedTuple):
    parts: list[PromptParts]
    seen: ReviewedState
    """The state of the files that the prompts describe."""
    continues: Run | None
    """The reviewer whose session continues."""
    in_folder: bool


class ReviewPromptBuilder:
    """Requests, answers and findings are told as they were written. Diffs and checks are masked."""

    def __init__(self, services: JobServices, review: Review, caller: Caller) -> None:
        self._services, self._journal, self._caller = services, services.journal, caller
        self.review = with_terms(services.journal, review)

    async def for_reviewer(
        self,
        subject: Run,
        checkout: Checkout | None,
        earlier: Run | None,
        checks: Sequence[Check],
        summary: str | None,
        context: ReviewContext,
    ) -> ReviewPrompts:
        """Builds the prompts. `earlier` is a reviewer whose session may continue."""
        change, files = await asyncio.to_thread(self._changes, subject, checkout)
        if change and (fixed := fixed_changes(self._journal, subject)):
            folder = self._services.home.changes_folder(fixed.id)
            change = followed_by(await asyncio.to_thread(saved_change, folder, fixed), change)
        diffs: Sequence[str | None] = [None]
        if change:
            require_whole(change, subject.id)
            news = await asyncio.to_thread(self._diff_since, subject, change, earlier)
            earlier = earlier if news else None
            diffs = news or await asyncio.to_thread(parts_of, change, self._journal.masker.mask)
        unchanged = (
            earlier and earlier.subject == subject.id and earlier.seen and earlier.seen.whole
        )
        work = PromptParts(
            instructions=None if earlier else self.review.to_reviewer,
            requests=() if earlier else requests_of(self._journal, subject),
            objective=self.review.objective,
            acceptance=self.review.acceptance,
            answer=None if unchanged else summary or answer_of(self._journal, subject),
            condensed=bool(summary),
            leaves_out=bool(change and change.left_out),
            parts=len(diffs),
            names=[self._journal.masker.mask(file.name) for file in change.file_diffs]
            if change
            else (),
            earlier_findings=context.earlier(),
            dismissed=context.dismissed(),
            guidelines=context.guidelines,
            fixed_diff=bool(change and fixed),
            checks=map_text(checks, self._journal.masker.mask),
            clarified=clarified(self._journal, self.review),
        )
        seen = ReviewedState(
            mark=change.snapshot_id if change else None,
            files=files,
            whole=not summary,
            turns=subject.turns,
            changed_files=len(change.files) if change else None,
            left_out=change.left_out if change else (),
            parts=len(diffs),
            guidelines={file.name: file.whole for file in context.guidelines},
        )
        parts = [replace(work, diff=diff, part=number) for number, diff in enumerate(diffs, 1)]
        return ReviewPrompts(parts, seen, earlier, subject.scope.has_tools)

    def for_reviser(self, subject: Run, reviewer: Run, earlier: Sequence[str]) -> str:
        """Builds the prompt. `earlier` are the cycle's other reviewer runs."""
        unread = (run for run in map(self._services.runs.find, earlier) if run.verdict is None)
        review, verdict = self.review, verdict_of(self._journal, reviewer)
        assert verdict
        findings = with_dismissals(self._journal, verdict.findings)
        verdict = structs.replace(verdict, findings=tuple(findings))
        aims = with_originals(self._journal, subject, "objective", "acceptance")
        told = (aims.objective, aims.acceptance) == (review.objective, review.acceptance)
        work = PromptParts(
            instructions=review.to_reviser,
            objective=None if told else review.objective,
            acceptance=() if told else review.acceptance,
            unread_replies=[answer_of(self._journal, run) for run in unread],
            checks=[check for check in reviewer.checks if not check.passed],
            clarified=clarified(self._journal, self.review),
        )
        return revision_prompt(work, verdict, writes=subject.scope.writes)

    def _changes(
        self, subject: Run, checkout: Checkout | None
    ) -> tuple[Change | None, dict[str, str]]:
        """The whole change, and a digest of each of its files."""
        if subject.diff is None:
            return None, {}
        folder = self._services.home.changes_folder(subject.thread_id)
        if subject.kind == "changes":
            saved = saved_change(folder, subject)
            return saved, saved.digests or stamp(subject.files)
        change = self._services.workspace(subject, self._caller).change()
        return change, checkout.stamp() if checkout else {}

    def _diff_since(self, subject: Run, whole: Change, earlier: Run | None) -> list[str] | None:
        """What changed since that reviewer's verdict. None if a new reviewer must read it all."""
        if not (earlier and earlier.seen) or earlier.seen.parts > 1:
            return None
        if subject.kind == "changes":
            return [""]
        new = self._services.workspace(subject, self._caller).change(since=earlier.seen.mark)
        # Such as a file that one turn marked as generated and the next one edited.
        left_out = {file.name for file in (*new.left_out, *earlier.seen.left_out)}
        if new.too_large or any(file.name in left_out for file in whole.file_diffs):
            return None
        known = {file for file in earlier.seen.left_out if file.reason == "ignored"}
        parts = parts_of(new, self._journal.masker.mask, known)
        return parts if len(parts) == 1 else None


def _review_again(run_id: str | None) -> Hint:
    return Hint.of("Start another review: ", Fix("review", run_id))
