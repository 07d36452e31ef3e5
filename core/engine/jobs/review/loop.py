"""Runs one review: checks, verdict and revision, for each cycle."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import with_originals
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.review.checks import check_for_review
from routedeck.core.engine.jobs.review.open_review import OpenReview
from routedeck.core.engine.jobs.review.panel import reviewers_for
from routedeck.core.engine.jobs.review.prompt_builder import (
    answer_of,
    verdict_of,
)
from routedeck.core.engine.jobs.review.reviewers import Reviewers
from routedeck.core.engine.runs.turn_end import with_problem
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import RouteOverride, Routing, Run, Scope
from routedeck.core.model.tasks import Task
from routedeck.core.model.verdicts import Check
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules import prompts
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.review_outcome import decide, why_stopped
from routedeck.core.rules.turn_outcome import CANCELLED


def check_reviewable(subject: Run) -> None:
    check_allowed(subject, "review")
    if subject.scope.has_tools and not Path(subject.folder).is_dir():
        message = f"{subject.folder}, where {subject.id} worked, is gone."
        raise Refusal("INVALID_FOLDER", message, "A reviewer needs the files. Restore it.")


class _Stopped(Exception):
    def __init__(self, code: str, why: Problem | None = None) -> None:
        self.code, self.why = code, why


class ReviewLoop(Job):
    def __init__(
        self,
        services: JobServices,
        review: Review,
        caller: Caller,
        checks: Sequence[str],
        typed: Sequence[str] = (),
    ) -> None:
        """`typed` are those of the checks that the operator named for this review."""
        super().__init__(services, review.id, caller)
        self._checks, self._typed = checks, typed
        self._just_checked = False
        """The subject's checks ran at the end of a turn that this review waited for."""
        self._journal, self._runs = services.journal, services.runs
        self._state = OpenReview(self, review)
        self._reviewers = Reviewers(services, self._state, self.caller)
        self._stopped = _Stopped("INTERRUPTED_UNKNOWN")
        self.thread = self._state.subject.thread_id
        if self._state.subject.active:
            self.steps.append(self._state.subject.id)

    async def work(self) -> None:
        async with self._runs.checkouts.retain(self.thread):
            try:
                if self.steps:
                    await self._await_the_author()
                while True:
                    number = len(self._state.review.cycles) + 1
                    reviewer = await self._judge(number)
                    await self._revise(reviewer, number)
            except _Stopped as stopped:
                self._stopped = stopped
            finally:
                await asyncio.shield(self._end_sessions_in_the_copy())

    def close(self, cut_off_by: Problem | None) -> None:
        stop, why = self._stopped.code, cut_off_by or self._stopped.why
        with self._journal.transaction():
            close_review(self._journal, self._state.review, stop, why)
            if stop == "NEEDS_CLARIFICATION" and not self._state.subject.trial:
                verdict = verdict_of(self._journal, self._runs.find(self._state.cycle.review))
                asked = "\n".join(verdict.clarifications or [verdict.summary]) if verdict else ""
                put_question(self._journal, self.id, "clarification", asked)

    async def _end_sessions_in_the_copy(self) -> None:
        """Ends the reviewers' sessions in the copy, before other work reuses it."""
        for worker in list(self._runs.workers.values()):
            if worker.run.review == self.id and worker.run.checkout:
                await self._runs.cancel(worker.run, self._interrupted_by or CANCELLED)
                await self._runs.release(worker.run)

    async def _await_the_author(self) -> None:
        self._state.subject = subject = await self._runs.finished(self._state.subject.id)
        if subject.state != "COMPLETED":
            raise _Stopped("REVIEW_UNAVAILABLE", _problem_of(subject))
        self._just_checked = subject.scope.writes

    async def _judge(self, number: int) -> Run:
        try:
            choices = reviewers_for(
                self._state.review, self._state.subject, self._journal, self.caller
            )
            for choice in choices:
                await self._qualify(choice)
            if not self._just_checked:
                await self.services.diffs.refresh(self._state.subject, self.caller)
                self._state.subject = self._runs.find(self._state.subject.id)
            checks = await self._run_checks()
            summary = (
                await self._compact(number) if self._state.review.compact and number > 1 else None
            )
            self._reviewers.begin_cycle(checks)
            run = await self._reviewers.run_panel(choices, f"review {number}", checks, summary)
            if summary and run.verdict and run.verdict.verdict == "verified":
                # A summary can hide a bug, so a pass is confirmed on the work itself.
                run = await self._reviewers.run_panel(choices, f"confirm {number}", checks, None)
        except Problem as problem:
            raise _unavailable("REVIEW_UNAVAILABLE", problem) from None
        review = self._state.review
        decision = decide(
            run.verdict,
            run.state,
            number,
            review.max_cycles,
            checks_pass=all(check.passed for check in checks),
            criteria=len(review.acceptance),
        )
        if run.reason == "BUDGET_EXCEEDED":
            decision = "BUDGET_EXCEEDED"
        run = self._reviewers.record_result(run, decision)
        if decision != "REVISING":
            raise _Stopped(decision, why_stopped(decision, run, review, self._state.subject))
        return run

    async def _revise(self, reviewer: Run, number: int) -> None:
        try:
            if self._state.subject.changed_files:
                workspace = self.services.workspace(self._state.subject, self.caller)
                await asyncio.to_thread(workspace.check_in_place)
            # The author's own route, so that a revision never brings in the reviewer's provider.
            choice = await self.services.dispatcher.requalify(
                await self._with_token_limit(self._state.subject),
                self.caller,
                self.caller,
                probe=self._state.review.probe,
            )
            choice.add_budget(self._state.review.budget)
            self.services.budget_guard.check_review(self._state.review, choice.catalog)
            prompt = self._state.prompt_builder.for_reviser(
                self._state.subject, reviewer, self._state.cycle.earlier
            )
            author = with_originals(self._journal, self._state.subject, "persona", "schema")
            spec = replace(
                self._state.spec("revise", f"revise {number}", prompt),
                continues=self._state.subject,
                routing=Routing(routed_by="AUTHOR"),
                check_commands=tuple(self._checks),
                role=author.role,
                persona=author.persona,
                schema=author.schema,
                levels=author.levels,
                budget=author.budget,
            )
            with self._journal.transaction():
                run = self._state.launch(spec, choice)
                self._state.update("review.revising", replace(self._state.cycle, revise=run.id))
        except Problem as problem:
            raise _unavailable("REVISE_UNAVAILABLE", problem) from None
        run = await self._runs.finished(run.id)
        if run.state != "COMPLETED":
            raise _unavailable("REVISION_INCOMPLETE", _problem_of(run))
        self._state.subject, self._just_checked = run, run.scope.writes
        self._state.change("review.revised", replace(self._state.review, final_subject=run.id))

    async def _with_token_limit(self, author: Run) -> Run:
        """The author under the review's limit. A warm session has its own, so it is released."""
        limit = self._state.review.max_tokens
        if limit in (None, author.scope.max_tokens):
            return author
        await self._runs.release(author)
        return replace(author, scope=replace(author.scope, max_tokens=limit))

    async def _run_checks(self) -> Sequence[Check]:
        if not self._checks:
            return ()
        subject, just_ran, self._just_checked = self._state.subject, self._just_checked, False
        if just_ran and subject.check_state == "unfinished":
            raise _Stopped("CHECK_UNAVAILABLE", _problem_of(subject))
        try:
            checks = await check_for_review(
                self._runs, self.id, subject, self._checks, self._typed, self.caller, just_ran
            )
        except Problem as problem:
            raise _Stopped("CHECK_UNAVAILABLE", problem) from None
        self._state.subject = self._runs.find(subject.id)
        return checks

    async def _compact(self, number: int) -> str | None:
        """Returns a shorter form of the answer, or records why not and returns None."""
        subject = self._state.subject
        task = Task(pool="economy", data_class=subject.task.data_class)
        scope = Scope(cwd=subject.scope.cwd, tools=frozenset())
        try:
            choice = RouteQuery(
                self.caller.catalog(),
                task,
                scope,
                RouteOverride(),
                budget=self._state.review.budget,
            )
            await self._qualify(choice)
        except Refusal as refusal:
            self._state.update(
                "review.compacted", replace(self._state.cycle, compaction=refusal.reason)
            )
            return None
        answer = answer_of(self._journal, subject)
        prompt = prompts.compaction_prompt(answer)
        spec = self._state.spec("compact", f"compact {number - 1}", prompt)
        run = await self._runs.finished(self._state.launch(spec, choice).id)
        reply = answer_of(self._journal, run)
        summary = prompts.condensed(reply, answer) if run.state == "COMPLETED" else None
        failed = "NOT_SMALLER_OR_UNREADABLE" if run.state == "COMPLETED" else "DID_NOT_COMPLETE"
        outcome = "COMPACTED" if summary else f"COMPACTION_{failed}"
        self._state.update("review.compacted", replace(self._state.cycle, compaction=outcome))
        return summary

    async def _qualify(self, choice: RouteQuery) -> None:
        self.services.budget_guard.check_review(self._state.review, choice.catalog)
        await self.services.prober.choose(choice, self.caller, probe=self._state.review.probe)


def _problem_of(run: Run) -> Problem:
    return Problem(run.reason or run.state, f"{run.id}: {run.message}", Hint(run.hint, run.fix))


def _unavailable(code: str, problem: Problem) -> _Stopped:
    return _Stopped(problem.reason if problem.reason == "BUDGET_EXCEEDED" else code, problem)


def close_review(
    journal: JournalWriter, review: Review, stop: str, problem: Problem | None
) -> Review:
    ended = replace(with_problem(review, problem), stop=stop, finished_at=now())
    return journal.change("review.ended", review, ended)
