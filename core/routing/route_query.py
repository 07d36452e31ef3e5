"""Gathers the selector's inputs from a request, the catalog and the journal. Needs no engine."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, edit_config, option
from routedeck.core.base.structs import replace
from routedeck.core.config.backend_settings import ApiSettings, type_of
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.journal.outcomes import OutcomeTable
from routedeck.core.journal.project_settings import Project, repository_at
from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.options import required_options
from routedeck.core.model.outcomes import Part
from routedeck.core.model.providers import independent
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.requests import Delegate
from routedeck.core.model.tasks import POOLS, Capability, Task, choose_pool, strictest
from routedeck.core.model.usage import Budget, OnLimit
from routedeck.core.routing.authors import authors_of
from routedeck.core.routing.eligibility import Requirements, RouteState, check_eligibility
from routedeck.core.routing.quota import limit_in_force, quotas_of
from routedeck.core.routing.ranking import RECENT, Scoring
from routedeck.core.routing.selector import Selection, select


class RouteQuery:
    """The inputs of route selection for one task. `selection` reads the evidence each time."""

    def __init__(
        self,
        catalog: RouteCatalog,
        task: Task,
        scope: Scope,
        pin: RouteOverride,
        *,
        persona: str | None = None,
        schema: bool = False,
        budget: Budget | None = None,
        authors: Sequence[str | None] = (),
        require_independent: bool = False,
        spread: str | None = None,
        failover: bool = False,
        seed: str | None = None,
        author: tuple[Route, str | None] | None = None,
        on_limit: OnLimit | None = None,
    ) -> None:
        """Routing by score draws by `seed`. A reviewer's `author` has the model that served it."""
        budgets = catalog.config.budgets
        floor = catalog.min_data_class(scope)
        options = required_options(
            persona=persona,
            tools=scope.tools,
            max_tokens=scope.max_tokens,
            read_key_files=scope.read_key_files,
            schema=schema,
            images="image" in task.capabilities or task.role == "vision",
        )
        self.catalog = catalog
        self.scope = scope
        self.requirements = Requirements(
            task=replace(task, data_class=strictest(task.data_class, floor)),
            tools=scope.has_tools or "tools" in task.capabilities,
            permission=scope.permission,
            options=options,
            budget=(budget or Budget()).or_else(budgets.run).or_else(budgets.day),
            pinned=bool(pin.route or pin.backend or pin.model or pin.role_backend),
            authors=authors,
            require_independent=require_independent,
            spread=spread,
            failover=failover,
            waits=(on_limit or catalog.limits.on_limit) != "ask",
        )
        self.on_limit, self.may_probe = on_limit, True
        self.routes = _routes_for(catalog, pin)
        self._pin, self._seed, self._author = pin, seed, author
        self._scores: tuple[Scoring | None, str | None] | None = None

    @classmethod
    def of_request(cls, catalog: RouteCatalog, request: Delegate, run_id: str = "") -> "RouteQuery":
        implied: list[Capability] = [*request.task.capabilities]
        implied += ["image"] if request.images else []
        implied += ["structured-output"] if request.schema else []
        return cls(
            catalog,
            replace(request.task, capabilities=tuple(dict.fromkeys(implied))),
            request.scope,
            request.pin,
            persona=request.persona,
            schema=bool(request.schema),
            budget=request.budget,
            authors=[request.avoid_provider] if request.avoid_provider else [],
            spread=run_id or "any" if request.spread else None,
            failover=request.failover,
            on_limit=request.on_limit,
            # Trying another route pays only if something will judge the work.
            seed=run_id if run_id and (request.scope.writes or request.review) else None,
        )

    @classmethod
    def of_run(cls, catalog: RouteCatalog, run: Run, other: str | None = None) -> "RouteQuery":
        """Return the query for another turn on the run's own route, or else on the `other`."""
        own = RouteOverride(route=run.route.id, model=run.route.model, effort=run.route.effort)
        choice = cls._for_turn(catalog, run, RouteOverride(route=other) if other else own)
        if not other and choice.routes[0].identity != run.route.identity:
            message = f"The settings of route {run.route.id} have changed since {run.id} began."
            raise Refusal(
                "ROUTE_CHANGED", message, "Start a new run, or restore the route's settings."
            )
        return choice

    @classmethod
    def of_handover(cls, catalog: RouteCatalog, run: Run) -> "RouteQuery":
        """Return the query for the other routes of the run's pool."""
        choice = cls._for_turn(catalog, run, _at_same_effort(catalog, run))
        choice.routes = [route for route in choice.routes if route.identity != run.route.identity]
        choice.require_free()
        return choice

    @classmethod
    def _for_turn(cls, catalog: RouteCatalog, run: Run, pin: RouteOverride) -> "RouteQuery":
        return cls(
            catalog,
            run.task,
            run.scope,
            pin,
            persona=run.persona,
            schema=bool(run.schema),
            budget=run.budget,
            authors=[run.routing.avoid] if run.routing.avoid else [],
            on_limit=run.on_limit,
        )

    @classmethod
    def of_review(
        cls,
        catalog: RouteCatalog,
        task: Task,
        scope: Scope,
        pin: RouteOverride,
        authors: Sequence[str | None],
        *,
        require_independent: bool = False,
        budget: Budget | None = None,
        seed: str | None = None,
        author: tuple[Route, str | None] | None = None,
        on_limit: OnLimit | None = None,
        max_tokens: int | None = None,
    ) -> "RouteQuery":
        """Return the query for a reviewer: read-only, with the author's folder and data class."""
        reading = Scope(
            cwd=scope.cwd, tools=None if scope.has_tools else frozenset(), max_tokens=max_tokens
        )
        return cls(
            catalog,
            Task(role="review", data_class=task.data_class),
            reading,
            pin,
            authors=authors,
            require_independent=require_independent,
            on_limit=on_limit,
            budget=budget,
            seed=seed,
            author=author,
        )

    @classmethod
    def of_reviewer(
        cls,
        catalog: RouteCatalog,
        journal: JournalReader,
        subject: Run,
        pin: RouteOverride,
        *,
        require_independent: bool = False,
        budget: Budget | None = None,
        max_tokens: int | None = None,
    ) -> "RouteQuery":
        return cls.of_review(
            catalog,
            subject.task,
            subject.scope,
            pin,
            authors_of(journal, subject),
            on_limit=subject.on_limit,
            max_tokens=max_tokens,
            require_independent=require_independent,
            budget=budget,
            # One seed keeps one reviewer for all cycles, and for all attempts of a race.
            seed=(subject.race or subject.thread_id) if subject.route.id else None,
            author=(subject.route, subject.served_model) if subject.route.id else None,
        )

    def add_budget(self, budget: Budget) -> None:
        """Require that a route can also enforce a review's or an ancestor's budget."""
        self.requirements = dataclasses.replace(
            self.requirements, budget=self.requirements.budget.or_else(budget)
        )

    def require_free(self) -> None:
        """Reject a route whose quota is used up, even if the run would wait for it."""
        self.requirements = dataclasses.replace(self.requirements, waits=False)

    def elsewhere(self, run: Run, journal: JournalReader) -> "RouteQuery":
        """Return the query for the routes that the run may move to unasked.

        They are as independent as its own, and none has just failed its probe.
        """
        others, needs = RouteQuery.of_handover(self.catalog, run), self.requirements
        others.may_probe = self.may_probe
        others.requirements = dataclasses.replace(
            others.requirements,
            budget=needs.budget,
            authors=needs.authors,
            require_independent=bool(needs.authors)
            and independent(run.route.provider, needs.authors),
        )
        selection = others.selection(journal)
        others.routes = [
            state.route for state, _ in selection.candidates if not selection.has_failed(state)
        ]
        return others

    def reread(self, catalog: RouteCatalog, run: Run) -> Route:
        """Reload the config for a turn that was queued, and return the run's route as it is now."""
        own = RouteQuery.of_run(catalog, run)
        self.catalog, self.routes = catalog, _routes_for(catalog, self._pin)
        self._scores = None
        self.requirements = dataclasses.replace(self.requirements, task=own.requirements.task)
        return own.routes[0]

    def standby_for(self, run: Run, journal: JournalReader) -> RouteState | None:
        """Return the next route that the run has not tried, and that can take it now."""
        chosen, catalog = run.routing.routed_by == "SELECTOR", self.catalog
        others = _routes_for(catalog, _at_same_effort(catalog, run)) if chosen else self.routes
        routes = {route.id: route for route in others}
        tried = {run.route.id, *(failover.route for failover in run.failovers)}
        for name in run.routing.standby:
            if name in routes and name not in tried:
                state = route_state(routes[name], self.catalog, journal)
                if not (state.limit or check_eligibility(state, self.requirements, now())):
                    return state
        return None

    def selection(self, journal: JournalReader) -> Selection:
        states = [route_state(route, self.catalog, journal) for route in self.routes]
        # Read once, so that the route that was probed and announced is the one that starts.
        scoring, note = self._scores = self._scores or self._read_scores(journal)
        selection = select(self.requirements, states, now(), scoring)
        if note:
            return dataclasses.replace(selection, routing=replace(selection.routing, why=note))
        return selection

    def repository(self, journal: JournalReader) -> str:
        return repository_at(self.catalog.home, journal, Path(self.scope.cwd))

    def _read_scores(self, journal: JournalReader) -> tuple[Scoring | None, str | None]:
        """The record to route by, if the project asks for that, or else a note on why not."""
        needs, catalog = self.requirements, self.catalog
        if needs.pinned or needs.spread:
            return None, None
        route_by, note = Project(catalog.config, catalog.home, journal, self.scope.cwd).route_by()
        if route_by == "order":
            return None, note
        table, repository = OutcomeTable(journal), self.repository(journal)
        pool = choose_pool(needs.task).pool
        part: Part = "reviewer" if needs.task.role == "review" else "author"
        models = {route.id: table.model_of(route) for route in self.routes if pool in route.pools}
        recent = table.latest(repository, part, set(models.values()), RECENT)
        author = self._author and table.model_of(*self._author)
        return Scoring(
            part=part, models=models, recent=recent, seed=self._seed, author=author
        ), None

    def renewed(self, route: Route, journal: JournalReader) -> RouteState:
        """Check a run's route again, since its evidence can expire or be replaced."""
        state = dataclasses.replace(route_state(route, self.catalog, journal), limit=None)
        if rejection := check_eligibility(state, self.requirements, now()):
            message = f"Its route can no longer take it: {rejection.message}"
            revoked = rejection.reason in ("DATA_CLASS_NOT_QUALIFIED", "DOMAIN_EVIDENCE_REQUIRED")
            reason = "ATTESTATION_REVOKED" if revoked else "EVIDENCE_EXPIRED"
            raise Refusal(reason, message, rejection.advice)
        return state

    def explanation(self, journal: JournalReader) -> dict[str, Any]:
        """Return what would be chosen now, and why."""
        selection = self.selection(journal)
        chosen = next(iter(selection.usable), None)
        refusal = None if chosen else selection.refusal()
        routing, scoring = selection.routing, self._scores and self._scores[0]
        return {
            "route": chosen and chosen.route.id,
            "provider": chosen and chosen.route.provider,
            "evidence_id": chosen and chosen.evidence and chosen.evidence.id,
            "routed_by": routing.routed_by,
            "pool": routing.pool,
            "pool_reason": routing.reason,
            "grounds": routing.grounds,
            "why": routing.why,
            # A run's own id is its seed, so this shows where most such runs go.
            "may_try_another": bool(scoring and scoring.recent and selection.usable[1:])
            and self.scope.writes,
            "data_class": self.requirements.task.data_class,
            "independent": independent(chosen.route.provider, self.requirements.authors)
            if chosen and self.requirements.authors
            else None,
            "standby": [state.route.id for state in selection.usable[1:]],
            "would_probe": [state.route.id for state in selection.worth_probing()],
            "reasons": selection.rejections,
            "reason": refusal and refusal.reason,
            "message": refusal and refusal.message,
            "hint": refusal and refusal.hint,
            "fix": refusal.fix if refusal else (),
        }


def on_route(run: Run, chosen: RouteState) -> Run:
    """Return the run with this route, and with the evidence and attestations that qualify it."""
    assert chosen.evidence
    ids = tuple(attestation.id for attestation in chosen.attestations)
    return replace(run, route=chosen.route, evidence_id=chosen.evidence.id, attestation_ids=ids)


def capacity(catalog: RouteCatalog, journal: JournalReader) -> list[dict[str, Any]]:
    """Return each pool's routes that could take read-only work with tools, without a probe."""
    states = [route_state(route, catalog, journal) for route in catalog.routes.values()]
    selections = {pool: select(Requirements(task=Task(pool=pool)), states, now()) for pool in POOLS}
    reviewers = [state.route.provider for state in selections["advanced"].usable]
    return [
        {
            "pool": pool,
            "usable": [state.route.id for state in selection.usable],
            "reasons": selection.rejections,
            "independent_review": bool(selection.usable)
            and any(independent(name, [selection.chosen().route.provider]) for name in reviewers),
        }
        for pool, selection in selections.items()
    ]


def route_state(route: Route, catalog: RouteCatalog, journal: JournalReader) -> RouteState:
    backend, configured = catalog.backends[route.backend], catalog.routes[route.id]
    overrides = {}
    if route.model and route.model != configured.model:
        overrides["model"] = route.model
    if route.effort and route.effort != configured.effort:
        overrides["effort"] = route.effort
    try:
        evidence, unreadable = journal.latest_evidence(route.fingerprint), False
    except JournalDamaged:
        evidence, unreadable = None, True
    return RouteState(
        route=route,
        evidence=evidence,
        unreadable=unreadable,
        attestations=journal.attestations(route.identity),
        permissions=backend.permissions,
        options=backend.options,
        own_tools=isinstance(backend, ApiSettings),
        overrides=overrides,
        limit=limit_in_force(quotas_of(route, journal), now()),
    )


def _at_same_effort(catalog: RouteCatalog, run: Run) -> RouteOverride:
    """Any route, at the run's effort if that was asked for and is not just its route's."""
    effort = run.route.effort
    return RouteOverride(effort=None if effort == catalog.route(run.route.id).effort else effort)


def _routes_for(catalog: RouteCatalog, pin: RouteOverride) -> list[Route]:
    catalog.require_routes()
    routes = [catalog.route(pin.route)] if pin.route else list(catalog.routes.values())
    for wanted in filter(None, (pin.backend, pin.role_backend)):
        # A backend's own name comes before the name of its kind.
        names = [name for name, kind in catalog.backends.items() if type_of(kind) == wanted]
        names = [wanted] if wanted in catalog.backends else names
        routes = [route for route in routes if route.backend in names]
        if not routes:
            whose = "The role needs" if wanted == pin.role_backend else "You asked for"
            hint = Hint.of(
                "`", Fix("backends"), "` says what is installed, and `routes` what uses it."
            )
            if names and not pin.route:
                hint = edit_config(
                    f'Add [routes.{names[0]}] with backend = "{names[0]}" to config.toml.'
                )
            message = f'{whose} the backend "{wanted}", and no such route uses it.'
            raise Refusal("UNKNOWN_ROUTE", message, hint)
    if pin.model:
        serving = [route for route in routes if route.model == pin.model]
        if not serving and not pin.route and not pin.backend:
            raise Refusal(
                "UNKNOWN_ROUTE",
                f'No route has the model "{pin.model}".',
                Hint.of(
                    "Say where to find it, with ", option("backend"), " or ", option("route"), "."
                ),
            )
        routes = serving or routes[:1]
    return [catalog.route(route.id, model=pin.model, effort=pin.effort) for route in routes]
