"""Runs one review: checks, verdict and revision, for each cycle."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import with_originals
from routedeck.core.engine.common.questions import put_question
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.engine.jobs.review.ask_reviewer import Opinion, ask_for_verdict
from routedeck.core.engine.jobs.review.checks import check_for_review
from routedeck.core.engine.jobs.review.context import ReviewContext
from routedeck.core.engine.jobs.review.panel import members_of, reviewers_for, with_result
from routedeck.core.engine.jobs.review.prompt_builder import (
    ReviewPromptBuilder,
    answer_of,
    verdict_of,
)
from routedeck.core.engine.runs.spec import RunSpec
from routedeck.core.engine.runs.turn_end import with_problem
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.providers import independent
from routedeck.core.model.records import (
    Cycle,
    Review,
    ReviewedState,
    Route,
    RouteOverride,
    Routing,
    Run,
    RunKind,
    Scope,
)
from routedeck.core.model.tasks import Task
from routedeck.core.model.verdicts import Check
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules import prompts
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.review_outcome import decide, why_stopped
from routedeck.core.rules.turn_outcome import CANCELLED
from routedeck.core.text.masks import with_mask_note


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
        self._review, self._checks, self._typed = review, checks, typed
        self._just_checked = False
        """The subject's checks ran at the end of a turn that this review waited for."""
        self._new_cycle: Cycle | None = None
        """The next cycle, until its first reviewer starts."""
        self._journal, self._runs = services.journal, services.runs
        self._subject = self._runs.find(review.final_subject)
        self._stopped = _Stopped("INTERRUPTED_UNKNOWN")
        self._prompt_builder = ReviewPromptBuilder(services, review, caller)
        self.thread = self._subject.thread_id
        if self._subject.active:
            self.steps.append(self._subject.id)

    async def work(self) -> None:
        async with self._runs.checkouts.retain(self.thread):
            try:
                if self.steps:
                    await self._await_the_author()
                while True:
                    number = len(self._review.cycles) + 1
                    reviewer = await self._judge(number)
                    await self._revise(reviewer, number)
            except _Stopped as stopped:
                self._stopped = stopped
            finally:
                await asyncio.shield(self._end_sessions_in_the_copy())

    def close(self, cut_off_by: Problem | None) -> None:
        stop, why = self._stopped.code, cut_off_by or self._stopped.why
        with self._journal.transaction():
            close_review(self._journal, self._review, stop, why)
            if stop == "NEEDS_CLARIFICATION":
                verdict = verdict_of(self._journal, self._runs.find(self._cycle.review))
                asked = "\n".join(verdict.clarifications or [verdict.summary]) if verdict else ""
                put_question(self._journal, self.id, "clarification", asked)

    async def _end_sessions_in_the_copy(self) -> None:
        """Ends the reviewers' sessions in the copy, before other work reuses it."""
        for worker in list(self._runs.workers.values()):
            if worker.run.review == self.id and worker.run.checkout:
                await self._runs.cancel(worker.run, self._interrupted_by or CANCELLED)
                await self._runs.release(worker.run)

    async def _await_the_author(self) -> None:
        self._subject = subject = await self._runs.finished(self._subject.id)
        if subject.state != "COMPLETED":
            raise _Stopped("REVIEW_UNAVAILABLE", _problem_of(subject))
        self._just_checked = subject.scope.writes

    async def _judge(self, number: int) -> Run:
        try:
            choices = reviewers_for(self._review, self._subject, self._journal, self.caller)
            for choice in choices:
                await self._qualify(choice)
            if not self._just_checked:
                await self.services.diffs.refresh(self._subject, self.caller)
                self._subject = self._runs.find(self._subject.id)
            checks = await self._run_checks()
            summary = await self._compact(number) if self._review.compact and number > 1 else None
            self._new_cycle = Cycle(
                review="", independent=False, checks=tuple(check.status for check in checks)
            )
            run = await self._run_panel(choices, f"review {number}", checks, summary)
            if summary and run.verdict and run.verdict.verdict == "verified":
                # A summary can hide a bug, so a pass is confirmed on the work itself.
                run = await self._run_panel(choices, f"confirm {number}", checks, None)
        except Problem as problem:
            raise _unavailable("REVIEW_UNAVAILABLE", problem) from None
        review = self._review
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
        run = self._record_result(run, decision)
        if decision != "REVISING":
            raise _Stopped(decision, why_stopped(decision, run, review, self._subject))
        return run

    def _record_result(self, run: Run, decision: str) -> Run:
        declared = run.verdict.verdict if run.verdict else None
        with self._journal.transaction():
            self._update(
                "review.verdict", replace(self._cycle, declared=declared, decision=decision)
            )
            stored = self._runs.find(run.id)
            judged = replace(stored, verdict=run.verdict, other_findings=run.other_findings)
            return stored if judged == stored else self._runs.update("run.judged", judged)

    async def _run_panel(
        self,
        choices: Sequence[RouteQuery],
        label: str,
        checks: Sequence[Check],
        summary: str | None,
    ) -> Run:
        """Asks all reviewers at once. Returns the deciding one's run, with the joint result."""
        subject, panel = self._subject, self._review.panel
        checkout, _ = await self._runs.checkouts.prepare(
            subject, self.caller.env, dependencies=False
        )
        context = await ReviewContext.gather(
            self.services, self._review, subject, checkout, self.caller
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
            inputs = await self._prompt_builder.for_reviewer(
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
        cycle = self._cycle
        others = tuple(name for name in (*cycle.earlier, cycle.review) if name != run.id)
        members = members_of(panel, opinions)
        self._update("review.judged", replace(cycle, review=run.id, earlier=others, panel=members))
        if failure:
            # The findings of the other members are kept.
            self._record_result(run, "REVIEW_UNAVAILABLE")
            raise failure
        return run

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
        self.services.budget_guard.check_review(self._review, choice.catalog)
        spec = replace(
            self._spec("review", label, prompt),
            continues=continues,
            checkout=copy,
            checks=tuple(checks),
            seen=seen,
        )
        with self._journal.transaction():
            run = self._launch(spec, choice)
            if self._new_cycle:
                added = (*self._review.cycles, replace(self._new_cycle, review=run.id))
                self._change("review.cycle", replace(self._review, cycles=added))
            else:
                cycle = self._cycle
                judged = (*cycle.earlier, cycle.review)
                self._update("review.judging", replace(cycle, review=run.id, earlier=judged))
        self._new_cycle = None
        return self._note_who_served(await self._runs.finished(run.id), choice)

    def _earlier_reviewer(self, route: Route) -> Run | None:
        """The route's last run in this review, if its session can continue."""
        if not self._review.cycles:
            return None
        members = {member.route: member.run for member in self._cycle.panel}
        name = members.get(route.id) if self._review.panel else self._cycle.review
        earlier = self._runs.find(name) if name else None
        return earlier if earlier and self._can_continue(earlier, route) else None

    def _note_who_served(self, run: Run, choice: RouteQuery) -> Run:
        """Records whether the model that answered is independent. It may not be the route's."""
        apart = all(independent(name, choice.requirements.authors) for name in run.providers)
        self._update(
            "review.served", replace(self._cycle, independent=apart and self._cycle.independent)
        )
        if self._review.require_independent and not apart:
            message = f"The reviewer was served by {run.served_model}, of the author's provider."
            raise Problem("NOT_INDEPENDENT", message)
        return run

    def _can_continue(self, reviewer: Run, route: Route) -> bool:
        """Whether a reviewer's session can continue: since then, the work was only revised."""
        seen, subject = reviewer.seen, self._subject
        if reviewer.forgotten or not seen or reviewer.route.fingerprint != route.fingerprint:
            return False
        try:
            self.services.dispatcher.check_originals(reviewer)
        except Refusal:
            return False
        if subject.id == reviewer.subject:
            return subject.turns == seen.turns
        return (subject.review, subject.turns) == (self.id, 1)

    async def _revise(self, reviewer: Run, number: int) -> None:
        try:
            if self._subject.changed_files:
                workspace = self.services.workspace(self._subject, self.caller)
                await asyncio.to_thread(workspace.check_in_place)
            # The author's own route, so that a revision never brings in the reviewer's provider.
            choice = await self.services.dispatcher.requalify(
                self._subject, self.caller, self.caller, probe=self._review.probe
            )
            choice.add_budget(self._review.budget)
            self.services.budget_guard.check_review(self._review, choice.catalog)
            prompt = self._prompt_builder.for_reviser(self._subject, reviewer, self._cycle.earlier)
            author = with_originals(self._journal, self._subject, "persona", "schema")
            spec = replace(
                self._spec("revise", f"revise {number}", prompt),
                continues=self._subject,
                routing=Routing(routed_by="AUTHOR"),
                check_commands=tuple(self._checks),
                role=author.role,
                persona=author.persona,
                schema=author.schema,
                levels=author.levels,
                budget=author.budget,
            )
            with self._journal.transaction():
                run = self._launch(spec, choice)
                self._update("review.revising", replace(self._cycle, revise=run.id))
        except Problem as problem:
            raise _unavailable("REVISE_UNAVAILABLE", problem) from None
        run = await self._runs.finished(run.id)
        if run.state != "COMPLETED":
            raise _unavailable("REVISION_INCOMPLETE", _problem_of(run))
        self._subject, self._just_checked = run, run.scope.writes
        self._change("review.revised", replace(self._review, final_subject=run.id))

    async def _run_checks(self) -> Sequence[Check]:
        if not self._checks:
            return ()
        subject, just_ran, self._just_checked = self._subject, self._just_checked, False
        if just_ran and subject.check_state == "unfinished":
            raise _Stopped("CHECK_UNAVAILABLE", _problem_of(subject))
        try:
            checks = await check_for_review(
                self._runs, self.id, subject, self._checks, self._typed, self.caller, just_ran
            )
        except Problem as problem:
            raise _Stopped("CHECK_UNAVAILABLE", problem) from None
        self._subject = self._runs.find(subject.id)
        return checks

    async def _compact(self, number: int) -> str | None:
        """Returns a shorter form of the answer, or records why not and returns None."""
        subject = self._subject
        task = Task(pool="economy", data_class=subject.task.data_class)
        scope = Scope(cwd=subject.scope.cwd, tools=frozenset())
        try:
            choice = RouteQuery(
                self.caller.catalog(), task, scope, RouteOverride(), budget=self._review.budget
            )
            await self._qualify(choice)
        except Refusal as refusal:
            self._update("review.compacted", replace(self._cycle, compaction=refusal.reason))
            return None
        answer = answer_of(self._journal, subject)
        prompt = prompts.compaction_prompt(answer)
        spec = self._spec("compact", f"compact {number - 1}", prompt)
        run = await self._runs.finished(self._launch(spec, choice).id)
        reply = answer_of(self._journal, run)
        summary = prompts.condensed(reply, answer) if run.state == "COMPLETED" else None
        failed = "NOT_SMALLER_OR_UNREADABLE" if run.state == "COMPLETED" else "DID_NOT_COMPLETE"
        outcome = "COMPACTED" if summary else f"COMPACTION_{failed}"
        self._update("review.compacted", replace(self._cycle, compaction=outcome))
        return summary

    async def _qualify(self, choice: RouteQuery) -> None:
        self.services.budget_guard.check_review(self._review, choice.catalog)
        await self.services.prober.choose(choice, self.caller, probe=self._review.probe)

    def _spec(self, kind: RunKind, label: str, prompt: str) -> RunSpec:
        """What all runs of this review have in common."""
        name = f"{self.id}-{label.replace(' ', '-')}"
        return RunSpec(
            id=new_id(self._journal, name, preferred=name),
            kind=kind,
            prompt=with_mask_note(prompt),
            intent=label,
            objective=self._prompt_builder.review.objective,
            acceptance=self._prompt_builder.review.acceptance,
            review=self.id,
            race=self._subject.race,
            workflow=(self.caller.run and self.caller.run.workflow) or self._subject.workflow,
            subject=self._subject.id,
            under=self._runs.find(self._review.subject).thread_id,
            worktree=self._subject.live_worktree,
            levels=0,
        )

    def _launch(self, spec: RunSpec, choice: RouteQuery) -> Run:
        run = self.services.dispatcher.launch(spec, choice, self.caller)
        self.steps = [*(step for step in self.steps if self._runs.find(step).active), run.id]
        return run

    @property
    def _cycle(self) -> Cycle:
        return self._review.cycles[-1]

    def _update(self, event: str, cycle: Cycle) -> None:
        """Records a change of the current cycle."""
        self._change(event, replace(self._review, cycles=(*self._review.cycles[:-1], cycle)))

    def _change(self, event: str, changed: Review) -> None:
        self._journal.on_rollback(partial(setattr, self, "_review", self._review))
        self._review = self._journal.change(event, self._review, changed)


def _problem_of(run: Run) -> Problem:
    return Problem(run.reason or run.state, f"{run.id}: {run.message}", Hint(run.hint, run.fix))


def _unavailable(code: str, problem: Problem) -> _Stopped:
    return _Stopped(problem.reason if problem.reason == "BUDGET_EXCEEDED" else code, problem)


def close_review(
    journal: JournalWriter, review: Review, stop: str, problem: Problem | None
) -> Review:
    ended = replace(with_problem(review, problem), stop=stop, finished_at=now())
    return journal.change("review.ended", review, ended)
