"""Chooses a route for a task from evidence, or says what would fix each candidate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile

from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import EDIT_CONFIG, Hint, option
from routedeck.core.model.providers import independent
from routedeck.core.model.records.runs import Routing
from routedeck.core.model.tasks import choose_pool
from routedeck.core.routing.eligibility import (
    Rejection,
    Requirements,
    RouteState,
    check_eligibility,
    lack_of_attestation,
    limited,
    untried_probes,
)
from routedeck.core.routing.ranking import Ranking, Scoring

_NO_VALID_EVIDENCE = frozenset(
    {"MISSING_EXACT_QUALIFICATION", "INVALID_QUALIFICATION"}
    | {"EXPIRED_QUALIFICATION", "FUTURE_QUALIFICATION"}
)
# Outages pass, and asking again is quick, so one does not keep a route out for a day.
_OUTAGES = ("ENDPOINT_UNREACHABLE", "BACKEND_ERROR")
_OUTAGE_MS = 5 * 60_000


@dataclass(frozen=True, kw_only=True)
class Selection:
    requirements: Requirements
    routing: Routing
    candidates: Sequence["_Candidate"]
    """In order of preference."""
    at: int

    @property
    def usable(self) -> list[RouteState]:
        return [state for state, rejection in self.candidates if rejection is None]

    @property
    def rejections(self) -> list[Rejection]:
        return [rejection for _, rejection in self.candidates if rejection]

    def chosen(self) -> RouteState:
        if not self.usable:
            raise self.refusal()
        return self.usable[0]

    def worth_probing(self) -> list[RouteState]:
        """Return the routes that would beat the choice if a probe passed, best first.

        If no route is usable, also return those whose probe failed (the key may have been fixed
        since) and those that would still lack an attestation.
        """
        promising: list[RouteState] = []
        last_resort: list[RouteState] = []
        for state, rejection in self.candidates:
            if rejection is None:
                if self.requirements.spread or self.requirements.failover or delay_of(state):
                    continue
                return promising
            unproven = self._is_unproven(state, rejection.reason)
            if unproven and not lack_of_attestation(state, self.requirements.task):
                promising.append(state)
            elif unproven or rejection.reason == "UNAVAILABLE_AT_PROBE":
                last_resort.append(state)
        return promising if self.usable else promising + last_resort

    def has_failed(self, state: RouteState) -> bool:
        """Whether its probe failed, and is not due again."""
        code = "UNAVAILABLE_AT_PROBE"
        failed = any(one.route == state.route.id and one.reason == code for one in self.rejections)
        return failed and not self._is_unproven(state, code)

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
        causes = " ".join(f"{found.route}: {found.message}" for found in rejections)
        details = {"reasons": rejections}
        if pool is None:
            return Refusal(rejections[0].reason, causes, rejections[0].advice, details)
        message = f"No route in the {pool} pool can take this. {causes}"
        return Refusal("NO_QUALIFIED_ROUTE_IN_POOL", message, rejections[0].advice, details)

    def _is_unproven(self, state: RouteState, reason: str) -> bool:
        if reason == "UNAVAILABLE_AT_PROBE" and (failed := state.evidence):
            ended = failed.issued_at + failed.duration_ms
            is_over = failed.reason in _OUTAGES and self.at >= ended + _OUTAGE_MS
            return is_over or failed.reason == "RATE_LIMITED"  # The limit itself keeps the time.
        if "PROBE_REQUIRED" in reason:
            return bool(untried_probes(state, self.requirements))
        return reason in _NO_VALID_EVIDENCE


_Candidate = tuple[RouteState, Rejection | None]


def select(
    needs: Requirements, states: Sequence[RouteState], now: int, scoring: Scoring | None = None
) -> Selection:
    """Rank the routes of the task's pool, or all given routes if the caller pinned them.

    Scores come before the pool's order, and independence comes before both.
    """
    pool, reason, grounds = choose_pool(needs.task)
    if needs.pinned:
        routing = Routing(routed_by="CALLER_SUPPLIED")
        candidates = list(states)
    else:
        routing = Routing(routed_by="SELECTOR", pool=pool, reason=reason, grounds=grounds)
        candidates = [state for state in states if pool in state.route.pools]
    candidates.sort(key=lambda state: state.route.pools.get(pool, math.inf))
    if ranking := scoring and Ranking(scoring):
        candidates.sort(key=lambda state: -ranking.drawn(state.route.id))
    candidates.sort(key=lambda state: not independent(state.route.provider, needs.authors))
    checked = [(state, check_eligibility(state, needs, now)) for state in candidates]
    checked = _without_delayed(checked, needs)
    if needs.spread:
        checked = _spread(checked, needs)
    usable = [state.route.id for state, rejection in checked if rejection is None]
    preferred = takewhile(bool, (rejection for _, rejection in checked))
    routing = replace(
        routing,
        passed_over={found.route: found.reason for found in preferred if found},
        standby=tuple(usable[1:]),
        spread=bool(needs.spread),
        failover=needs.failover,
    )
    if ranking and usable:
        rivals = [checked[at][0].route.id for at in _rivals(checked, needs)]
        routing = replace(routing, why=ranking.reason(rivals))
    return Selection(requirements=needs, routing=routing, candidates=checked, at=now)


def _rivals(checked: list[_Candidate], needs: Requirements) -> list[int]:
    """The places of the usable routes, or only of the independent ones if there are any."""
    usable = [at for at, (_, rejection) in enumerate(checked) if rejection is None]
    apart = [at for at in usable if independent(checked[at][0].route.provider, needs.authors)]
    return apart or usable


def _spread(checked: list[_Candidate], needs: Requirements) -> list[_Candidate]:
    """Rotate the routes that could take the task."""
    places = _rivals(checked, needs)
    # The plugin's hash, so that one key picks the same route in both.
    key = reduce(lambda total, letter: (31 * total + ord(letter)) % 2**32, needs.spread or "", 0)
    moved = {at: checked[places[(index + key) % len(places)]] for index, at in enumerate(places)}
    return [moved.get(at, pair) for at, pair in enumerate(checked)]


def delay_of(state: RouteState) -> int:
    """When the route's limit ends. 0 if it has none that is worth avoiding."""
    return state.limit.until if state.limit and not state.limit.is_brief else 0


def _without_delayed(checked: list[_Candidate], needs: Requirements) -> list[_Candidate]:
    """Pass over a limited route for one that is free sooner, unless that is less independent."""

    def cost(state: RouteState) -> tuple[bool, int]:
        return not independent(state.route.provider, needs.authors), delay_of(state)

    best = min((cost(state) for state, rejection in checked if not rejection), default=None)

    def passed_over(state: RouteState) -> Rejection | None:
        if not delay_of(state) or cost(state) == best:
            return None
        reason, message, hint = limited(state)
        return Rejection(state.route.id, reason, message, *Hint.of(hint))

    return [(state, rejection or passed_over(state)) for state, rejection in checked]
