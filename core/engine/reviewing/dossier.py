"""Gathers what a reviewer or a reviser is told. One that goes on in its session gets only news."""

import asyncio
from collections.abc import Sequence

from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.stamps import stamp
from routedeck.core.changes.workspace import Workspace
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.jobs import Means
from routedeck.core.engine.originals import History, originals_of
from routedeck.core.journal.writer import Journal
from routedeck.core.records import Question, Review, Run, Seen
from routedeck.core.rules.briefs import Work, review_brief, revision_brief
from routedeck.core.rules.verdicts import Check, Verdict
from routedeck.core.text.free_text import map_text

_REVIEW_AGAIN = "Start another review: routedeck review {}"


def requests_of(journal: Journal, run: Run) -> list[str]:
    """The first prompt and every follow-up."""
    return History(journal, run).requests() or [originals_of(journal, run, "prompt")["prompt"]]


def answer_of(journal: Journal, run: Run) -> str:
    answer: str = originals_of(journal, run, "output")["output"]
    return answer


def verdict_of(journal: Journal, reviewer: Run) -> Verdict | None:
    hint = _REVIEW_AGAIN.format(reviewer.subject)
    return journal.masker.restore(reviewer, "verdict", hint=hint).verdict


def with_terms(journal: Journal, review: Review) -> Review:
    """The review with the originals of what it tells its models. Raises if one is gone."""
    clarified(journal, review)
    names = ("to_reviewer", "to_reviser", "objective", "acceptance")
    return journal.masker.restore(review, *names, hint=_REVIEW_AGAIN.format(review.final_subject))


def clarified(journal: Journal, review: Review) -> list[tuple[str, str]]:
    hint = _REVIEW_AGAIN.format(review.final_subject)
    questions = (
        journal.masker.restore(one, "text", "answer", hint=hint)
        for one in journal.tagged(Question, review.id)
        if one.state != "dismissed"
    )
    return [(one.text, one.answer) for one in questions if one.answer]


class Dossier:
    """Requests, answers and findings are told as they were written. Diffs and checks are masked."""

    def __init__(self, means: Means, review: Review, caller: Caller) -> None:
        self._means, self._journal, self._caller = means, means.journal, caller
        self.review = with_terms(means.journal, review)

    async def for_reviewer(
        self,
        subject: Run,
        checkout: Checkout | None,
        earlier: Run | None,
        checks: Sequence[Check],
        summary: str | None,
    ) -> tuple[str, Seen]:
        """The brief, and the state of the files that it speaks of."""
        since = earlier.seen.mark if earlier and earlier.seen else None
        diff, seen = await asyncio.to_thread(self._changes, subject, checkout, since)
        unchanged = (
            earlier and earlier.subject == subject.id and earlier.seen and earlier.seen.whole
        )
        work = Work(
            instructions=None if earlier else self.review.to_reviewer,
            requests=() if earlier else requests_of(self._journal, subject),
            objective=self.review.objective,
            acceptance=self.review.acceptance,
            answer=None if unchanged else summary or answer_of(self._journal, subject),
            condensed=bool(summary),
            diff=diff,
            checks=map_text(checks, self._journal.masker.mask),
            clarified=clarified(self._journal, self.review),
        )
        brief = review_brief(work, again=bool(earlier), in_folder=subject.scope.has_tools)
        return brief, Seen(mark=seen.mark, files=seen.files, whole=not summary, turns=subject.turns)

    def for_reviser(self, subject: Run, reviewer: Run) -> str:
        review, verdict = self.review, verdict_of(self._journal, reviewer)
        assert verdict
        aims = originals_of(self._journal, subject, "objective", "acceptance")
        told = aims == {"objective": review.objective, "acceptance": review.acceptance}
        work = Work(
            instructions=review.to_reviser,
            objective=None if told else review.objective,
            acceptance=() if told else review.acceptance,
            checks=[check for check in reviewer.checks if not check.passed],
            clarified=clarified(self._journal, self.review),
        )
        return revision_brief(work, verdict, writes=subject.scope.writes)

    def _changes(
        self, subject: Run, checkout: Checkout | None, since: str | None
    ) -> tuple[str | None, Seen]:
        if subject.diff is None:
            return None, Seen()
        if subject.kind == "changes":
            seen = Seen(mark=subject.snapshot or "recorded", files=stamp(subject.files))
            return "" if since else subject.diff, seen
        workspace = Workspace(self._means.home.changes_folder(subject.thread_id), self._caller.env)
        change = workspace.change(since=since)
        diff = self._journal.masker.mask(change.diff)
        return diff, Seen(mark=change.mark, files=checkout.stamp() if checkout else {})
