"""Asks the reviewers of one cycle for their verdicts, and records the joint result."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.ask_reviewer import Opinion, ask_for_verdict
from routedeck.core.engine.jobs.review.context import ReviewContext
from routedeck.core.engine.jobs.review.open_review import OpenReview
from routedeck.core.engine.jobs.review.panel import members_of, with_result
from routedeck.core.model.providers import independent
from routedeck.core.model.records.reviews import Cycle
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import ReviewedState, Run
from routedeck.core.model.verdicts import Check
from routedeck.core.routing.route_query import RouteQuery


class Reviewers:
    def __init__(self, services: JobServices, state: OpenReview, caller: Caller) -> None:
        self._services, self._state, self._caller = services, state, caller
        self._journal, self._runs = services.journal, services.runs
        self._new_cycle: Cycle | None = None
        """The next cycle, until its first reviewer starts."""

    def begin_cycle(self, checks: Sequence[Check]) -> None:
        statuses = tuple(check.status for check in checks)
        self._new_cycle = Cycle(review="", independent=False, checks=statuses)

    async def run_panel(
        self,
        choices: Sequence[RouteQuery],
        label: str,
        checks: Sequence[Check],
        summary: str | None,
    ) -> Run:
        """Asks all reviewers at once. Returns the deciding one's run, with the joint result."""
        subject, panel = self._state.subject, self._state.review.panel
        checkout, _ = await self._runs.checkouts.prepare(
            subject, self._caller.env, dependencies=False
        )
        context = await ReviewContext.gather(
            self._services, self._state.review, subject, checkout, self._caller
        )
        routes = [choice.selection(self._journal).chosen().route for choice in choices]
        if self._new_cycle:
            authors = choices[0].requirements.authors
            apart = all(independent(route.provider, authors) for route in routes)
            self._new_cycle = replace(self._new_cycle, independent=apart)
        copy = None
        if checkout and not checkout.is_worktree:
            copy = str(checkout.place_of(Path(subject.scope.cwd)))
        asks = []
        for number, (choice, route) in enumerate(zip(choices, routes, strict=True), 1):
            inputs = await self._state.prompt_builder.for_reviewer(
                subject, checkout, self._earlier_reviewer(route), checks, summary, context
            )
            ask = partial(self._ask, choice, copy, checks, inputs.seen)
            name = f"{label} member {number}" if panel else label
            asks.append(partial(ask_for_verdict, context, inputs, name, ask))
        results = await asyncio.gather(*(ask() for ask in asks), return_exceptions=True)
        failure = next((result for result in results if isinstance(result, BaseException)), None)
        opinions = [result for result in results if isinstance(result, Opinion)]
        if failure and not (opinions and isinstance(failure, Problem)):
            raise failure
        run = with_result(context, opinions, complete=not failure)
        cycle = self._state.cycle
        others = tuple(name for name in (*cycle.earlier, cycle.review) if name != run.id)
        members = members_of(panel, opinions)
        self._state.update(
            "review.judged", replace(cycle, review=run.id, earlier=others, panel=members)
        )
        if failure:
            # The findings of the other members are kept.
            self.record_result(run, "REVIEW_UNAVAILABLE")
            raise failure
        return run

    def record_result(self, run: Run, decision: str) -> Run:
        declared = run.verdict.verdict if run.verdict else None
        with self._journal.transaction():
            self._state.update(
                "review.verdict", replace(self._state.cycle, declared=declared, decision=decision)
            )
            stored = self._runs.find(run.id)
            judged = replace(stored, verdict=run.verdict, other_findings=run.other_findings)
            return stored if judged == stored else self._runs.update("run.judged", judged)

    async def _ask(
        self,
        choice: RouteQuery,
        copy: str | None,
        checks: Sequence[Check],
        seen: ReviewedState,
        label: str,
        prompt: str,
        continues: Run | None,
    ) -> Run:
        """Runs one turn of a reviewer. The first of a cycle records that cycle."""
        self._services.budget_guard.check_review(self._state.review, choice.catalog)
        spec = replace(
            self._state.spec("review", label, prompt),
            continues=continues,
            max_rounds=self._state.review.max_rounds,
            checkout=copy,
            checks=tuple(checks),
            seen=seen,
        )
        with self._journal.transaction():
            run = self._state.launch(spec, choice)
            if self._new_cycle:
                added = (*self._state.review.cycles, replace(self._new_cycle, review=run.id))
                self._state.change("review.cycle", replace(self._state.review, cycles=added))
            else:
                cycle = self._state.cycle
                judged = (*cycle.earlier, cycle.review)
                self._state.update("review.judging", replace(cycle, review=run.id, earlier=judged))
        self._new_cycle = None
        return self._note_who_served(await self._runs.finished(run.id), choice)

    def _earlier_reviewer(self, route: Route) -> Run | None:
        """The route's last run in this review, if its session can continue."""
        if not self._state.review.cycles:
            return None
        members = {member.route: member.run for member in self._state.cycle.panel}
        name = members.get(route.id) if self._state.review.panel else self._state.cycle.review
        earlier = self._runs.find(name) if name else None
        return earlier if earlier and self._can_continue(earlier, route) else None

    def _note_who_served(self, run: Run, choice: RouteQuery) -> Run:
        """Records whether the model that answered is independent. It may not be the route's."""
        apart = all(independent(name, choice.requirements.authors) for name in run.providers)
        self._state.update(
            "review.served",
            replace(self._state.cycle, independent=apart and self._state.cycle.independent),
        )
        if self._state.review.require_independent and not apart:
            message = (
                f"The reviewer was served by {run.served_model}, a model of the author's provider."
            )
            raise Problem("NOT_INDEPENDENT", message)
        return run

    def _can_continue(self, reviewer: Run, route: Route) -> bool:
        """Whether a reviewer's session can continue: since then, the work was only revised."""
        seen, subject = reviewer.seen, self._state.subject
        if reviewer.forgotten or not seen or reviewer.route.fingerprint != route.fingerprint:
            return False
        try:
            self._services.dispatcher.check_originals(reviewer)
        except Refusal:
            return False
        if subject.id == reviewer.subject:
            return subject.turns == seen.turns
        return (subject.review, subject.turns) == (self._state.review.id, 1)
