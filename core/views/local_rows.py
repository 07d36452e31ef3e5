"""Turns our records into rows."""

from typing import Any, Literal

import msgspec

from routedeck.core.clock import now
from routedeck.core.journal.reader import BULKY_FIELDS, Reader
from routedeck.core.records import Approval, Attestation, Cycle, Evidence, Review, Route, Run
from routedeck.core.rules.answers import json_in
from routedeck.core.rules.routing import Standing
from routedeck.core.rules.tasks import POOLS
from routedeck.core.views.rows import (
    CycleRow,
    Detail,
    RequestRow,
    ReviewRow,
    RouteRow,
    RunRow,
    Status,
)
from routedeck.core.views.statuses import status_of

_Link = Literal["sound", "superseded", "missing"]
_REVIEW_STATUS: dict[str | None, Status] = {
    "VERIFIED": "done",
    "UNCONVERGED": "partial",
    "NEEDS_CLARIFICATION": "partial",
    "INTERRUPTED_UNKNOWN": "unknown",
}


class EvidenceLinks:
    """Recomputes whether runs rest on evidence that is on record, once for each id."""

    def __init__(self, journal: Reader) -> None:
        self._journal = journal
        self._judged: dict[str, _Link] = {}

    def of(self, evidence_id: str) -> _Link:
        if evidence_id not in self._judged:
            self._judged[evidence_id] = self._judge(evidence_id)
        return self._judged[evidence_id]

    def _judge(self, evidence_id: str) -> _Link:
        evidence = self._journal.get(Evidence, evidence_id)
        if evidence is None or evidence.sealed() != evidence:
            return "missing"
        latest = self._journal.latest_evidence(evidence.fingerprint)
        return "sound" if latest == evidence else "superseded"


def route_row(route: Route, journal: Reader, *, probing: bool) -> RouteRow:
    evidence = journal.latest_evidence(route.fingerprint)
    attestations = journal.attestations(route.identity)
    standing = Standing(route=route, evidence=evidence, attestations=attestations)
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
    if evidence is None:
        return "unprobed"
    if not evidence.issued_at <= now() < evidence.expires_at:
        return "expired"
    if not evidence.available:
        return "failed"
    return "qualified" if evidence.probes.get("tools") else "text-only"


def request_row(attestation: Attestation) -> RequestRow:
    return RequestRow(
        id=attestation.id,
        source="local",
        key=f"request/{attestation.id}",
        place=f"{attestation.created_at:013d}{attestation.id}",
        route=attestation.route,
        requested_by=attestation.requested_by,
        data_classes=attestation.data_classes,
        domain=attestation.domain,
        by=attestation.by,
        basis=attestation.basis,
        created_at=attestation.created_at,
    )


def approval_row(approval: Approval, journal: Reader) -> RequestRow:
    run = journal.get(Run, approval.run, skip=BULKY_FIELDS)
    assert run
    return RequestRow(
        id=approval.id,
        source="local",
        key=f"request/{approval.id}",
        place=f"{approval.created_at:013d}{approval.id}",
        kind=approval.kind,
        route=run.route.id,
        requested_by=run.id,
        intent=run.intent,
        cwd=run.scope.cwd,
        tool=approval.tool,
        detail=approval.detail,
        covers=approval.covers,
        created_at=approval.created_at,
    )


def run_row(
    run: Run,
    place: str,
    journal: Reader,
    links: EvidenceLinks,
    *,
    engine_alive: bool,
    warm: bool,
    now: int,
) -> RunRow:
    heard_at, tool, target = run.started_at or run.created_at, "", ""
    if run.state == "RUNNING":
        query = "SELECT at, kind, substr(text, 1, 200) FROM pieces WHERE run = ? ORDER BY id DESC"
        for heard_at, kind, text in journal.database.execute(f"{query} LIMIT 1", [run.id]):  # noqa: B007
            if kind == "tool":
                tool, _, target = text.partition(" ")
    status, known_by = status_of(run, engine_alive=engine_alive, silent_ms=now - heard_at)
    if status in ("working", "quiet") and run.scope.permission in ("ask", "edit"):
        for asked in journal.select(Approval, "open AND tag = ? LIMIT 1", [run.id]):
            status, known_by = "waiting", "It asked for approval, and its deadline stands still."
            tool, target = asked.tool, asked.detail[:200]
    return RunRow(
        id=run.id,
        source="local",
        key=f"run/{run.id}",
        place=place,
        kind=run.kind,
        state=run.state,
        status=status,
        known_by=known_by,
        reason=run.reason,
        intent=run.intent,
        excerpt=run.excerpt,
        role=run.role or run.task.role,
        session=_session(run, warm=warm and engine_alive),
        route=run.route.id,
        backend=run.route.backend,
        provider=run.route.provider,
        model=run.route.model,
        effort=run.route.effort,
        stand_in=run.route.stand_in,
        permission=run.scope.permission,
        cwd=run.scope.cwd,
        evidence_id=run.evidence_id,
        evidence_link=links.of(run.evidence_id),
        parent=run.under,
        depth=place.count("\x01"),
        turns=run.turns,
        tool=tool or None,
        tool_target=target or None,
        usage=run.usage,
        created_at=run.created_at,
        started_at=run.started_at,
        heard_at=run.finished_at or heard_at,
        finished_at=run.finished_at,
    )


def _session(run: Run, *, warm: bool) -> Literal["warm", "released", "attached"] | None:
    if run.attached_to:
        from routedeck.core.processes import ProcessId

        if ProcessId(*run.attached_to).find():
            return "attached"
    return "warm" if warm else "released" if run.turns else None


def run_detail(run: Run) -> Detail:
    facts: dict[str, Any] = {
        "routed_by": run.routing.routed_by,
        "pool": run.routing.pool,
        "pool_reason": run.routing.reason,
        "grounds": run.routing.grounds,
        "data_class": run.task.data_class,
        "attestation_ids": run.attestation_ids,
        "tools": None if run.scope.tools is None else sorted(run.scope.tools),
        "served_model": run.served_model,
        "session_id": run.session_id,
        "reconnects": run.reconnects,
        "unobserved": run.unobserved,
        "forked_from": run.forked_from,
        "review": run.review,
        "subject": run.subject,
    }
    names = ("prompt", "objective", "persona", "output", "verdict", "message", "hint")
    texts = {name: getattr(run, name) for name in names}
    if run.schema and run.state == "COMPLETED":
        texts["structured_output"] = json_in(run.output)
    return Detail(facts=facts, texts=texts)


def review_row(review: Review, place: str, journal: Reader, *, engine_alive: bool) -> ReviewRow:
    status = _REVIEW_STATUS.get(review.stop, "failed")
    if review.active:
        status = "working" if engine_alive else "lost"
    elif review.reason == "CANCELLED":
        status = "cancelled"
    subject = journal.get(Run, review.subject, skip=BULKY_FIELDS)
    return ReviewRow(
        id=review.id,
        source="local",
        key=f"review/{review.id}",
        place=place,
        subject=review.subject,
        intent=subject and subject.intent,
        final_subject=review.final_subject,
        status=status,
        stop=review.stop,
        reason=review.reason,
        message=review.message,
        hint=review.hint,
        independent=bool(review.cycles) and all(cycle.independent for cycle in review.cycles),
        cycles=tuple(_cycle_row(journal, *pair) for pair in enumerate(review.cycles, 1)),
        max_cycles=review.max_cycles,
        objective=review.objective,
        created_at=review.created_at,
        finished_at=review.finished_at,
    )


def _cycle_row(journal: Reader, number: int, cycle: Cycle) -> CycleRow:
    reviewer = journal.get(Run, cycle.review, skip=BULKY_FIELDS)
    reviser = journal.get(Run, cycle.revise, skip=BULKY_FIELDS) if cycle.revise else None
    return CycleRow(
        cycle=number,
        review=cycle.review,
        reviewed_by=reviewer and reviewer.route.id,
        independent=cycle.independent,
        review_state=reviewer and reviewer.state,
        verdict=reviewer and reviewer.verdict,
        decision=cycle.decision,
        revise=cycle.revise,
        revised_by=reviser and reviser.route.id,
        revision_state=reviser and reviser.state,
    )
