"""Puts a request, the catalog and the journal before the selector. Needs no engine."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from routedeck.core.clock import now
from routedeck.core.config.backends import ApiSettings, Option, type_of
from routedeck.core.config.catalog import Catalog
from routedeck.core.journal.reader import BULKY_FIELDS, Reader
from routedeck.core.problems import Refusal
from routedeck.core.records import Route, Run, Scope
from routedeck.core.requests import Delegate, Pin
from routedeck.core.rules.providers import independent, maker_of_model
from routedeck.core.rules.routing import Demand, Rejection, Selection, Standing, judge, select
from routedeck.core.rules.tasks import Capability, Task, strictest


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
        authors: Sequence[str | None] = (),
        require_independent: bool = False,
    ) -> None:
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
            authors=authors,
            require_independent=require_independent,
            pinned=bool(pin.route or pin.backend or pin.model or pin.role_backend),
        )
        self.routes = _routes_for(catalog, pin)

    @classmethod
    def of_request(cls, catalog: Catalog, request: Delegate) -> "Choice":
        implied: list[Capability] = [*request.task.capabilities]
        implied += ["image"] if request.images else []
        implied += ["structured-output"] if request.schema else []
        task = replace(request.task, capabilities=tuple(dict.fromkeys(implied)))
        scope, schema = request.scope, bool(request.schema)
        return cls(catalog, task, scope, request.pin, persona=request.persona, schema=schema)

    @classmethod
    def of_run(cls, catalog: Catalog, run: Run) -> "Choice":
        """For more work on the run's own route."""
        pin = Pin(route=run.route.id, model=run.route.model, effort=run.route.effort)
        return cls(catalog, run.task, run.scope, pin, persona=run.persona, schema=bool(run.schema))

    @classmethod
    def of_reviewer(
        cls,
        catalog: Catalog,
        journal: Reader,
        subject: Run,
        pin: Pin,
        *,
        require_independent: bool = False,
    ) -> "Choice":
        """A reviewer reads where the author worked, and is bound by the same data class."""
        return cls(
            catalog,
            Task(role="review", data_class=subject.task.data_class),
            Scope(cwd=subject.scope.cwd, tools=None if subject.scope.has_tools else frozenset()),
            pin,
            authors=authors_of(journal, subject),
            require_independent=require_independent,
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
    family = journal.value("SELECT tag FROM records WHERE kind = 'run' AND id = ?", [subject.id])
    runs = {run.id: run for run in journal.tagged(Run, family, skip=BULKY_FIELDS)}
    authors = {subject.id}
    while (origin := subject.forked_from or (subject.kind == "revise" and subject.subject)) in runs:
        subject = runs[str(origin)]
        authors.add(subject.id)
    for run in runs.values():
        if run.kind != "review" and (run.parent in authors or run.subject in authors):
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
