"""Records evidence, and probes what a piece of work needs before its route is chosen."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import asdict

from routedeck.core.choosing import Choice, standing_of
from routedeck.core.clock import now
from routedeck.core.config.catalog import Catalog
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.conversation import Conversations
from routedeck.core.engine.examination import Examination
from routedeck.core.engine.probes import PROBES
from routedeck.core.journal.writer import Journal
from routedeck.core.records import Evidence, Route
from routedeck.core.requests import Qualify
from routedeck.core.rules.routing import Selection, further_probes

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
        return await asyncio.gather(
            *(self._probe(route, catalog, caller, request.probes) for route in routes)
        )

    async def choose(self, choice: Choice, caller: Caller, *, probe: bool) -> Selection:
        """A selection with a usable route, or the selector's refusal."""
        probed: set[str] = set()
        while True:
            selection = choice.selection(self._journal)
            fresh = (
                one for one in selection.worth_probing() if one.route.fingerprint not in probed
            )
            if not probe or (standing := next(fresh, None)) is None:
                selection.chosen()
                return selection
            probed.add(standing.route.fingerprint)
            wanted = [
                name for name in further_probes(standing, choice.demand) if name != "readonly"
            ]
            await self._probe(standing.route, choice.catalog, caller, wanted)

    async def _probe(
        self, route: Route, catalog: Catalog, caller: Caller, asked: Sequence[str]
    ) -> Evidence:
        """Those who ask at the same time share one probe, if it covers what they ask."""
        first = self._journal.latest_evidence(route.fingerprint) is None
        forewarning = catalog.forewarning(route) if first else None
        caller.notify(f"Probing {route.id}… {forewarning or ''}".rstrip())
        while running := self.running.get(route.fingerprint):
            evidence = await asyncio.shield(running)
            if not evidence.available or set(asked) <= set(evidence.probes):
                return evidence
        running = asyncio.create_task(self._examine(route, catalog, caller, asked))
        self.running[route.fingerprint] = running
        self._journal.mark("probing", route.fingerprint, present=True)
        return await asyncio.shield(running)

    async def _examine(
        self, route: Route, catalog: Catalog, caller: Caller, asked: Sequence[str]
    ) -> Evidence:
        examination = Examination(route, catalog, caller.env, self._conversations)
        standing = standing_of(route, catalog, self._journal)
        earlier = standing.evidence.probes if standing.evidence else {}
        further = {*asked, *earlier, *["readonly"] * (not standing.own_tools)} - {"tools", "text"}
        if "readonly" not in standing.permissions:
            further.discard("readonly")
        elif earlier.get("readonly") is False and "readonly" not in asked:
            # One write is proof, and a later pass would show only that the model did not try.
            further.remove("readonly")
            examination.results["readonly"] = False
        try:
            async with self._turns:
                started = now()
                await examination.run([name for name in PROBES if name in further])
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
            self._journal.mark("probing", route.fingerprint, present=False)
