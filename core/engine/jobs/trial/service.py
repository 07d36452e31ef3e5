"""Estimates, starts and continues trials. From a child or an MCP client, one waits as a request."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from routedeck.core.base.clock import now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.git.command import required_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.trials import history
from routedeck.core.changes.trials.dependencies import installed_names
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.config.suggested_check import suggest_check
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions, put_question
from routedeck.core.engine.common.validation import checked_scope
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.jobs.trial.attempts import task_in
from routedeck.core.engine.jobs.trial.job import TrialJob, close_trial
from routedeck.core.engine.runs.checks import validate_checks
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.trial_results import already_prepared, attempts_of, can_continue
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.records.trials import Trial
from routedeck.core.model.requests import MAX_PANEL, StartTrial
from routedeck.core.routing.eligibility import lack_of_attestation
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.routing.typical_cost import typical_cost
from routedeck.core.rules.trial_estimate import TrialEstimate
from routedeck.core.rules.turn_outcome import CANCELLED

_COMMITS_FOR_EACH_TASK, _LEAST_COMMITS = 5, 20
"""How many commits may be tried, so that a check which always fails does not take hours."""


class _Plan(NamedTuple):
    trial: Trial
    """With its checks unmasked. Its id is empty if it is new."""
    commits: list[history.Commit]
    setup: tuple[str, ...]


class TrialService:
    def __init__(self, services: JobServices, reviews: ReviewService) -> None:
        self._services, self._reviews, self._journal = services, reviews, services.journal

    async def start(
        self, request: StartTrial, caller: Caller, *, approves: bool = False
    ) -> dict[str, Any]:
        """A trial that the operator continues becomes theirs, unless that `approves` a request."""
        plan = await self._plan(request, caller)
        estimate = self._estimate(plan, caller.catalog())
        if request.estimate_only:
            return {"estimate": estimate}
        self._services.budget_guard.check_day(caller.catalog())
        self._check_not_running(plan.trial)
        with self._journal.transaction():
            trial = self._record(plan.trial, caller, approves=approves)
            if not caller.is_operator:
                asker = caller.run.id if caller.run else str(caller.origin or "A child")
                text = "\n".join(
                    [f"{asker} asks for a trial in {trial.cwd}.", *estimate.sentences()]
                )
                put_question(self._journal, trial.id, "trial", text)
                hint = "Only the operator starts a trial. The request waits for them."
                return {"id": trial.id, "state": "requested", "estimate": estimate, "hint": hint}
            close_questions(self._journal, trial.id, "allowed")
            trial = replace(trial, checks=plan.trial.checks)
            job = TrialJob(
                self._services, self._reviews, trial, plan.commits, plan.setup, request, caller
            )
            self._services.jobs.start(job)
        return {"id": trial.id, "state": "running", "estimate": estimate}

    async def answer(self, question: Question, caller: Caller, *, allow: bool) -> dict[str, Any]:
        trial = self._journal.require(Trial, question.about)
        if allow:
            await self.start(StartTrial(cwd=trial.cwd, resume=trial.id), caller, approves=True)
            return {"id": question.id, "state": "allowed", "hint": str(Fix("wait", trial.id))}
        self.withdraw(trial)
        return {"id": question.id, "state": "denied"}

    def withdraw(self, trial: Trial) -> None:
        """Closes a request to start or continue it."""
        with self._journal.transaction():
            close_questions(self._journal, trial.id, None)
            if trial.state == "REQUESTED":
                close_trial(self._journal, trial, CANCELLED)

    def _record(self, trial: Trial, caller: Caller, *, approves: bool) -> Trial:
        if not trial.id:
            new = replace(
                trial,
                id=new_id(self._journal, "trial"),
                state="RUNNING" if caller.is_operator else "REQUESTED",
                parent=caller.run and caller.run.id,
                origin=caller.origin,
            )
            return self._journal.add("trial.started", new)
        stored = self._journal.require(Trial, trial.id)
        if not caller.is_operator:
            return stored
        reopened = replace(stored, state="RUNNING", budget=trial.budget, finished_at=None)
        reopened = replace(reopened, conditions=trial.conditions, reason=None, message=None)
        if not approves:
            reopened = replace(reopened, parent=None, origin=None)
        return self._journal.change("trial.continued", stored, replace(reopened, hint=None, fix=()))

    def _check_not_running(self, trial: Trial) -> None:
        for other in self._journal.open_tagged(Trial, trial.repository):
            hint = Hint.of(Fix("wait", other.id), ", or ", Fix("cancel", other.id))
            raise Refusal("TRIAL_IS_RUNNING", f"{other.id} is running in this repository.", hint)

    async def _plan(self, request: StartTrial, caller: Caller) -> _Plan:
        earlier = self._named(request) if request.resume else None
        scope = checked_scope(Scope(cwd=earlier.cwd if earlier else request.cwd))
        root = await asyncio.to_thread(required_root, Path(scope.cwd), caller.env)
        # Commit messages and tests from all of the repository are used.
        caller.check_scope(replace(scope, cwd=str(root)))
        project = self._services.dispatcher.project_of(scope, caller)
        if earlier:
            checks = earlier.checks
        elif checks := request.checks:
            validate_checks(checks, caller)
        elif not (checks := project.commands("check")):
            raise _no_check(root, caller)
        if not (setup := project.commands("setup")):
            try:
                await self._services.runs.checks.require_startable(checks, scope.cwd, caller)
            except BadInput as problem:
                hint = Hint.of("Install what it needs, or name another with ", option("check"), ".")
                raise BadInput(problem.reason, problem.message, hint) from None
        repository = Repository(root, git_variables(caller.env))
        head, installed = await asyncio.to_thread(
            lambda: (repository.head, installed_names(root, caller.env))
        )
        conditions = digest(scope.cwd, checks, setup, installed)[:32]
        trial = earlier or self._new(request, scope, root, caller.catalog())
        if not earlier:
            trial = replace(trial, repository=str(root), head=head, conditions=conditions)
            trial = (not request.again and self._unfinished_like(trial)) or trial
        self._check_not_running(trial)
        # What it prepares under other conditions than before is of no use to later trials.
        conditions = conditions if conditions == trial.conditions else trial.id
        budget = request.budget or trial.budget
        trial = replace(trial, checks=checks, conditions=conditions, budget=budget)
        commits = (
            await asyncio.to_thread(history.candidates, repository, trial.head) if head else []
        )
        if not commits:
            message = (
                f"None of the last {history.SEARCHED_COMMITS:,} commits changed both tests and up "
                f"to {history.MAX_SOURCE_FILES} source files."
            )
            raise Refusal("NO_TASKS", message, "In a shallow clone, run `git fetch --unshallow`.")
        return _Plan(
            trial, commits[: max(_LEAST_COMMITS, _COMMITS_FOR_EACH_TASK * trial.commits)], setup
        )

    def _named(self, request: StartTrial) -> Trial:
        allowed = StartTrial(
            cwd=request.cwd,
            resume=request.resume,
            budget=request.budget,
            jobs=request.jobs,
            estimate_only=request.estimate_only,
            probe=request.probe,
        )
        if request != allowed:
            message = "A trial continues with its own routes, commits, permission and checks."
            raise BadInput("INVALID_INPUT", message, "Leave those out, or start a new trial.")
        trial = self._journal.get(Trial, request.resume or "")
        if trial is None:
            hint = Hint.of("`", Fix("trials"), "` lists them.")
            raise BadInput("UNKNOWN_ID", f'No trial has the id "{request.resume}".', hint)
        if not can_continue(self._journal, trial):
            raise Refusal("NOTHING_TO_RESUME", f"{trial.id} has nothing left to do.", Fix("trial"))
        again = "Continue it with the command that started it."
        return self._journal.masker.restore(trial, "checks", hint=again)

    def _unfinished_like(self, new: Trial) -> Trial | None:
        """The latest trial on the same terms, if it has work left. A denied request is none."""

        def terms(trial: Trial) -> tuple[object, ...]:
            return trial.routes, trial.reviewers, trial.commits, trial.permission, trial.conditions

        def was_denied(trial: Trial) -> bool:
            asked_for = bool(trial.parent or trial.origin)
            return asked_for and trial.reason == CANCELLED.reason and not trial.prepared

        earlier = self._journal.tagged(Trial, new.repository)
        same = [t for t in earlier if terms(t) == terms(new) and not was_denied(t)]
        return same[-1] if same and can_continue(self._journal, same[-1]) else None

    def _new(self, request: StartTrial, scope: Scope, root: Path, catalog: RouteCatalog) -> Trial:
        task = task_in(str(root), catalog)
        writing, budget = replace(scope, permission=request.permission), request.budget

        def writer(name: str | None) -> RouteQuery:
            return RouteQuery(catalog, task, writing, RouteOverride(route=name), budget=budget)

        def reviewer(name: str | None, author: str | None = None) -> RouteQuery:
            pin, authors = (
                RouteOverride(route=name),
                [catalog.route(author).provider] if author else [],
            )
            return RouteQuery.of_review(catalog, task, scope, pin, authors, budget=budget)

        routes = list(dict.fromkeys(request.routes))
        pooled = (name for name, route in catalog.routes.items() if route.pools)
        routes = routes or [name for name in pooled if self._first_choice(writer(name))]
        reviewers = list(dict.fromkeys(request.reviewers or ()))
        for choice in (
            *(map(writer, routes) if routes else [writer(None)]),
            *map(reviewer, reviewers),
        ):
            if not self._first_choice(choice):
                raise choice.selection(self._journal).refusal()
        if request.reviewers is None:
            usual = (self._first_choice(reviewer(None, author)) for author in routes)
            own = (name for name in routes if self._first_choice(reviewer(name)))
            reviewers = list(dict.fromkeys((*filter(None, usual), *own)))[:MAX_PANEL]
        return Trial(
            id="",
            created_at=now(),
            state="REQUESTED",
            cwd=scope.cwd,
            repository="",
            head="",
            commits=request.commits,
            routes=tuple(routes),
            reviewers=tuple(name for name in reviewers if routes != [name]),
            permission=request.permission,
        )

    def _first_choice(self, choice: RouteQuery) -> str | None:
        """The route that would be taken if its probe passed."""
        selection = choice.selection(self._journal)
        states, task = (*selection.worth_probing(), *selection.usable), choice.requirements.task
        return next((one.route.id for one in states if not lack_of_attestation(one, task)), None)

    def _estimate(self, plan: _Plan, catalog: RouteCatalog) -> TrialEstimate:
        trial, known = plan.trial, already_prepared(self._journal, plan.trial)
        possible = [one.id for one in plan.commits if known.get(one.id, "usable") == "usable"]
        tasks, earlier = possible[: trial.commits], attempts_of(self._journal, trial.id)
        runs: Counter[tuple[Literal["delegate", "review"], str]] = Counter()
        for commit in tasks:
            for route in trial.routes:
                attempt = earlier.get((commit, route))
                runs["delegate", route] += not (attempt and attempt.counts)
                if not (attempt and attempt.finished):
                    due = attempt.unheard(trial.reviewers) if attempt else trial.reviewers
                    runs.update(("review", name) for name in due if name != route)
        costs = [
            (name, count, typical_cost(self._journal, catalog.route(name), kind))
            for (kind, name), count in (+runs).items()
        ]
        priced = [count * cost.usd for _, count, cost in costs if cost.usd is not None]

        def routes_with(basis: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(name for name, _, cost in costs if cost.basis == basis))

        attempts = sum(runs["delegate", route] for route in trial.routes)
        return TrialEstimate(
            continues=trial.id if trial.id and trial.state != "REQUESTED" else None,
            tasks=len(tasks),
            prepared=sum(commit in known for commit in tasks),
            routes=trial.routes,
            reviewers=trial.reviewers,
            permission=trial.permission,
            checks=tuple(map(self._journal.masker.mask, trial.checks)),
            attempts=attempts,
            reviews=runs.total() - attempts,
            cost_usd=round(sum(priced), 4) if priced else None,
            unpriced=routes_with("unknown"),
            subscriptions=routes_with("subscription"),
            assumed=bool(routes_with("price")),
        )


def _no_check(root: Path, caller: Caller) -> BadInput:
    example = suggest_check(root, caller.env)
    hint = Hint.of(
        "Give ",
        option("check", example) if example else option("check"),
        ", or set `check` for it.",
    )
    return BadInput("NO_CHECK", "A trial needs the command that runs the project's tests.", hint)
