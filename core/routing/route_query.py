"""Gathers the selector's inputs from a request, the catalog and the journal. Needs no engine."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, edit_config, option
from routedeck.core.base.structs import replace
from routedeck.core.config.backend_settings import ApiSettings, type_of
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.journal.reader import BULKY_FIELDS, JournalDamaged, JournalReader
from routedeck.core.model.options import required_options
from routedeck.core.model.providers import independent
from routedeck.core.model.records import Route, RouteOverride, Run, Scope
from routedeck.core.model.requests import Delegate
from routedeck.core.model.tasks import POOLS, Capability, Task, strictest
from routedeck.core.model.usage import Budget
from routedeck.core.routing.eligibility import Requirements, RouteState, check_eligibility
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
    ) -> None:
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
            tools=scope.has_tools,
            permission=scope.permission,
            options=options,
            budget=(budget or Budget()).or_else(budgets.run).or_else(budgets.day),
            pinned=bool(pin.route or pin.backend or pin.model or pin.role_backend),
            authors=authors,
            require_independent=require_independent,
            spread=spread,
            failover=failover,
        )
        self.routes = _routes_for(catalog, pin)
        self._pin = pin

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
        )

    @classmethod
    def of_run(cls, catalog: RouteCatalog, run: Run) -> "RouteQuery":
        """Return the query for another turn on the run's own route."""
        pin = RouteOverride(route=run.route.id, model=run.route.model, effort=run.route.effort)
        schema = bool(run.schema)
        choice = cls(
            catalog, run.task, run.scope, pin, persona=run.persona, schema=schema, budget=run.budget
        )
        if choice.routes[0].identity != run.route.identity:
            message = f"Route {run.route.id} now leads elsewhere than when {run.id} began."
            raise Refusal("ROUTE_CHANGED", message, "Delegate anew, or restore the route.")
        return choice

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
    ) -> "RouteQuery":
        """Return the query for a reviewer: read-only, with the author's folder and data class."""
        reading = Scope(cwd=scope.cwd, tools=None if scope.has_tools else frozenset())
        return cls(
            catalog,
            Task(role="review", data_class=task.data_class),
            reading,
            pin,
            authors=authors,
            require_independent=require_independent,
            budget=budget,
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
    ) -> "RouteQuery":
        return cls.of_review(
            catalog,
            subject.task,
            subject.scope,
            pin,
            authors_of(journal, subject),
            require_independent=require_independent,
            budget=budget,
        )

    def add_budget(self, budget: Budget) -> None:
        """Require that a route can also enforce a review's or an ancestor's budget."""
        self.requirements = dataclasses.replace(
            self.requirements, budget=self.requirements.budget.or_else(budget)
        )

    def reread(self, catalog: RouteCatalog, run: Run) -> Route:
        """Reload the config for a turn that was queued, and return the run's route as it is now."""
        own = RouteQuery.of_run(catalog, run)
        self.catalog, self.routes = catalog, _routes_for(catalog, self._pin)
        self.requirements = dataclasses.replace(self.requirements, task=own.requirements.task)
        return own.routes[0]

    def standby_for(self, run: Run, journal: JournalReader) -> RouteState | None:
        """Return the next route that the run has not tried, and that can take it now."""
        chosen = run.routing.routed_by == "SELECTOR"
        routes = self.catalog.routes if chosen else {route.id: route for route in self.routes}
        tried = {run.route.id, *(failover.route for failover in run.failovers)}
        for name in run.routing.standby:
            if name in routes and name not in tried:
                state = route_state(routes[name], self.catalog, journal)
                if not check_eligibility(state, self.requirements, now()):
                    return state
        return None

    def selection(self, journal: JournalReader) -> Selection:
        states = [route_state(route, self.catalog, journal) for route in self.routes]
        return select(self.requirements, states, now())

    def renewed(self, route: Route, journal: JournalReader) -> RouteState:
        """Check a run's route again, since its evidence can expire or be replaced."""
        state = route_state(route, self.catalog, journal)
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
        routing = selection.routing
        return {
            "route": chosen and chosen.route.id,
            "provider": chosen and chosen.route.provider,
            "evidence_id": chosen and chosen.evidence and chosen.evidence.id,
            "routed_by": routing.routed_by,
            "pool": routing.pool,
            "pool_reason": routing.reason,
            "grounds": routing.grounds,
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
    )


def authors_of(journal: JournalReader, subject: Run) -> list[str | None]:
    """Return the providers of every run in the subject's tree that is not a reviewer.

    Revisions change the same files, and a child's answer becomes part of its parent's, so a
    reviewer must differ from them all.
    """
    authors: dict[str, Run] = {}
    built_on: defaultdict[str | None, list[Run]] = defaultdict(list)
    known: set[str] = set()
    found = [subject]
    for run in found:
        if run.id in authors:
            continue
        authors[run.id] = run
        # A child may fork a run of another tree.
        for relative in [] if run.id in known else journal.family_of(run.id):
            known.add(relative.id)
            built_on[relative.parent].append(relative)
            built_on[relative.continues].append(relative)
        found += (other for other in built_on[run.id] if other.kind != "review")
        built_from = run.forked_from or run.continues or run.fixes
        if origin := journal.get(Run, built_from or "", skip=BULKY_FIELDS):
            found.append(origin)
    return [name for author in authors.values() for name in author.providers]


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
