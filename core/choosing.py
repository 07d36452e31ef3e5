"""Puts a request, the catalog and the journal before the selector. Needs no engine."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from routedeck.core.clock import now
from routedeck.core.config.backends import Option
from routedeck.core.config.catalog import Catalog
from routedeck.core.journal.reader import BULKY_FIELDS, Reader
from routedeck.core.problems import Refusal
from routedeck.core.records import Route, Run, Scope
from routedeck.core.requests import Pin
from routedeck.core.rules.providers import independent
from routedeck.core.rules.routing import Demand, Selection, Standing, select
from routedeck.core.rules.tasks import Task, strictest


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
            pinned=bool(pin.route or pin.backend or pin.model),
        )
        self.routes = _routes_for(catalog, pin)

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
        overrides=overrides,
    )


def authors_of(journal: Reader, subject: Run) -> list[str | None]:
    """The providers of everything in the subject's tree that did the work rather than judge it.

    Revisions change the same files, and a child's answer becomes part of its parent's, so a
    reviewer must differ from them all.
    """
    family = journal.value("SELECT tag FROM records WHERE kind = 'run' AND id = ?", [subject.id])
    runs = {run.id: run for run in journal.tagged(Run, family, skip=BULKY_FIELDS)}
    while subject.kind == "revise" and subject.subject in runs:
        subject = runs[subject.subject]
    authors = {subject.id}
    for run in runs.values():
        if run.kind != "review" and (run.parent in authors or run.subject in authors):
            authors.add(run.id)
    return [runs[author].route.provider for author in sorted(authors)]


def _routes_for(catalog: Catalog, pin: Pin) -> list[Route]:
    catalog.require_routes()
    routes = [catalog.route(pin.route)] if pin.route else list(catalog.routes.values())
    if pin.backend:
        routes = [route for route in routes if route.backend == pin.backend]
        if not routes:
            raise Refusal(
                "UNKNOWN_ROUTE",
                f'No such route uses a backend named "{pin.backend}".',
                "`routedeck routes` lists each route's backend.",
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
