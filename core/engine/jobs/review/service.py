"""Starts reviews: of a run, of a run that is yet to finish, or of changes made elsewhere."""

import asyncio
from functools import partial

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.dependencies import ReadAnswer
from routedeck.core.engine.common.originals import with_originals
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.validation import check_prompt, checked_scope
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review import own_changes
from routedeck.core.engine.jobs.review.diff_parts import require_whole, save_change
from routedeck.core.engine.jobs.review.imported import imported_run
from routedeck.core.engine.jobs.review.loop import ReviewLoop, check_reviewable
from routedeck.core.engine.jobs.review.panel import check_panel, reviewers_for
from routedeck.core.engine.jobs.review.prompt_builder import answer_of, requests_of, with_terms
from routedeck.core.engine.runs.checks import validate_checks
from routedeck.core.engine.runs.diff_recorder import with_change
from routedeck.core.engine.runs.dispatcher import Prepared
from routedeck.core.engine.runs.turn_end import with_problem
from routedeck.core.engine.runs.worktrees import new_work
from routedeck.core.journal.ids import check_chosen_id, new_id
from routedeck.core.journal.review_state import latest_review
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import OwnChanges, Routing, Run, Scope
from routedeck.core.model.requests import (
    MAX_CYCLES,
    Delegate,
    Fork,
    ReviewChanges,
    ReviewExternal,
    ReviewTerms,
    Send,
    StartReview,
)
from routedeck.core.model.tasks import Task
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.actions import check_allowed


class ReviewService:
    def __init__(self, services: JobServices) -> None:
        self._services = services
        self._journal, self._runs = services.journal, services.runs

    def of_run(self, request: StartReview, caller: Caller) -> Review:
        subject = self.not_under_review(request.subject)
        check_reviewable(subject)
        if subject.kind == "imported":
            request = replace(request, cycles=1)
        if subject.trial and request.cycles > 1:
            check_allowed(subject, "send")  # A revision would change what is judged.
        self._check_terms(request, subject.scope, caller)
        subject = replace(subject, masks_allowed=subject.masks_allowed or request.allow_masked)
        self._check_originals(subject, revises=request.cycles > 1)
        # Refuse a mistyped route now, not as a failed review.
        reviewers_for(request, subject, self._journal, caller)
        return self._start(request, subject, self._checks_for(request, subject, caller), caller)

    async def of_external(
        self, request: ReviewExternal, read: ReadAnswer, caller: Caller
    ) -> Review:
        """Reviews a harness child's answer, which is copied into the journal for that."""
        caller.check_operator("review the harness's work")
        places = caller.catalog().config.harness
        answer = await asyncio.to_thread(read, caller.env, places, request.subject)
        subject = imported_run(new_id(self._journal, "harness"), answer, request.data_class, caller)
        terms = replace(request, cycles=1)
        self._check_terms(terms, subject.scope, caller)
        reviewers_for(terms, subject, self._journal, caller)
        checks = self._checks_for(terms, subject, caller)
        return self._start(terms, self._journal.add("run.recorded", subject), checks, caller)

    def terms_for(self, request: Delegate | Fork, caller: Caller) -> ReviewTerms | None:
        """The review that a new run gets: the one that it asks for, or else its project's."""
        planned = isinstance(request, Delegate) and request.plan_only
        if request.review and planned:
            hint = "Review it once it has been resumed."
            raise BadInput("INVALID_INPUT", "Work that is only planned cannot be reviewed.", hint)
        if request.review:
            return request.review
        dispatcher = self._services.dispatcher
        if not (request.no_review or planned) and (scope := dispatcher.scope_of(request)).writes:
            caller.check_scope(scope)
            if dispatcher.project_of(scope, caller).wants("review"):
                return request.project_review or ReviewTerms()
        if request.project_review:
            message = "There are review options, but this run gets no review."
            raise BadInput("INVALID_INPUT", message, Hint.of("Add ", option("review"), "."))
        return None

    async def of_new_run(
        self,
        request: Delegate | Fork,
        terms: ReviewTerms,
        caller: Caller,
        fixes: Review | None = None,
    ) -> Review:
        """Starts a run and its review. The reviewer is found before the author spends anything.

        `fixes` is a review of the user's own changes, whose findings the run is to fix.
        """
        prepared = await self.prepare_new_run(request, terms, caller, fixes)
        subject = await self._services.dispatcher.start(prepared)
        return self.of_started(subject, terms, request, caller, fixes)

    async def prepare_new_run(
        self,
        request: Delegate | Fork,
        terms: ReviewTerms,
        caller: Caller,
        fixes: Review | None = None,
        run_id: str | None = None,
        race: str | None = None,
    ) -> Prepared:
        """Finds the routes of a new run and of its reviewers."""
        if terms.checks or terms.drop_checks:
            request = replace(request, checks=(*(request.checks or ()), *terms.checks))
        prepared = await self._services.dispatcher.prepare(request, caller, run_id)
        author = prepared.choice
        self._check_terms(terms, author.scope, caller)
        authors = [prepared.route.provider]
        if fixes:
            prepared = prepared._replace(spec=replace(prepared.spec, fixes=fixes.subject))
            authors += self._runs.find(fixes.subject).providers
        for pin in terms.pin.for_each(terms.panel):
            reviewer = RouteQuery.of_review(
                author.catalog,
                author.requirements.task,
                author.scope,
                pin,
                authors,
                require_independent=terms.require_independent,
                budget=terms.budget,
                seed=race or prepared.spec.id,
                author=(prepared.route, None),
                on_limit=author.on_limit,
                max_tokens=terms.max_tokens,
            )
            await self._services.prober.choose(reviewer, caller, probe=request.probe)
        return prepared

    def of_started(
        self,
        subject: Run,
        terms: ReviewTerms,
        request: Delegate | Fork,
        caller: Caller,
        fixes: Review | None = None,
    ) -> Review:
        """Starts the review of a run that `prepare_new_run` prepared, and that is now launched."""
        checks = self._runs.checks.commands_of(subject, "check_commands", caller)
        return self._start(replace(terms, probe=request.probe), subject, checks, caller, fixes)

    async def of_follow_up(
        self, request: Send, terms: ReviewTerms, follows: Review, caller: Caller
    ) -> Review:
        """Sends a run a follow-up, and starts the review of that turn."""
        subject = self.not_under_review(request.id)
        self._check_terms(terms, subject.scope, caller)
        self._check_originals(subject, revises=True)
        checks = self._checks_for(terms, subject, caller)
        for reviewer in reviewers_for(terms, subject, self._journal, caller):
            await self._services.prober.choose(reviewer, caller, probe=request.probe)
        self.not_under_review(request.id)
        subject = await self._services.dispatcher.send(request, caller)
        return self._start(terms, subject, checks, caller, follows)

    async def of_changes(self, request: ReviewChanges, caller: Caller) -> tuple[Review, bool]:
        """Reviews the user's own changes, recorded as a run without a route or revisions.

        Also returns whether the review is an earlier one.
        """
        scope = checked_scope(Scope(cwd=request.cwd))
        terms = replace(request.terms, cycles=1, probe=request.probe)
        request = await own_changes.with_range(request, caller)
        if request.reuse and (earlier := await self._earlier(request, scope, caller)):
            return earlier, True
        self._check_terms(terms, scope, caller)
        run_id = new_id(self._journal, "changes")
        work = self._services.home.changes_folder(run_id)
        with self._runs.reserved(run_id):
            async with new_work(
                work, partial(own_changes.capture, work, request, caller)
            ) as change:
                return self._of_captured(run_id, change, request, terms, caller), False

    async def _earlier(self, request: ReviewChanges, scope: Scope, caller: Caller) -> Review | None:
        caller.check_scope(scope)
        terms, project = request.terms, self._services.dispatcher.project_of(scope, caller)
        checks = terms.checks if terms.checks or terms.drop_checks else project.commands("check")
        return await own_changes.earlier_review(self._journal, request, checks, caller)

    def _of_captured(
        self,
        run_id: str,
        change: Change,
        request: ReviewChanges,
        terms: ReviewTerms,
        caller: Caller,
    ) -> Review:
        scope = checked_scope(Scope(cwd=request.cwd))
        name = request.revisions or ("the index" if request.staged else "working tree")
        if not change.files:
            hint = own_changes.hint_if_empty(request)
            raise Refusal("REVIEW_SUBJECT_EMPTY", f"There is no change in {name}.", hint)
        require_whole(change, name)
        task = caller.raise_data_class(Task(data_class=request.data_class))
        asked = "Review this change for faults." + ("\nIts commits say:\n" if change.log else "")
        subject = Run(
            id=run_id,
            kind="changes",
            state="COMPLETED",
            created_at=now(),
            finished_at=now(),
            task=task,
            scope=scope,
            route=Route(id="", backend="", fingerprint="", identity="", provider=request.author),
            routing=Routing(routed_by="CALLER_SUPPLIED"),
            evidence_id="",
            parent=caller.run and caller.run.id,
            intent=name,
            prompt=asked + self._journal.masker.mask("\n".join(change.log)),
            own_changes=OwnChanges(
                commit=change.commit,
                commits=change.commits,
                growing_range=change.growing_range,
                warning=change.warning,
                staged=request.staged,
            ),
        )
        subject = with_change(subject, change)
        reviewers_for(terms, subject, self._journal, caller)
        check_chosen_id(self._journal, terms.id)
        checks = self._checks_for(terms, subject, caller)
        save_change(
            self._services.home.changes_folder(subject.id), change, self._journal.masker.mask
        )
        subject = self._journal.add("run.recorded", subject)
        same = change.commit and own_changes.fingerprint(
            request, change.base, change.commit, checks
        )
        return self._start(terms, subject, checks, caller, fingerprint=same)

    def resume(self, question: Question, answer: str, caller: Caller) -> Review:
        """Continues a review with the answer to its question. That cycle is not counted."""
        check_prompt(answer)
        review = self._journal.require(Review, question.about)
        subject = self.not_under_review(review.final_subject)
        check_reviewable(subject)
        with_terms(self._journal, review)
        self._check_originals(subject, revises=review.max_cycles > len(review.cycles))
        checks = self._runs.checks.commands_of(review, "checks", caller)
        with self._journal.transaction():
            self._runs.update(
                "run.reviewed", replace(self._runs.find(subject.id), last_review=review.id)
            )
            close_questions(self._journal, review.id, answer)
            reopened = replace(with_problem(review, None), stop=None, finished_at=None)
            reopened = replace(reopened, max_cycles=review.max_cycles + 1, final_subject=subject.id)
            review = self._journal.change("review.answered", review, reopened)
        self._services.jobs.start(ReviewLoop(self._services, review, caller, checks))
        return review

    def not_under_review(self, run_id: str) -> Run:
        """Returns the latest run of the thread. Refuses one that is in use or under review."""
        run = self._runs.get_available(run_id)
        for job in self._services.jobs.values():
            if isinstance(job, ReviewLoop) and job.thread == run.thread_id:
                message = f"Review {job.id} of {run.id} is under way."
                raise Refusal("UNDER_REVIEW", message, Fix("wait", job.id))
        return run

    def _check_originals(self, subject: Run, *, revises: bool) -> None:
        """Refuse before a reviewer is paid, if a model could only be given masked text."""
        requests_of(self._journal, subject)
        answer_of(self._journal, subject)
        if revises:
            self._services.dispatcher.check_originals(subject)

    def _check_terms(self, terms: ReviewTerms, scope: Scope, caller: Caller) -> None:
        if not 1 <= terms.cycles <= MAX_CYCLES:
            raise BadInput("INVALID_CYCLE_LIMIT", f"A review has 1 to {MAX_CYCLES} cycles.")
        check_chosen_id(self._journal, terms.id)
        check_panel(terms)
        if terms.checks or terms.drop_checks:
            validate_checks(terms.checks, caller)
        # With more than one cycle the author is set to work again, with its own permission.
        caller.check_scope(scope if terms.cycles > 1 else replace(scope, permission="readonly"))
        self._services.budget_guard.check_day(caller.catalog())

    def _checks_for(self, terms: ReviewTerms, subject: Run, caller: Caller) -> tuple[str, ...]:
        """The subject's own checks with those that are named. Without either, the project's."""
        if terms.drop_checks:
            return terms.checks
        if subject.check_commands is not None or terms.checks:
            own = self._runs.checks.commands_of(subject, "check_commands", caller, terms.checks)
            return tuple(dict.fromkeys((*own, *terms.checks)))
        if subject.scope.writes or subject.kind == "changes":
            return self._services.dispatcher.project_of(subject.scope, caller).commands("check")
        return ()

    def _start(
        self,
        terms: ReviewTerms,
        subject: Run,
        checks: tuple[str, ...],
        caller: Caller,
        follows: Review | None = None,
        *,
        fingerprint: str | None = None,
    ) -> Review:
        # In a trial, no reviewer may learn what another has found.
        follows = None if subject.trial else follows or latest_review(self._journal, subject)
        aims = with_originals(self._journal, subject, "objective", "acceptance")
        review = Review(
            id=new_id(self._journal, "rev", preferred=terms.id),
            subject=subject.id,
            final_subject=subject.id,
            created_at=now(),
            max_cycles=terms.cycles,
            require_independent=terms.require_independent,
            pin=terms.pin,
            panel=terms.panel,
            follows=follows.id if follows else None,
            probe=terms.probe,
            compact=terms.compact,
            max_rounds=terms.max_rounds,
            max_tokens=terms.max_tokens,
            budget=terms.budget.or_else(caller.catalog().config.budgets.review),
            parent=caller.run and caller.run.id,
            origin=caller.origin,
            to_reviewer=terms.to_reviewer,
            to_reviser=terms.to_reviser,
            objective=terms.objective or aims.objective,
            acceptance=terms.acceptance or aims.acceptance,
            checks=checks,
            fingerprint=fingerprint,
        )
        with self._journal.transaction():
            review = self._journal.add("review.started", review)
            run = replace(self._runs.find(subject.id), masks_allowed=subject.masks_allowed)
            self._runs.update("run.reviewed", replace(run, last_review=review.id))
        self._services.jobs.start(
            ReviewLoop(self._services, review, caller, checks, typed=terms.checks)
        )
        return review
