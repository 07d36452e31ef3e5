"""The review loop: another model judges a run, and the author revises until it stops."""

import asyncio
from collections.abc import Callable
from dataclasses import replace as with_fields
from typing import Any

from msgspec.structs import replace

from routedeck.core.choosing import Choice, providers_of
from routedeck.core.clock import now
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.closing import close_review
from routedeck.core.engine.conversation import as_problem
from routedeck.core.engine.ids import check_chosen_id, new_id
from routedeck.core.engine.qualifier import Qualifier
from routedeck.core.engine.runs import Runs
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import BadInput, Problem, Refusal
from routedeck.core.records import Cycle, Review, Routing, Run
from routedeck.core.requests import MOST_CYCLES, StartReview
from routedeck.core.rules.briefs import review_brief, revision_brief
from routedeck.core.rules.providers import independent
from routedeck.core.rules.routing import Selection
from routedeck.core.rules.verdicts import decide, unreadable_cause


class Reviews:
    def __init__(self, journal: Journal, qualifier: Qualifier, runs: Runs) -> None:
        self.loops: dict[str, ReviewLoop] = {}
        self.journal, self.qualifier, self.runs = journal, qualifier, runs

    def start(self, request: StartReview, caller: Caller) -> Review:
        if not 1 <= request.cycles <= MOST_CYCLES:
            raise BadInput("INVALID_CYCLE_LIMIT", f"A review has 1 to {MOST_CYCLES} cycles.")
        check_chosen_id(self.journal, request.id)
        subject = self.runs.free(request.subject)
        self._check_subject(subject)
        # With more than one cycle the author is set to work again, with its own permission.
        revises = request.cycles > 1
        caller.check_scope(
            subject.scope if revises else replace(subject.scope, permission="readonly")
        )
        # A mistyped route is the caller's error, not a review that could not be had.
        Choice.of_reviewer(caller.catalog(), self.journal, subject, request.pin)
        review = Review(
            id=request.id or new_id(self.journal, "rev"),
            subject=subject.id,
            final_subject=subject.id,
            created_at=now(),
            max_cycles=request.cycles,
            require_independent=request.require_independent,
            parent=caller.run and caller.run.id,
            objective=caller.redact(request.objective) if request.objective else subject.objective,
        )
        self.journal.add("review.started", review)
        self.loops[review.id] = ReviewLoop(self, review, request, caller)
        return review

    def check_not_under_review(self, run_id: str) -> None:
        for loop in self.loops.values():
            if run_id in (loop.review.subject, loop.review.final_subject, loop.step):
                message = f"Review {loop.review.id} of {run_id} is under way."
                raise Refusal("UNDER_REVIEW", message, f"routedeck wait {loop.review.id}")

    def _check_subject(self, subject: Run) -> None:
        self.check_not_under_review(subject.id)
        if subject.active or subject.state == "PLANNED":
            message = f"{subject.id} has not finished."
            raise Refusal("REVIEW_SUBJECT_UNFINISHED", message, f"routedeck wait {subject.id}")
        changed_files = subject.scope.writes and subject.state not in ("FAILED", "NOT_STARTED")
        if not subject.output and not changed_files:
            message = f"{subject.id} gave nothing to review."
            raise Refusal("REVIEW_SUBJECT_EMPTY", message, f"routedeck show {subject.id}")


class _Stopped(Exception):
    def __init__(self, code: str, why: Problem | None = None) -> None:
        self.code, self.why = code, why


class ReviewLoop:
    def __init__(
        self, owner: Reviews, review: Review, request: StartReview, caller: Caller
    ) -> None:
        self.review = review
        self.step: str | None = None
        self._journal, self._runs, self._owner = owner.journal, owner.runs, owner
        self._request = request
        # The request that started it is answered at once, so notices go to whoever waits.
        self._caller = with_fields(caller, notify=self._announce)
        self._notices: list[str] = []
        self._listeners: list[Callable[[str], None]] = []
        self._interrupted_by: Problem | None = None
        self._cycling = asyncio.create_task(self._cycle_until_stopped())
        self.task = asyncio.create_task(self._see_through())

    async def finished(self, listener: Callable[[str], None]) -> None:
        for notice in self._notices:
            listener(notice)
        self._listeners.append(listener)
        try:
            await asyncio.wait([self.task])
        finally:
            self._listeners.remove(listener)

    async def interrupt(self, why: Problem) -> None:
        self._interrupted_by = self._interrupted_by or why
        self._cycling.cancel()
        await asyncio.wait([self.task])

    async def _see_through(self) -> None:
        code, why = "INTERRUPTED_UNKNOWN", None
        try:
            await self._cycling
        except _Stopped as stopped:
            code, why = stopped.code, stopped.why
        except asyncio.CancelledError:
            why = self._interrupted_by
            if why and self.step:
                await self._runs.cancel(self._runs.find(self.step), why)
        except Exception as error:
            why = as_problem(error)
        del self._owner.loops[self.review.id]
        close_review(self._journal, self.review, code, why)

    async def _cycle_until_stopped(self) -> None:
        subject = self._runs.find(self.review.subject)
        requests = self._requests_of(subject)
        for number in range(1, self.review.max_cycles + 1):
            reviewer = await self._judge(subject, requests, number)
            subject = await self._revise(subject, requests, reviewer, number)

    async def _judge(self, subject: Run, requests: list[str], number: int) -> Run:
        try:
            choice = Choice.of_reviewer(
                self._caller.catalog(),
                self._journal,
                subject,
                self._request.pin,
                require_independent=self.review.require_independent,
            )
            selection = await self._choose(choice)
            brief = review_brief(
                requests, self.review.objective, subject.output, in_folder=subject.scope.has_tools
            )
            with self._journal.transaction():
                run = self._launch("review", number, brief, choice, selection, subject)
                apart = independent(run.route.provider, choice.demand.authors)
                cycles = (*self.review.cycles, Cycle(review=run.id, independent=apart))
                self._change("review.cycle", cycles=cycles)
        except Problem as problem:
            raise _Stopped("REVIEW_UNAVAILABLE", problem) from None
        run = await self._runs.finished(run.id)
        # The model that answered may be another than the route promised.
        apart = all(independent(name, choice.demand.authors) for name in providers_of(run))
        self._note("review.served", independent=apart)
        if self.review.require_independent and not apart:
            message = f"The reviewer was served by {run.served_model}, of the author's provider."
            raise _Stopped("REVIEW_UNAVAILABLE", Problem("NOT_INDEPENDENT", message))
        decision = decide(run.verdict, run.state, number, self.review.max_cycles)
        self._note(
            "review.verdict", declared=run.verdict and run.verdict.verdict, decision=decision
        )
        if decision != "REVISING":
            raise _Stopped(decision, _why(decision, run, self.review))
        return run

    async def _revise(self, subject: Run, requests: list[str], reviewer: Run, number: int) -> Run:
        assert reviewer.verdict
        try:
            # The author's own route, so that a revision never brings in the reviewer's provider.
            choice = Choice.of_run(self._caller.catalog(), subject)
            selection = with_fields(await self._choose(choice), routing=Routing(routed_by="AUTHOR"))
            brief = revision_brief(
                requests,
                self.review.objective,
                subject.output,
                reviewer.verdict,
                writes=subject.scope.writes,
            )
            with self._journal.transaction():
                run = self._launch("revise", number, brief, choice, selection, subject)
                self._note("review.revising", revise=run.id)
        except Problem as problem:
            raise _Stopped("REVISE_UNAVAILABLE", problem) from None
        run = await self._runs.finished(run.id)
        if run.state != "COMPLETED":
            why = Problem(run.reason or run.state, f"{run.id}: {run.message}", run.hint)
            raise _Stopped("REVISION_INCOMPLETE", why)
        self._change("review.revised", final_subject=run.id)
        return run

    async def _choose(self, choice: Choice) -> Selection:
        return await self._owner.qualifier.choose(choice, self._caller, probe=self._request.probe)

    def _launch(
        self, kind: str, number: int, brief: str, choice: Choice, selection: Selection, subject: Run
    ) -> Run:
        name = f"{self.review.id}-{kind}-{number}"
        run = self._runs.launch(
            brief,
            choice,
            selection,
            self._caller,
            id=new_id(self._journal, name, preferred=name),
            kind=kind,
            intent=f"{kind} {number}",
            objective=self.review.objective,
            persona=subject.persona if kind == "revise" else None,
            schema=subject.schema if kind == "revise" else None,
            levels=subject.levels if kind == "revise" else 0,
            review=self.review.id,
            subject=subject.id,
            under=self.review.subject,
        )
        self.step = run.id
        return run

    def _requests_of(self, run: Run) -> list[str]:
        """All that was asked of the work: the first prompt and every follow-up."""
        query = "SELECT text FROM pieces WHERE run = ? AND kind = 'prompt' ORDER BY id"
        prompts = self._journal.column(query, [run.id])
        if run.kind == "revise" and run.subject:
            return self._requests_of(self._runs.find(run.subject)) + prompts[1:]
        return prompts

    def _announce(self, notice: str) -> None:
        self._notices.append(notice)
        for listener in self._listeners:
            listener(notice)

    def _change(self, event: str, **changes: Any) -> None:
        self.review = self._journal.change(event, self.review, **changes)

    def _note(self, event: str, **changes: Any) -> None:
        *earlier, current = self.review.cycles
        self._change(event, cycles=(*earlier, replace(current, **changes)))


def _why(stop: str, reviewer: Run, review: Review) -> Problem | None:
    again = f"routedeck review {reviewer.subject}"
    read = f"`routedeck show {reviewer.id}` has its reply. To try again: {again}"
    if reviewer.state != "COMPLETED":
        message = f"The reviewer did not finish. {reviewer.message}"
        return Problem(unreadable_cause(reviewer.state), message, reviewer.hint or again)
    if reviewer.verdict is None:
        message = "The reviewer declared no verdict in the form asked for, and prose is none."
        return Problem(unreadable_cause(reviewer.state), message, read)
    if stop == "VERDICT_INCOHERENT":
        return Problem(reviewer.verdict.contradictions[0], "The verdict contradicts itself.", read)
    if stop == "NEEDS_CLARIFICATION":
        hint = f'Answer with: {again} --objective "…"'
        return Problem(stop, "The reviewer has questions for you.", hint)
    if stop == "UNCONVERGED":
        message = f"It was still not verified at cycle {review.max_cycles}, the last."
        return Problem(stop, message, f"To go on: {again}")
    return None
