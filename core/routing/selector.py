"""Chooses a route for a task from evidence, or says what would mend each candidate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile

from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import EDIT_CONFIG, Hint, option
from routedeck.core.model.providers import independent
from routedeck.core.model.records import Routing
from routedeck.core.model.tasks import choose_pool
from routedeck.core.routing.eligibility import (
    Rejection,
    Requirements,
    RouteState,
    check_eligibility,
    lack_of_attestation,
    untried_probes,
)

_LAPSED = frozenset(
    {"MISSING_EXACT_QUALIFICATION", "INVALID_QUALIFICATION"}
    | {"EXPIRED_QUALIFICATION", "FUTURE_QUALIFICATION"}
)
# Outages pass, and asking again is quick, so one does not keep a route out for a day.
_OUTAGES = ("RATE_LIMITED", "ENDPOINT_UNREACHABLE", "BACKEND_ERROR")
_OUTAGE_MS = 5 * 60_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    demand: Requirements
    routing: Routing
    candidates: Sequence["_Judged"]
    """In order of preference."""
    at: int

    @property
    def usable(self) -> list[RouteState]:
        return [standing for standing, rejection in self.candidates if rejection is None]

    @property
    def rejections(self) -> list[Rejection]:
        return [rejection for _, rejection in self.candidates if rejection]

    def chosen(self) -> RouteState:
        if not self.usable:
            raise self.refusal()
        return self.usable[0]

    def worth_probing(self) -> list[RouteState]:
        """Routes that would be preferred to the choice if a probe passed, best first.

        Only when nothing else can take the work: a route that failed altogether, whose key may
        have been mended since, and one that would still lack an attestation.
        """
        hopeful: list[RouteState] = []
        last_resort: list[RouteState] = []
        for standing, rejection in self.candidates:
            if rejection is None:
                if self.demand.spread or self.demand.failover:
                    continue
                return hopeful
            unproven = self._is_unproven(standing, rejection.reason)
            if unproven and not lack_of_attestation(standing, self.demand.task):
                hopeful.append(standing)
            elif unproven or rejection.reason == "UNAVAILABLE_AT_PROBE":
                last_resort.append(standing)
        return hopeful if self.usable else hopeful + last_resort

    def refusal(self) -> Refusal:
        pool, rejections = self.routing.pool, self.rejections
        if not rejections:
            return Refusal(
                "NO_QUALIFIED_ROUTE_IN_POOL",
                f"The {pool} pool has no route.",
                Hint.of(
                    "Name a route with ",
                    option("route"),
                    f", or add one to `{pool}` under [pools] in ",
                    EDIT_CONFIG,
                    ".",
                ),
            )
        causes = " ".join(f"{one.route}: {one.message}" for one in rejections)
        details = {"reasons": rejections}
        if pool is None:
            return Refusal(rejections[0].reason, causes, rejections[0].advice, details)
        message = f"No route in the {pool} pool can take this. {causes}"
        return Refusal("NO_QUALIFIED_ROUTE_IN_POOL", message, rejections[0].advice, details)

    def _is_unproven(self, standing: RouteState, reason: str) -> bool:
        if reason == "UNAVAILABLE_AT_PROBE" and (failed := standing.evidence):
            ended = failed.issued_at + failed.duration_ms
            return failed.reason in _OUTAGES and self.at >= ended + _OUTAGE_MS
        if "PROBE_REQUIRED" in reason:
            return bool(untried_probes(standing, self.demand))
        return reason in _LAPSED


_Judged = tuple[RouteState, Rejection | None]


def select(demand: Requirements, standings: Sequence[RouteState], now: int) -> Selection:
    """With a pinned demand every standing is a candidate; otherwise those in the task's pool."""
    pool, reason, grounds = choose_pool(demand.task)
    if demand.pinned:
        routing = Routing(routed_by="CALLER_SUPPLIED")
        candidates = list(standings)
    else:
        routing = Routing(routed_by="SELECTOR", pool=pool, reason=reason, grounds=grounds)
        candidates = [standing for standing in standings if pool in standing.route.pools]
    candidates.sort(key=lambda standing: standing.route.pools.get(pool, math.inf))
    candidates.sort(key=lambda one: not independent(one.route.provider, demand.authors))
    judged = [(standing, check_eligibility(standing, demand, now)) for standing in candidates]
    if demand.spread:
        judged = _spread(judged, demand)
    usable = [standing.route.id for standing, rejection in judged if rejection is None]
    preferred = takewhile(bool, (rejection for _, rejection in judged))
    routing = replace(
        routing,
        passed_over={one.route: one.reason for one in preferred if one},
        standby=tuple(usable[1:]),
        spread=bool(demand.spread),
        failover=demand.failover,
    )
    return Selection(demand=demand, routing=routing, candidates=judged, at=now)


def _spread(judged: list[_Judged], demand: Requirements) -> list[_Judged]:
    """Rotates the usable routes, or only the independent ones if there are any."""
    usable = [at for at, (_, rejection) in enumerate(judged) if rejection is None]
    apart = [at for at in usable if independent(judged[at][0].route.provider, demand.authors)]
    places = apart or usable
    # The plugin's hash, so that one key picks the same route in both.
    key = reduce(lambda total, letter: (31 * total + ord(letter)) % 2**32, demand.spread or "", 0)
    moved = {at: judged[places[(index + key) % len(places)]] for index, at in enumerate(places)}
    return [moved.get(at, pair) for at, pair in enumerate(judged)]
