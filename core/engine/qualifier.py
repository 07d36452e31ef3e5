"""Records evidence, and probes what a piece of work needs before its route is chosen."""

import asyncio

from msgspec.structs import asdict

from routedeck.core.choosing import Choice
from routedeck.core.clock import now
from routedeck.core.config.catalog import Catalog
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.conversation import Conversations
from routedeck.core.engine.probes import Examination
from routedeck.core.journal.writer import Journal
from routedeck.core.records import Evidence, Route
from routedeck.core.requests import Qualify
from routedeck.core.rules.routing import Selection

_SIDE_BY_SIDE = 4


class Qualifier:
    def __init__(self, journal: Journal, conversations: Conversations) -> None:
        self.running: dict[str, asyncio.Task[Evidence]] = {}
        self._journal = journal
        self._conversations = conversations
        self._turns = asyncio.Semaphore(_SIDE_BY_SIDE)
        self._recorded: dict[str, Route] | None = None

    def record_routes(self, catalog: Catalog) -> None:
        """So that a monitor shows the engine's routes, whatever its own environment holds."""
        if catalog.routes == self._recorded:
            return
        stored = {route.id: route for route in self._journal.select(Route, "1")}
        with self._journal.transaction(durable=False):
            for name, route in catalog.routes.items():
                if name not in stored:
                    self._journal.add("route.added", route)
                elif route != stored[name]:
                    self._journal.change("route.changed", stored[name], **asdict(route))
            for name, route in stored.items():
                if name not in catalog.routes and not route.removed:
                    self._journal.change("route.removed", route, removed=True)
        self._recorded = catalog.routes

    async def qualify(self, request: Qualify, caller: Caller) -> list[Evidence]:
        catalog = caller.catalog()
        routes = [
            catalog.route(name, model=request.model, effort=request.effort)
            for name in request.routes
        ]
        return await asyncio.gather(*(self._probe(route, catalog, caller) for route in routes))

    async def choose(self, choice: Choice, caller: Caller, *, probe: bool) -> Selection:
        """A selection with a usable route, or the selector's refusal."""
        probed: set[str] = set()
        while True:
            selection = choice.selection(self._journal)
            routes = (standing.route for standing in selection.worth_probing())
            route = next((route for route in routes if route.fingerprint not in probed), None)
            if not probe or route is None:
                break
            probed.add(route.fingerprint)
            await self._probe(route, choice.catalog, caller)
        if not selection.usable:
            raise selection.refusal()
        return selection

    async def _probe(self, route: Route, catalog: Catalog, caller: Caller) -> Evidence:
        """Those who ask at the same time share one probe."""
        caller.notify(f"Probing {route.id}…")
        if route.fingerprint not in self.running:
            task = asyncio.create_task(self._examine(route, catalog, caller))
            self.running[route.fingerprint] = task
            self._record_running()
        return await asyncio.shield(self.running[route.fingerprint])

    async def _examine(self, route: Route, catalog: Catalog, caller: Caller) -> Evidence:
        examination = Examination(route, catalog, caller.env, self._conversations)
        try:
            async with self._turns:
                started = now()
                await examination.run()
            failure = examination.failure
            evidence = Evidence(
                id="",
                route=route.id,
                fingerprint=route.fingerprint,
                issued_at=started,
                expires_at=now() + round(catalog.limits.evidence_seconds * 1000),
                duration_ms=now() - started,
                probes=examination.results,
                reason=failure.reason if failure else None,
                why=caller.redact(failure.message) if failure else None,
                hint=caller.redact(failure.hint) if failure and failure.hint else None,
                usage=examination.usage,
            )
            return self._journal.add("route.probed", evidence.sealed())
        finally:
            del self.running[route.fingerprint]
            self._record_running()

    def _record_running(self) -> None:
        self._journal.keep("probing", [(fingerprint,) for fingerprint in self.running])
