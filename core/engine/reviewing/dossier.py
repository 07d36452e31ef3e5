"""Gathers what a reviewer or a reviser is told. One that goes on in its session gets only news."""

import asyncio
from collections.abc import Sequence

from routedeck.core.changes.stamps import stamp
from routedeck.core.changes.workspace import Workspace
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.jobs import Means
from routedeck.core.records import Question, Review, Run, Seen
from routedeck.core.rules.briefs import Work, review_brief, revision_brief
from routedeck.core.rules.verdicts import Check


class Dossier:
    def __init__(self, means: Means, review: Review, caller: Caller) -> None:
        self._means, self._review, self._caller = means, review, caller

    async def for_reviewer(
        self, subject: Run, earlier: Run | None, checks: Sequence[Check], summary: str | None
    ) -> tuple[str, Seen]:
        """The brief, and the state of the files that it speaks of."""
        since = earlier.seen.mark if earlier and earlier.seen else None
        diff, seen = await asyncio.to_thread(self._changes, subject, since)
        unchanged = (
            earlier and earlier.subject == subject.id and earlier.seen and earlier.seen.whole
        )
        work = Work(
            instructions=None if earlier else self._review.to_reviewer,
            requests=() if earlier else self._requests_of(subject),
            objective=self._review.objective,
            acceptance=self._review.acceptance,
            answer=None if unchanged else summary or subject.output,
            condensed=bool(summary),
            diff=diff,
            checks=checks,
            clarified=self._clarified(),
        )
        brief = review_brief(work, again=bool(earlier), in_folder=subject.scope.has_tools)
        return brief, Seen(mark=seen.mark, files=seen.files, whole=not summary, turns=subject.turns)

    def for_reviser(self, subject: Run, reviewer: Run) -> str:
        assert reviewer.verdict
        review = self._review
        told = (subject.objective, subject.acceptance) == (review.objective, review.acceptance)
        work = Work(
            instructions=review.to_reviser,
            objective=None if told else review.objective,
            acceptance=() if told else review.acceptance,
            checks=[check for check in reviewer.checks if not check.passed],
            clarified=self._clarified(),
        )
        return revision_brief(work, reviewer.verdict, writes=subject.scope.writes)

    def _changes(self, subject: Run, since: str | None) -> tuple[str | None, Seen]:
        if subject.diff is None:
            return None, Seen()
        if subject.kind == "changes":
            return "" if since else subject.diff, Seen(mark="recorded", files=stamp(subject.files))
        workspace = Workspace(self._means.home.changes_folder(subject.thread_id), self._caller.env)
        change = workspace.change(since=since)
        return self._caller.redact(change.diff), Seen(mark=change.mark, files=workspace.stamp())

    def _clarified(self) -> list[tuple[str, str]]:
        questions = self._means.journal.tagged(Question, self._review.id)
        return [(one.text, one.answer) for one in questions if one.answer]

    def _requests_of(self, run: Run) -> list[str]:
        """All that was asked of the work: the first prompt and every follow-up."""
        query = "SELECT text FROM pieces WHERE run = ? AND kind = 'prompt' ORDER BY id"
        prompts = self._means.journal.column(query, [run.id]) or [run.prompt]
        if origin := run.continues or run.forked_from:
            own = prompts[1:] if run.continues else prompts
            return self._requests_of(self._means.runs.find(origin)) + own
        return list(dict.fromkeys(prompts))
