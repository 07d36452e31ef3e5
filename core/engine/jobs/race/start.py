"""Starts a race. Either every attempt starts, or none does."""

import asyncio
import contextlib
from collections.abc import Coroutine, Iterable
from typing import Any, TypeVar

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.race.job import RaceJob
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.runs.dispatcher import Prepared
from routedeck.core.journal.ids import check_chosen_id, check_id_unused, new_id
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import Routing
from routedeck.core.model.requests import Delegate, RaceTerms, ReviewTerms
from routedeck.core.rules.race_terms import check_race

_Result = TypeVar("_Result")


async def start_race(
    services: JobServices, reviews: ReviewService, request: Delegate, caller: Caller
) -> Race:
    journal, dispatcher, terms = services.journal, services.dispatcher, request.race
    assert terms
    writes = dispatcher.scope_of(request).writes
    check_race(request, writes=writes)
    check_chosen_id(journal, request.id)
    race_id = request.id or new_id(journal, "race")
    if review := reviews.terms_for(request, caller):
        # So that each reviewer's route is one that can keep the race's budget.
        budget = review.budget.or_else(caller.catalog().config.budgets.review)
        review = replace(review, id=None, budget=budget.or_else(request.budget))
    task = replace(request, id=None, race=None, worktree=writes or request.worktree)
    with services.runs.reserved(race_id):
        routes = await _routes(services, task, terms, caller)
        attempts = await _all(
            _prepare(services, reviews, task, review, race_id, number, route, caller)
            for number, route in enumerate(routes, 1)
        )
        if writes:
            caller.notify(f"Making {len(attempts)} worktrees…")
        async with contextlib.AsyncExitStack() as held:
            # The others copy the first, so an edit of the user's meanwhile reaches none or all.
            first = await held.enter_async_context(dispatcher.staged(attempts[0]))
            staging = (dispatcher.staged(other, like=first.id) for other in attempts[1:])
            specs = [first, *await _all(map(held.enter_async_context, staging))]
            check_id_unused(journal, race_id)
            race = Race(
                id=race_id,
                created_at=now(),
                state="RUNNING",
                attempts=tuple(spec.id for spec in specs),
                reviewed=bool(review),
                first=terms.first,
                budget=request.budget,
                parent=caller.run and caller.run.id,
                origin=caller.origin,
            )
            with journal.transaction():
                race = journal.add("race.started", race)
                for spec, attempt in zip(specs, attempts, strict=True):
                    run = dispatcher.launch(spec, attempt.choice, caller)
                    if review:
                        reviews.of_started(run, review, request, caller)
                services.jobs.start(RaceJob(services, race, caller))
            return race


async def _routes(
    services: JobServices, task: Delegate, terms: RaceTerms, caller: Caller
) -> list[tuple[str, Routing | None]]:
    """Each attempt's route, with the selector's reasons if it chose that."""
    if terms.routes:
        return [(route, None) for route in terms.routes]
    choice = (await services.dispatcher.prepare(task, caller)).choice
    routes: list[tuple[str, Routing | None]] = []
    while len(routes) < (terms.size or 0):
        try:
            selection = await services.prober.choose(choice, caller, probe=task.probe)
        except Refusal:
            usable = ", ".join(route for route, _ in routes)
            against = choice.selection(services.journal).rejections
            causes = "".join(f" {found.route}: {found.message}" for found in against)
            message = f"A race of {terms.size} needs more routes than {usable}.{causes}"
            hint = Hint.of(
                "Name each with ", option("route", None), ". A route may be named twice."
            )
            raise Refusal("TOO_FEW_ROUTES", message, hint) from None
        chosen = selection.chosen().route
        routing = replace(selection.routing, standby=(), avoid=task.avoid_provider)
        if routes and routing.why:
            routing = replace(routing, why=f"{chosen.id} was next in line for this race.")
        routes.append((chosen.id, routing))
        choice.routes = [route for route in choice.routes if route.id != chosen.id]
    return routes


async def _prepare(
    services: JobServices,
    reviews: ReviewService,
    task: Delegate,
    review: ReviewTerms | None,
    race_id: str,
    number: int,
    route: tuple[str, Routing | None],
    caller: Caller,
) -> Prepared:
    # The id is in the path that a reviewer sees, so it must not name the route.
    run_id = new_id(services.journal, race_id, preferred=f"{race_id}-{number}")
    task = replace(task, pin=replace(task.pin, route=route[0]))
    if review:
        prepared = await reviews.prepare_new_run(task, review, caller, run_id=run_id, race=race_id)
    else:
        prepared = await services.dispatcher.prepare(task, caller, run_id)
    return prepared._replace(spec=replace(prepared.spec, race=race_id, routing=route[1]))


async def _all(steps: Iterable[Coroutine[Any, Any, _Result]]) -> list[_Result]:
    """Runs the steps at once. The first failure cancels the rest, and is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(step) for step in steps]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]
