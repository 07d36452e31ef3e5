"""Decides whether one route can take one task, and if not, what would fix that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from routedeck.core.base.fixes import Fix, Hint, HintLike, OptionValue, option
from routedeck.core.model.options import Option
from routedeck.core.model.permissions import Permission
from routedeck.core.model.providers import independent
from routedeck.core.model.records.routes import Attestation, Evidence, Route
from routedeck.core.model.tasks import FURTHER_PROBES, UNATTESTED_CLASSES, DataClass, Task
from routedeck.core.model.usage import Budget, Limit
from routedeck.core.rules.evidence import validity


@dataclass(frozen=True, kw_only=True)
class RouteState:
    """A route with its evidence, its attestations and what its backend supports."""

    route: Route
    evidence: Evidence | None = None
    unreadable: bool = False
    """Its latest evidence cannot be decoded."""
    attestations: Sequence[Attestation] = ()
    permissions: Sequence[Permission] = ()
    options: Sequence[Option] = ()
    own_tools: bool = True
    """Whether its tools are routedeck's, whose permissions need no probe."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """The model and effort that differ from the configured route's."""
    limit: Limit | None = None
    """The one that is in force."""

    @property
    def data_classes(self) -> tuple[DataClass, ...]:
        attested = (name for attestation in self.attestations for name in attestation.data_classes)
        return tuple(dict.fromkeys((*UNATTESTED_CLASSES, *attested)))

    @property
    def domain(self) -> bool:
        return any(attestation.domain for attestation in self.attestations)


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What a task requires of its route."""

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
    waits: bool = False
    """It may wait for a used-up quota, and then have its route probed."""


class Rejection(Struct, frozen=True):
    route: str
    reason: str
    message: str
    hint: str | None
    fix: tuple[Fix, ...]

    @property
    def advice(self) -> Hint:
        return Hint(self.hint, self.fix)


def further_probes(state: RouteState, needs: Requirements) -> list[str]:
    """Return the probes that the task requires besides tools or text."""
    wanted = set[str](needs.task.capabilities)
    if needs.task.role == "vision":
        wanted.add("image")
    if needs.permission == "readonly" and needs.tools and not state.own_tools:
        wanted.add("readonly")
    return [name for name in FURTHER_PROBES if name in wanted]


def untried_probes(state: RouteState, needs: Requirements) -> list[str]:
    """Return the required probes that the evidence has no result for."""
    tried = state.evidence.probes if state.evidence else {}
    return [name for name in further_probes(state, needs) if name not in tried]


def check_eligibility(state: RouteState, needs: Requirements, now: int) -> Rejection | None:
    """Return the first reason why the route cannot take the task. Its hint fixes later ones too."""
    if state.limit and not state.limit.short:
        # No probe can be sent now. A run that waits gets one at the reset.
        found = _inability(state, needs) or lack_of_attestation(state, needs.task)
        if not (needs.waits and validity(state.evidence, now) in ("valid", "expired")):
            found = found or limited(state, offers_wait=bool(state.evidence))
    else:
        found = (
            _inability(state, needs)
            or _lack_of_evidence(state, needs, now)
            or _lack_of_capability(state, needs)
            or _lack_of_metering(state, needs.budget)
            or lack_of_attestation(state, needs.task)
        )
    if not found:
        return None
    reason, message, hint = found
    return Rejection(state.route.id, reason, message, *Hint.of(hint))


_Cause = tuple[str, str, HintLike]


def limited(state: RouteState, *, offers_wait: bool = False) -> _Cause:
    wait = Hint.of(", or wait for it with ", option("on_limit", "wait")) if offers_wait else None
    probe = Fix.of("qualify", state.route.id, {**state.overrides})
    hint = Hint.of("Use another route", wait, ". If the limit has reset already: ", probe)
    return "RATE_LIMITED", f"it is {state.limit}.", hint


def _inability(state: RouteState, needs: Requirements) -> _Cause | None:
    backend = state.route.backend
    if Option.NO_TOOLS in needs.options and Option.NO_TOOLS not in state.options:
        return (
            "UNSUPPORTED_OPTION",
            f"backend {backend} cannot run with no tools.",
            Hint.of("Use another route, or `", Fix("delegate"), "`, which runs it with its tools."),
        )
    if needs.permission not in state.permissions:
        # A reviewer is always read-only.
        fixes = tuple(option("permission", name) for name in state.permissions)
        other = Hint(f", or {option('permission')} {' or '.join(state.permissions)}", fixes)
        return (
            "PERMISSION_NOT_SUPPORTED",
            f"backend {backend} cannot guarantee {needs.permission}.",
            Hint.of("Use another route", None if needs.task.role == "review" else other, "."),
        )
    if missing := [name for name in needs.options if name not in state.options]:
        return (
            "UNSUPPORTED_OPTION",
            f"backend {backend} cannot run with {' or '.join(missing)}.",
            "Leave that out, or use a route on an `api` backend.",
        )
    if needs.require_independent and not independent(state.route.provider, needs.authors):
        return (
            "NO_QUALIFIED_ALTERNATIVE_PROVIDER",
            "its provider is not known to differ from the author's.",
            "Add a route of another provider to the pool, and set `provider` on every route.",
        )
    return None


def _lack_of_evidence(state: RouteState, needs: Requirements, now: int) -> _Cause | None:
    evidence = state.evidence
    # An agent program gets the readonly probe unasked.
    asked = [name for name in untried_probes(state, needs) if name != "readonly"]
    probe = _probe_hint(state, needs.task, asked)
    found = "malformed" if state.unreadable else validity(evidence, now)
    if found == "missing":
        return "MISSING_EXACT_QUALIFICATION", "it has not been probed.", probe
    if found == "forgotten":
        return "MISSING_EXACT_QUALIFICATION", "its probe result was forgotten.", probe
    if evidence is None or found in ("altered", "malformed"):
        return "INVALID_QUALIFICATION", "its probe result was altered.", probe
    if found == "future":
        return "FUTURE_QUALIFICATION", "its probe result is dated in the future.", probe
    if found == "expired":
        return "EXPIRED_QUALIFICATION", "its probe result has expired.", probe
    if not evidence.available:
        hint = (
            Hint.of(Hint(evidence.hint, evidence.fix), " Then: ", probe) if evidence.hint else probe
        )
        return "UNAVAILABLE_AT_PROBE", f"its probe failed. {evidence.why}", hint
    if needs.tools and not evidence.probes.get("tools"):
        return (
            "NATIVE_TOOL_ROUNDTRIP_REQUIRED",
            f"it failed the tool probe. {evidence.why}",
            Hint.of("`", Fix("ask"), "` needs no tools. To probe again: ", probe),
        )
    return None


def _lack_of_capability(state: RouteState, needs: Requirements) -> _Cause | None:
    assert state.evidence
    results, wanted = state.evidence.probes, further_probes(state, needs)
    unmet = [name for name in wanted if not results.get(name)]
    if needs.permission == "readonly" and results.get("readonly") is False:
        probe = _probe_hint(state, needs.task, [*dict.fromkeys(["readonly", *unmet])])
        hint = Hint.of("Fix the backend's `readonly` settings. Then: ", probe)
        return "WROTE_WHILE_READ_ONLY", "it wrote a file when it was probed read-only.", hint
    if not unmet:
        return None
    name = unmet[0]
    return (
        "IMAGE_PROBE_REQUIRED" if name == "image" else f"CAPABILITY_PROBE_REQUIRED:{name}",
        f"it {'failed' if name in results else 'has not passed'} the {name} probe.",
        _probe_hint(state, needs.task, unmet),
    )


def _probe_hint(state: RouteState, task: Task, probes: Sequence[str]) -> Hint:
    probe = Fix.of("qualify", state.route.id, {**state.overrides, "probe": tuple(probes)})
    unattested = lack_of_attestation(state, task)
    return Hint.of(probe, " && ", unattested[2]) if unattested else Hint.of(probe)


def _lack_of_metering(state: RouteState, budget: Budget) -> _Cause | None:
    """Reject a route whose probe showed that it does not report what the budget counts."""
    usage = state.evidence.usage if state.evidence else None
    if budget and not (usage and usage.tokens):
        return (
            "USAGE_NOT_REPORTED",
            "it reports no usage, so a budget cannot be enforced.",
            "Use another route.",
        )
    if (
        budget.usd
        and usage
        and usage.at(state.route.price).cost_usd is None
        and not usage.subscription
    ):
        hint = f"Set `price` in [routes.{state.route.id}], or give a budget in tokens."
        return "UNPRICED_ROUTE", "it has no price, so a dollar budget cannot be enforced.", hint
    return None


def lack_of_attestation(state: RouteState, task: Task) -> _Cause | None:
    needs_class = task.data_class not in state.data_classes
    needs_domain = task.role == "domain" and not state.domain
    options: dict[str, OptionValue] = {
        "model": state.overrides.get("model", False),
        "by": None,
        "basis": None,
        "data_class": needs_class and task.data_class,
        "domain": needs_domain,
    }
    hint = Fix.of("attest", state.route.id, options)
    if needs_class:
        return "DATA_CLASS_NOT_QUALIFIED", f"nobody attested it for {task.data_class} data.", hint
    if needs_domain:
        return "DOMAIN_EVIDENCE_REQUIRED", "nobody attested it for specialist work.", hint
    return None
