"""Turns a route and its evidence into a row."""

from typing import Literal

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records import Evidence, Route
from routedeck.core.model.tasks import POOLS
from routedeck.core.routing.eligibility import RouteState
from routedeck.core.views.rows import RouteRow


def route_row(
    route: Route, journal: JournalReader, evidence: Evidence | None, *, probing: bool = False
) -> RouteRow:
    attestations = journal.attestations(route.identity)
    standing = RouteState(route=route, evidence=evidence, attestations=attestations)
    pools = [pool for pool in POOLS if pool in route.pools]
    rank = f"{POOLS.index(pools[0])}{route.pools[pools[0]]:04d}" if pools else "9"
    row = RouteRow(
        id=route.id,
        source="local",
        key=f"route/{route.id}",
        place=f"\0{rank}{route.id}",
        state="probing" if probing else _route_state(evidence),
        backend=route.backend,
        provider=route.provider,
        model=route.model,
        effort=route.effort,
        pools=tuple(pools),
        stand_in=route.stand_in,
        data_classes=standing.data_classes,
        domain=standing.domain,
        attested_by=", ".join(dict.fromkeys(one.by for one in attestations)) or None,
        basis="\n".join(one.basis for one in attestations) or None,
    )
    if evidence is None:
        return row
    if evidence.forgotten:
        kept = {name: False for name in ["readonly"] if evidence.probes.get(name) is False}
        return msgspec.structs.replace(row, probes=kept, why="Its evidence was forgotten.")
    return msgspec.structs.replace(
        row,
        evidence_id=evidence.id,
        issued_at=evidence.issued_at,
        expires_at=evidence.expires_at,
        probes=evidence.probes,
        reason=evidence.reason,
        why=evidence.why,
        hint=evidence.hint,
    )


def _route_state(
    evidence: Evidence | None,
) -> Literal["unprobed", "expired", "failed", "qualified", "text-only"]:
    if evidence is None or evidence.forgotten:
        return "unprobed"
    if not evidence.issued_at <= now() < evidence.expires_at:
        return "expired"
    if not evidence.available:
        return "failed"
    return "qualified" if evidence.probes.get("tools") else "text-only"
