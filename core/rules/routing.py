"""Chooses a route for a task from evidence, or says what would mend each candidate."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from msgspec import Struct
from msgspec.structs import replace

from routedeck.core.problems import Refusal
from routedeck.core.records import Attestation, Evidence, Route, Routing
from routedeck.core.rules.permissions import Permission
from routedeck.core.rules.providers import independent
from routedeck.core.rules.tasks import (
    FURTHER_PROBES,
    UNATTESTED_CLASSES,
    DataClass,
    Task,
    choose_pool,
)
from routedeck.core.usage import Budget

_LAPSED = ("MISSING_EXACT_QUALIFICATION", "EXPIRED_QUALIFICATION", "FUTURE_QUALIFICATION")
_WHO_AND_WHY = "--by NAME --basis TEXT"


@dataclass(frozen=True, kw_only=True)
class Standing:
    """A route, with all that is known for and against it."""

    route: Route
    evidence: Evidence | None = None
    attestations: Sequence[Attestation] = ()
    permissions: Sequence[Permission] = ()
    options: Sequence[str] = ()
    own_tools: bool = True
    """Whether its tools are routedeck's, whose permissions need no probe."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The command line options that make this route out of the configured one."""

    @property
    def data_classes(self) -> tuple[DataClass, ...]:
        attested = (name for one in self.attestations for name in one.data_classes)
        return tuple(dict.fromkeys((*UNATTESTED_CLASSES, *attested)))

    @property
    def domain(self) -> bool:
        return any(attestation.domain for attestation in self.attestations)

    def command(self, verb: str, *options: str) -> str:
        given = (word for pair in self.overrides.items() if pair[0] in options for word in pair)
        return shlex.join(["routedeck", verb, self.route.id, *given])


@dataclass(frozen=True, kw_only=True)
class Demand:
    task: Task
    tools: bool = True
    permission: Permission = "readonly"
    options: Sequence[str] = ()
    authors: Sequence[str | None] = ()
    """For a review, the providers of the work."""
    require_independent: bool = False
    pinned: bool = False
    budget: Budget = field(default_factory=Budget)
    spread: str | None = None
    """A key that shares work out among the pool's routes, in place of their priority."""
    failover: bool = False


class Rejection(Struct, frozen=True):
    route: str
    reason: str
    message: str
    hint: str


@dataclass(frozen=True, kw_only=True)
class Selection:
    demand: Demand
    routing: Routing
    candidates: Sequence["_Judged"]
    """In order of preference."""

    @property
    def usable(self) -> list[Standing]:
        return [standing for standing, rejection in self.candidates if rejection is None]

    @property
    def rejections(self) -> list[Rejection]:
        return [rejection for _, rejection in self.candidates if rejection]

    def chosen(self) -> Standing:
        if not self.usable:
            raise self.refusal()
        return self.usable[0]

    def worth_probing(self) -> list[Standing]:
        """Routes that would be preferred to the choice if a probe passed, best first.

        A route that failed altogether gets another try only when nothing else can take the work:
        its key or its server may have been mended since.
        """
        lapsed: list[Standing] = []
        failed: list[Standing] = []
        for standing, rejection in self.candidates:
            if rejection is None:
                if self.demand.spread or self.demand.failover:
                    continue
                return lapsed
            untried = standing.evidence and set(further_probes(standing, self.demand)) - set(
                standing.evidence.probes
            )
            if rejection.reason in _LAPSED or (untried and "PROBE_REQUIRED" in rejection.reason):
                lapsed.append(standing)
            elif rejection.reason == "UNAVAILABLE_AT_PROBE":
                failed.append(standing)
        return lapsed if self.usable else lapsed + failed

    def refusal(self) -> Refusal:
        pool, rejections = self.routing.pool, self.rejections
        if not rejections:
            return Refusal(
                "NO_QUALIFIED_ROUTE_IN_POOL",
                f"The {pool} pool has no route.",
                f"Add one to `{pool}` under [pools] in config.toml (`routedeck init` writes it).",
            )
        causes = " ".join(f"{one.route}: {one.message}" for one in rejections)
        details = {"reasons": rejections}
        if pool is None:
            return Refusal(rejections[0].reason, causes, rejections[0].hint, details)
        message = f"No route in the {pool} pool can take this. {causes}"
        return Refusal("NO_QUALIFIED_ROUTE_IN_POOL", message, rejections[0].hint, details)


_Judged = tuple[Standing, Rejection | None]


def select(demand: Demand, standings: Sequence[Standing], now: int) -> Selection:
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
    judged = [(standing, judge(standing, demand, now)) for standing in candidates]
    if demand.spread:
        judged = _spread(judged, demand)
    usable = [standing.route.id for standing, rejection in judged if rejection is None]
    routing = replace(
        routing, standby=tuple(usable[1:]), spread=bool(demand.spread), failover=demand.failover
    )
    return Selection(demand=demand, routing=routing, candidates=judged)


def _spread(judged: list[_Judged], demand: Demand) -> list[_Judged]:
    """Rotates the usable routes, or only the independent ones if there are any."""
    usable = [at for at, (_, rejection) in enumerate(judged) if rejection is None]
    apart = [at for at in usable if independent(judged[at][0].route.provider, demand.authors)]
    places = apart or usable
    key = reduce(lambda total, letter: (31 * total + ord(letter)) % 2**32, demand.spread or "", 0)
    moved = {at: judged[places[(index + key) % len(places)]] for index, at in enumerate(places)}
    return [moved.get(at, pair) for at, pair in enumerate(judged)]


def further_probes(standing: Standing, demand: Demand) -> list[str]:
    """What this work needs shown of the route, besides tools or text."""
    wanted = {*demand.task.capabilities, *["image"] * (demand.task.role == "vision")}
    if demand.permission == "readonly" and demand.tools and not standing.own_tools:
        wanted.add("readonly")
    return [name for name in FURTHER_PROBES if name in wanted]


def judge(standing: Standing, demand: Demand, now: int) -> Rejection | None:
    """The first reason why this route cannot take this work."""
    found = (
        _inability(standing, demand)
        or _lack_of_evidence(standing, demand, now)
        or _lack_of_capability(standing, demand)
        or _lack_of_metering(standing, demand.budget)
        or _lack_of_attestation(standing, demand.task)
    )
    return Rejection(standing.route.id, *found) if found else None


_Cause = tuple[str, str, str]


def _inability(standing: Standing, demand: Demand) -> _Cause | None:
    backend = standing.route.backend
    if demand.permission not in standing.permissions:
        return (
            "PERMISSION_NOT_SUPPORTED",
            f"backend {backend} cannot guarantee {demand.permission}.",
            f"Use another route, or --permission {' or '.join(standing.permissions)}.",
        )
    if missing := [option for option in demand.options if option not in standing.options]:
        return (
            "UNSUPPORTED_OPTION",
            f"backend {backend} cannot run with {' or '.join(missing)}.",
            "Leave that out, or use a route on an `api` backend.",
        )
    if demand.require_independent and not independent(standing.route.provider, demand.authors):
        return (
            "NO_QUALIFIED_ALTERNATIVE_PROVIDER",
            "its provider is not known to differ from the author's.",
            "Add a route of another provider to the pool, and set `provider` on every route.",
        )
    return None


def _lack_of_evidence(standing: Standing, demand: Demand, now: int) -> _Cause | None:
    evidence, probe = standing.evidence, standing.command("qualify", "--model", "--effort")
    if evidence is None:
        return "MISSING_EXACT_QUALIFICATION", "it has not been probed.", probe
    if evidence.forgotten:
        return "MISSING_EXACT_QUALIFICATION", "its evidence was forgotten.", probe
    if evidence.issued_at > now:
        return "FUTURE_QUALIFICATION", "its evidence is dated in the future.", probe
    if evidence.expires_at <= now:
        return "EXPIRED_QUALIFICATION", "its evidence has expired.", probe
    if not evidence.available:
        hint = f"{evidence.hint} Then: {probe}" if evidence.hint else probe
        return "UNAVAILABLE_AT_PROBE", f"its probe failed. {evidence.why}", hint
    if demand.tools and not evidence.probes.get("tools"):
        return (
            "NATIVE_TOOL_ROUNDTRIP_REQUIRED",
            f"it failed the tool probe. {evidence.why}",
            f"`routedeck ask` needs no tools. To probe again: {probe}",
        )
    return None


def _lack_of_capability(standing: Standing, demand: Demand) -> _Cause | None:
    assert standing.evidence
    results, wanted = standing.evidence.probes, further_probes(standing, demand)
    probe = standing.command("qualify", "--model", "--effort")
    if demand.permission == "readonly" and results.get("readonly") is False:
        hint = f"Mend the backend's `readonly` settings. Then: {probe} --probe readonly"
        return "WROTE_WHILE_READ_ONLY", "it wrote a file when it was probed read-only.", hint
    for name in wanted:
        if not results.get(name):
            reason = (
                "IMAGE_PROBE_REQUIRED" if name == "image" else f"CAPABILITY_PROBE_REQUIRED:{name}"
            )
            said = "failed" if name in results else "has not passed"
            hint = probe + "".join(f" --probe {one}" for one in wanted)
            return reason, f"it {said} the {name} probe.", hint
    return None


def _lack_of_metering(standing: Standing, budget: Budget) -> _Cause | None:
    """The probe showed what the backend reports. A budget that cannot be counted is none."""
    usage = standing.evidence.usage if standing.evidence else None
    if budget and not (usage and usage.tokens):
        return (
            "USAGE_NOT_REPORTED",
            "it reports no usage, so no budget can hold.",
            "Use another route.",
        )
    if (
        budget.usd
        and usage
        and usage.at(standing.route.price).cost_usd is None
        and not usage.subscription
    ):
        hint = f"Set `price` in [routes.{standing.route.id}], or give a budget in tokens."
        return "UNPRICED_ROUTE", "it has no price, so a dollar budget cannot hold.", hint
    return None


def _lack_of_attestation(standing: Standing, task: Task) -> _Cause | None:
    needs_class = task.data_class not in standing.data_classes
    needs_domain = task.role == "domain" and not standing.domain
    # One command mends both, so that the hint is never futile.
    hint = f"{standing.command('attest', '--model')} {_WHO_AND_WHY}"
    hint += f" --data-class {task.data_class}" * needs_class + " --domain" * needs_domain
    if needs_class:
        return "DATA_CLASS_NOT_QUALIFIED", f"nobody attested it for {task.data_class} data.", hint
    if needs_domain:
        return "DOMAIN_EVIDENCE_REQUIRED", "nobody attested it for specialist work.", hint
    return None
