"""Whether one route can take one piece of work, and if not, what would mend that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from routedeck.core.base.fixes import Fix, Hint, HintLike, OptionValue, option
from routedeck.core.model.options import Option
from routedeck.core.model.permissions import Permission
from routedeck.core.model.providers import independent
from routedeck.core.model.records import Attestation, Evidence, Route
from routedeck.core.model.tasks import FURTHER_PROBES, UNATTESTED_CLASSES, DataClass, Task
from routedeck.core.model.usage import Budget
from routedeck.core.rules.evidence import validity


@dataclass(frozen=True, kw_only=True)
class RouteState:
    """A route, with all that is known for and against it."""

    route: Route
    evidence: Evidence | None = None
    unreadable: bool = False
    """Evidence is on record, but in no form that the engine writes."""
    attestations: Sequence[Attestation] = ()
    permissions: Sequence[Permission] = ()
    options: Sequence[Option] = ()
    own_tools: bool = True
    """Whether its tools are routedeck's, whose permissions need no probe."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The model and effort that make this route out of the configured one."""

    @property
    def data_classes(self) -> tuple[DataClass, ...]:
        attested = (name for one in self.attestations for name in one.data_classes)
        return tuple(dict.fromkeys((*UNATTESTED_CLASSES, *attested)))

    @property
    def domain(self) -> bool:
        return any(attestation.domain for attestation in self.attestations)


@dataclass(frozen=True, kw_only=True)
class Requirements:
    task: Task
    tools: bool = True
    permission: Permission = "readonly"
    options: Sequence[Option] = ()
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
    hint: str | None
    fix: tuple[Fix, ...]

    @property
    def advice(self) -> Hint:
        return Hint(self.hint, self.fix)


def further_probes(standing: RouteState, demand: Requirements) -> list[str]:
    """What this work needs shown of the route, besides tools or text."""
    wanted = {*demand.task.capabilities, *["image"] * (demand.task.role == "vision")}
    if demand.permission == "readonly" and demand.tools and not standing.own_tools:
        wanted.add("readonly")
    return [name for name in FURTHER_PROBES if name in wanted]


def untried_probes(standing: RouteState, demand: Requirements) -> list[str]:
    """The rest would be repeated by any new probe."""
    tried = standing.evidence.probes if standing.evidence else {}
    return [name for name in further_probes(standing, demand) if name not in tried]


def check_eligibility(standing: RouteState, demand: Requirements, now: int) -> Rejection | None:
    """The first reason why this route cannot take this work. The hint mends later ones too."""
    found = (
        _inability(standing, demand)
        or _lack_of_evidence(standing, demand, now)
        or _lack_of_capability(standing, demand)
        or _lack_of_metering(standing, demand.budget)
        or lack_of_attestation(standing, demand.task)
    )
    if not found:
        return None
    reason, message, hint = found
    return Rejection(standing.route.id, reason, message, *Hint.of(hint))


_Cause = tuple[str, str, HintLike]


def _inability(standing: RouteState, demand: Requirements) -> _Cause | None:
    backend = standing.route.backend
    if Option.NO_TOOLS in demand.options and Option.NO_TOOLS not in standing.options:
        return (
            "UNSUPPORTED_OPTION",
            f"backend {backend} cannot run with no tools.",
            Hint.of("Use another route, or `", Fix("delegate"), "`, which leaves it its tools."),
        )
    if demand.permission not in standing.permissions:
        # A reviewer is always read-only.
        fixes = tuple(option("permission", name) for name in standing.permissions)
        other = Hint(f", or {option('permission')} {' or '.join(standing.permissions)}", fixes)
        return (
            "PERMISSION_NOT_SUPPORTED",
            f"backend {backend} cannot guarantee {demand.permission}.",
            Hint.of("Use another route", None if demand.task.role == "review" else other, "."),
        )
    if missing := [name for name in demand.options if name not in standing.options]:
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


def _lack_of_evidence(standing: RouteState, demand: Requirements, now: int) -> _Cause | None:
    evidence = standing.evidence
    # An agent program gets the readonly probe unasked.
    asked = [name for name in untried_probes(standing, demand) if name != "readonly"]
    probe = _probe_hint(standing, demand.task, asked)
    found = "malformed" if standing.unreadable else validity(evidence, now)
    if found == "missing":
        return "MISSING_EXACT_QUALIFICATION", "it has not been probed.", probe
    if found == "forgotten":
        return "MISSING_EXACT_QUALIFICATION", "its evidence was forgotten.", probe
    if evidence is None or found in ("altered", "malformed"):
        return "INVALID_QUALIFICATION", "its evidence is not as a probe left it.", probe
    if found == "future":
        return "FUTURE_QUALIFICATION", "its evidence is dated in the future.", probe
    if found == "expired":
        return "EXPIRED_QUALIFICATION", "its evidence has expired.", probe
    if not evidence.available:
        hint = (
            Hint.of(Hint(evidence.hint, evidence.fix), " Then: ", probe) if evidence.hint else probe
        )
        return "UNAVAILABLE_AT_PROBE", f"its probe failed. {evidence.why}", hint
    if demand.tools and not evidence.probes.get("tools"):
        return (
            "NATIVE_TOOL_ROUNDTRIP_REQUIRED",
            f"it failed the tool probe. {evidence.why}",
            Hint.of("`", Fix("ask"), "` needs no tools. To probe again: ", probe),
        )
    return None


def _lack_of_capability(standing: RouteState, demand: Requirements) -> _Cause | None:
    assert standing.evidence
    results, wanted = standing.evidence.probes, further_probes(standing, demand)
    unmet = [name for name in wanted if not results.get(name)]
    if demand.permission == "readonly" and results.get("readonly") is False:
        probe = _probe_hint(standing, demand.task, [*dict.fromkeys(["readonly", *unmet])])
        hint = Hint.of("Fix the backend's `readonly` settings. Then: ", probe)
        return "WROTE_WHILE_READ_ONLY", "it wrote a file when it was probed read-only.", hint
    if not unmet:
        return None
    name = unmet[0]
    return (
        "IMAGE_PROBE_REQUIRED" if name == "image" else f"CAPABILITY_PROBE_REQUIRED:{name}",
        f"it {'failed' if name in results else 'has not passed'} the {name} probe.",
        _probe_hint(standing, demand.task, unmet),
    )


def _probe_hint(standing: RouteState, task: Task, probes: Sequence[str]) -> Hint:
    probe = Fix.of("qualify", standing.route.id, {**standing.overrides, "probe": tuple(probes)})
    unattested = lack_of_attestation(standing, task)
    return Hint.of(probe, " && ", unattested[2]) if unattested else Hint.of(probe)


def _lack_of_metering(standing: RouteState, budget: Budget) -> _Cause | None:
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


def lack_of_attestation(standing: RouteState, task: Task) -> _Cause | None:
    needs_class = task.data_class not in standing.data_classes
    needs_domain = task.role == "domain" and not standing.domain
    options: dict[str, OptionValue] = {
        "model": standing.overrides.get("model", False),
        "by": None,
        "basis": None,
        "data_class": needs_class and task.data_class,
        "domain": needs_domain,
    }
    hint = Fix.of("attest", standing.route.id, options)
    if needs_class:
        return "DATA_CLASS_NOT_QUALIFIED", f"nobody attested it for {task.data_class} data.", hint
    if needs_domain:
        return "DOMAIN_EVIDENCE_REQUIRED", "nobody attested it for specialist work.", hint
    return None
