"""Records evidence, and probes what a piece of work needs before its route is chosen."""

import asyncio
import dataclasses
import math
from collections.abc import Sequence
from functools import partial

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint
from routedeck.core.base.structs import replace
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.errors import SHORTAGES
from routedeck.core.engine.limits.budgets import BudgetGuard
from routedeck.core.engine.limits.quotas import Quotas
from routedeck.core.engine.probing.probe_run import ProbeGate, ProbeRun
from routedeck.core.engine.probing.probes import PROBES
from routedeck.core.engine.sessions.managed_session import SessionFactory
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.routes import Evidence, Route
from routedeck.core.model.requests import Qualify
from routedeck.core.model.tasks import Task
from routedeck.core.model.usage import Usage
from routedeck.core.routing.eligibility import (
    Requirements,
    RouteState,
    check_eligibility,
    further_probes,
)
from routedeck.core.routing.route_query import RouteQuery, route_state
from routedeck.core.routing.selector import Selection, delay_of

_MAX_PARALLEL_PROBES = 4
_INCONCLUSIVE = ("RATE_LIMITED", "BACKEND_ERROR", "PROBE_TIMEOUT", *SHORTAGES)


class Inconclusive(Problem):
    """An outage kept a probe from showing anything, so the route's current evidence stands."""


class Prober:
    def __init__(self, journal: JournalWriter, sessions: SessionFactory) -> None:
        self.running: dict[str, asyncio.Task[Evidence]] = {}
        self._told: dict[str, list[object]] = {}
        self.quotas = Quotas(journal)
        self._journal = journal
        self._sessions = sessions
        self._turns = asyncio.Semaphore(_MAX_PARALLEL_PROBES)
        self._recorded: dict[str, Route] | None = None

    def record_routes(self, catalog: RouteCatalog) -> None:
        """Records the routes, so that a monitor shows the engine's, whatever its environment."""
        if catalog.routes == self._recorded:
            return
        stored = {route.id: route for route in self._journal.all(Route)}
        with self._journal.transaction(durable=False):
            for name, route in catalog.routes.items():
                if name not in stored:
                    self._journal.add("route.added", route)
                elif route != stored[name]:
                    self._journal.change("route.changed", stored[name], route)
            for name, route in stored.items():
                if name not in catalog.routes and not route.removed:
                    self._journal.change("route.removed", route, replace(route, removed=True))
        self._recorded = catalog.routes

    async def qualify(self, request: Qualify, caller: Caller) -> list[Evidence]:
        catalog = caller.catalog()
        routes = [
            catalog.route(name, model=request.model, effort=request.effort)
            for name in request.routes
        ]
        probes = [
            asyncio.ensure_future(
                self._probe(route, catalog, caller, request.probes, despite=caller.is_operator)
            )
            for route in routes
        ]
        await asyncio.gather(*probes, return_exceptions=True)
        return [probe.result() for probe in probes]

    async def choose(
        self, choice: RouteQuery, caller: Caller, *, probe: bool, free_only: bool = False
    ) -> Selection:
        """Probes until a route is usable, and returns the selection, or raises the refusal.

        With `free_only`, it does not wait to probe a paused route.
        """
        choice.may_probe = probe
        choice.add_budget(BudgetGuard(self._journal).budgets_above(caller.run))
        probed: set[str] = set()
        while True:
            selection = choice.selection(self._journal)
            due = [
                candidate
                for candidate in selection.worth_probing()
                if candidate.route.fingerprint not in probed and not (free_only and candidate.limit)
            ]
            # A review waits for the route that it prefers. Other work tries the rest first.
            if not (patient := bool(choice.requirements.authors)):
                free = [candidate for candidate in due if not delay_of(candidate)]
                due = free if free or selection.usable else due
                patient = not (
                    free_only or selection.usable or (free and selection.worth_probing()[1:])
                )
            if not (probe and due):
                selection.chosen()
                return selection
            state = due[0]
            wanted = [
                name for name in further_probes(state, choice.requirements) if name != "readonly"
            ]
            try:
                await self._probe(state.route, choice.catalog, caller, wanted, patient=patient)
            except Inconclusive as outage:
                caller.notify(outage.message)
            limit = self.quotas.limit_on(state.route)
            if not (limit and limit.short):  # Otherwise it may be worth waiting for after all.
                probed.add(state.route.fingerprint)

    async def _probe(
        self,
        route: Route,
        catalog: RouteCatalog,
        caller: Caller,
        asked: Sequence[str],
        *,
        despite: bool = False,
        patient: bool = True,
    ) -> Evidence:
        """Probes a route. Concurrent callers share one probe, if it covers what they ask.

        `despite` a used-up quota it finds out whether the operator has bought more.
        """
        first = route_state(route, catalog, self._journal).evidence is None
        settings_warning = catalog.settings_warning(route) if first else None
        # The tasks of a batch wait for one probe, and have one listener.
        if caller.notify not in (told := self._told.setdefault(route.fingerprint, [])):
            told.append(caller.notify)
            caller.notify(f"Probing {route.id}… {settings_warning or ''}".rstrip())
        while running := self.running.get(route.fingerprint):
            evidence = await asyncio.shield(running)
            if not evidence.available or set(asked) <= set(evidence.probes):
                return evidence
        self._journal.set_runtime_flag("probing", route.fingerprint, present=True)
        gate = ProbeGate(
            self.quotas, route, catalog.limits, caller.notify, despite=despite, patient=patient
        )
        running = asyncio.create_task(self._record(route, gate, catalog, caller, asked))
        self.running[route.fingerprint] = running
        return await asyncio.shield(running)

    async def _record(
        self,
        route: Route,
        gate: ProbeGate,
        catalog: RouteCatalog,
        caller: Caller,
        asked: Sequence[str],
    ) -> Evidence:
        try:
            state = route_state(route, catalog, self._journal)
            async with self._turns:
                evidence = await self._examine(state, gate, catalog, caller, asked)
            if _is_inconclusive(evidence, state):
                message = (
                    f"The probe of {route.id} was inconclusive, so its last result still counts."
                )
                raise Inconclusive(
                    str(evidence.reason),
                    f"{message} {evidence.why}",
                    Hint(evidence.hint, evidence.fix),
                )
            return self._journal.add("route.probed", evidence)
        finally:
            del self.running[route.fingerprint]
            self._told.pop(route.fingerprint, None)
            unmark = partial(
                self._journal.set_runtime_flag, "probing", route.fingerprint, present=False
            )
            self._journal.pending_writes.record(unmark)

    async def _examine(
        self,
        state: RouteState,
        gate: ProbeGate,
        catalog: RouteCatalog,
        caller: Caller,
        asked: Sequence[str],
    ) -> Evidence:
        route = state.route
        probe_run = ProbeRun(gate, catalog, caller.env, self._sessions)
        earlier = state.evidence.probes if state.evidence else {}
        further = {*asked, *earlier, *([] if state.own_tools else ["readonly"])} - {"tools", "text"}
        if "readonly" not in state.permissions:
            further.discard("readonly")
        elif earlier.get("readonly") is False:
            # One write is proof, and an unasked pass would show only that the model did not try.
            probe_run.results["readonly"] = False
            further -= {"readonly"} - set(asked)
        started = now()
        await probe_run.run([name for name in PROBES if name in further])
        failure = probe_run.failure
        return Evidence(
            id="",
            route=route.id,
            fingerprint=route.fingerprint,
            issued_at=started,
            expires_at=now() + math.ceil(catalog.limits.evidence_seconds * 1000),
            duration_ms=now() - started,
            probes=probe_run.results,
            reason=failure.reason if failure else None,
            why=failure.message if failure else None,
            hint=failure.hint if failure else None,
            fix=failure.fix if failure else (),
            # As it will be read back: a cost of 0 would become 0.0, and break the seal.
            usage=msgspec.convert(msgspec.to_builtins(probe_run.usage), Usage | None),
        )


def _is_inconclusive(evidence: Evidence, state: RouteState) -> bool:
    """Whether only an outage failed the probe of a route whose evidence is still valid."""
    if evidence.reason not in _INCONCLUSIVE or evidence.probes.get("tools"):
        return False
    plain = Requirements(task=Task(), tools=evidence.available, permission="full")
    return check_eligibility(dataclasses.replace(state, limit=None), plain, now()) is None
