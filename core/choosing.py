"""Puts a request, the catalog and the journal before the selector. Needs no engine."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from routedeck.core.clock import now
from routedeck.core.config.backends import ApiSettings, Option, type_of
from routedeck.core.config.catalog import Catalog
from routedeck.core.journal.reader import Reader
from routedeck.core.problems import Refusal
from routedeck.core.records import Pin, Route, Run, Scope
from routedeck.core.requests import Delegate
from routedeck.core.rules.providers import independent, maker_of_model
from routedeck.core.rules.routing import Demand, Rejection, Selection, Standing, judge, select
from routedeck.core.rules.tasks import POOLS, Capability, Task, strictest
from routedeck.core.usage import Budget


class Choice:
    """One piece of work in search of a route. `selection` looks at the evidence afresh."""

    def __init__(
        self,
        catalog: Catalog,
        task: Task,
        scope: Scope,
        pin: Pin,
        *,
        persona: str | None = None,
        schema: bool = False,
        budget: Budget | None = None,
        **demands: Any,
    ) -> None:
        """`demands` are further fields of the `Demand`."""
        budgets = catalog.config.budgets
        floor = catalog.data_class_floor(scope.cwd, with_subfolders=scope.has_tools)
        wanted: dict[Option, object] = {
            "a persona": persona,
            "a tool filter": scope.tools,
            "no tools": not scope.has_tools,
            "a token limit": scope.max_tokens,
            "key file access": scope.read_key_files,
            "a schema": schema,
            "images": "image" in task.capabilities or task.role == "vision",
        }
        self.catalog = catalog
        self.scope = scope
        self.demand = Demand(
            task=replace(task, data_class=strictest(task.data_class, floor)),
            tools=scope.has_tools,
            permission=scope.permission,
            options=[option for option, value in wanted.items() if value],
            budget=(budget or Budget()).or_else(budgets.run).or_else(budgets.day),
            pinned=bool(pin.route or pin.backend or pin.model or pin.role_backend),
            **demands,
        )
        self.routes = _routes_for(catalog, pin)

    @classmethod
    def of_request(cls, catalog: Catalog, request: Delegate, run_id: str = "") -> "Choice":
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
    def of_run(cls, catalog: Catalog, run: Run) -> "Choice":
        """For more work on the run's own route."""
        pin = Pin(route=run.route.id, model=run.route.model, effort=run.route.effort)
        schema = bool(run.schema)
        return cls(
            catalog, run.task, run.scope, pin, persona=run.persona, schema=schema, budget=run.budget
        )

    @classmethod
    def of_review(
        cls,
        catalog: Catalog,
        task: Task,
        scope: Scope,
        pin: Pin,
        authors: Sequence[str | None],
        **terms: Any,
    ) -> "Choice":
        """A reviewer reads where the author worked, and is bound by the same data class."""
        reading = Scope(cwd=scope.cwd, tools=None if scope.has_tools else frozenset())
        return cls(
            catalog,
            Task(role="review", data_class=task.data_class),
            reading,
            pin,
            authors=authors,
            **terms,
        )

    @classmethod
    def of_reviewer(
        cls, catalog: Catalog, journal: Reader, subject: Run, pin: Pin, **terms: Any
    ) -> "Choice":
        return cls.of_review(
            catalog, subject.task, subject.scope, pin, authors_of(journal, subject), **terms
        )

    def selection(self, journal: Reader) -> Selection:
        standings = [standing_of(route, self.catalog, journal) for route in self.routes]
        return select(self.demand, standings, now())

    def rejection_of(self, route: Route, journal: Reader) -> Rejection | None:
        return judge(standing_of(route, self.catalog, journal), self.demand, now())

    def explanation(self, journal: Reader) -> dict[str, Any]:
        """What would be chosen now, and why."""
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
            "data_class": self.demand.task.data_class,
            "independent": independent(chosen.route.provider, self.demand.authors)
            if chosen and self.demand.authors
            else None,
            "standby": [standing.route.id for standing in selection.usable[1:]],
            "would_probe": [standing.route.id for standing in selection.worth_probing()],
            "reasons": selection.rejections,
            "reason": refusal and refusal.reason,
            "message": refusal and refusal.message,
            "hint": refusal and refusal.hint,
        }


def grounds_of(chosen: Standing) -> dict[str, Any]:
    """The fields of a run that say where it goes and on what evidence."""
    assert chosen.evidence
    return {
        "route": chosen.route,
        "evidence_id": chosen.evidence.id,
        "attestation_ids": tuple(attestation.id for attestation in chosen.attestations),
    }


def capacity(catalog: Catalog, journal: Reader) -> list[dict[str, Any]]:
    """For each pool: what could take read-only work with tools now, without a probe."""
    standings = [standing_of(route, catalog, journal) for route in catalog.routes.values()]
    selections = {pool: select(Demand(task=Task(pool=pool)), standings, now()) for pool in POOLS}
    reviewers = [standing.route.provider for standing in selections["advanced"].usable]
    return [
        {
            "pool": pool,
            "usable": [standing.route.id for standing in selection.usable],
            "reasons": selection.rejections,
            "independent_review": bool(selection.usable)
            and any(independent(one, [selection.chosen().route.provider]) for one in reviewers),
        }
        for pool, selection in selections.items()
    ]


def standing_of(route: Route, catalog: Catalog, journal: Reader) -> Standing:
    backend, configured = catalog.backends[route.backend], catalog.routes[route.id]
    overrides = {}
    if route.model and route.model != configured.model:
        overrides["--model"] = route.model
    if route.effort and route.effort != configured.effort:
        overrides["--effort"] = route.effort
    return Standing(
        route=route,
        evidence=journal.latest_evidence(route.fingerprint),
        attestations=journal.attestations(route.identity),
        permissions=backend.permissions,
        options=backend.options,
        own_tools=isinstance(backend, ApiSettings),
        overrides=overrides,
    )


def authors_of(journal: Reader, subject: Run) -> list[str | None]:
    """The providers of everything in the subject's tree that did the work rather than judge it.

    Revisions change the same files, and a child's answer becomes part of its parent's, so a
    reviewer must differ from them all.
    """
    runs = {run.id: run for run in (*journal.family_of(subject.id), subject)}
    authors = {subject.id}
    while (origin := subject.forked_from or subject.continues) in runs:
        subject = runs[str(origin)]
        authors.add(subject.id)
    for run in runs.values():
        if run.kind != "review" and (run.parent in authors or run.continues in authors):
            authors.add(run.id)
    return [name for author in sorted(authors) for name in providers_of(runs[author])]


def providers_of(run: Run) -> list[str | None]:
    """The configured one, and the served model's maker where its name gives another away."""
    served = maker_of_model(run.served_model)
    return [run.route.provider, *([served] if served else [])]


def _routes_for(catalog: Catalog, pin: Pin) -> list[Route]:
    catalog.require_routes()
    routes = [catalog.route(pin.route)] if pin.route else list(catalog.routes.values())
    for wanted in filter(None, (pin.backend, pin.role_backend)):
        # A backend's own name comes before the name of its kind.
        names = [name for name, one in catalog.backends.items() if type_of(one) == wanted]
        names = [wanted] if wanted in catalog.backends else names
        routes = [route for route in routes if route.backend in names]
        if not routes:
            whose = "The role needs" if wanted == pin.role_backend else "You asked for"
            raise Refusal(
                "UNKNOWN_ROUTE",
                f'{whose} the backend "{wanted}", and no such route uses it.',
                "`routedeck backends` says what is installed, and `routes` what uses it.",
            )
    if pin.model:
        serving = [route for route in routes if route.model == pin.model]
        if not serving and not pin.route and not pin.backend:
            raise Refusal(
                "UNKNOWN_ROUTE",
                f'No route has the model "{pin.model}".',
                "Say where to find it, with --backend or --route.",
            )
        routes = serving or routes[:1]
    return [catalog.route(route.id, model=pin.model, effort=pin.effort) for route in routes]
