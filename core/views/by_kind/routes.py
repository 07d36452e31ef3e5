"""Turns a route and its evidence into a row."""

from msgspec.structs import replace

from routedeck.core.base.clock import now
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.records.routes import Evidence, Route
from routedeck.core.model.tasks import POOLS
from routedeck.core.routing.eligibility import RouteState
from routedeck.core.routing.quota import current_windows, limit_in_force, quotas_of
from routedeck.core.rules.evidence import validity
from routedeck.core.views.rows import RouteRow

_DAMAGED = "Its probe result was altered."


def current_route_row(route: Route, journal: JournalReader, *, probing: bool) -> RouteRow:
    """Return the route's row with its latest evidence."""
    try:
        row = route_row(route, journal, journal.latest_evidence(route.fingerprint))
    except JournalDamaged:
        row = replace(route_row(route, journal, None), state="damaged", why=_DAMAGED)
    quotas = list(quotas_of(route, journal))
    row = replace(row, windows=current_windows(quotas, now()), limit=limit_in_force(quotas, now()))
    if row.limit:
        whose = "Its account" if row.limit.whole_account else "Its model"
        probe = None if row.limit.short else Fix("qualify", route.id)
        hint, fix = Hint.of(probe and Hint.of("If the limit has reset already: ", probe))
        why = f"{whose} is {row.limit}."
        return replace(row, state="limited", reason="RATE_LIMITED", why=why, hint=hint, fix=fix)
    return replace(row, state="probing") if probing else row


def route_row(route: Route, journal: JournalReader, evidence: Evidence | None) -> RouteRow:
    attestations = journal.attestations(route.identity)
    standing = RouteState(route=route, evidence=evidence, attestations=attestations)
    pools = [pool for pool in POOLS if pool in route.pools]
    rank = f"{POOLS.index(pools[0])}{route.pools[pools[0]]:04d}" if pools else "9"
    row = RouteRow(
        id=route.id,
        source="local",
        key=f"route/{route.id}",
        place=f"\0{rank}{route.id}",
        state="unprobed",
        backend=route.backend,
        provider=route.provider,
        model=route.model,
        effort=route.effort,
        pools=tuple(pools),
        stand_in=route.stand_in,
        data_classes=standing.data_classes,
        domain=standing.domain,
        attested_by=", ".join(dict.fromkeys(given.by for given in attestations)) or None,
        basis="\n".join(given.basis for given in attestations) or None,
    )
    if evidence is None:
        return row
    found = validity(evidence, now())
    if found == "forgotten":
        kept = {"readonly": False} if evidence.probes.get("readonly") is False else {}
        return replace(row, probes=kept, why="Its probe result was forgotten.")
    if found in ("altered", "malformed"):
        return replace(row, state="damaged", evidence_id=evidence.id, why=_DAMAGED)
    passed = "qualified" if evidence.probes.get("tools") else "text-only"
    return replace(
        row,
        state="expired" if found != "valid" else passed if evidence.available else "failed",
        evidence_id=evidence.id,
        issued_at=evidence.issued_at,
        expires_at=evidence.expires_at,
        probes=evidence.probes,
        reason=evidence.reason,
        why=evidence.why,
        hint=evidence.hint,
        fix=evidence.fix,
    )
