"""Delegations, reviews, revisions, compactions and batch items."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.json import Decoder
from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Time
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.io.tools import READING_TOOLS
from routedeck.bridges.harness.journal.envelopes import Address, BridgedEnvelope, open_bridged
from routedeck.bridges.harness.journal.routes import route_id
from routedeck.bridges.harness.journal.work_item import ENDED, UNFINISHED, Step, WorkItem
from routedeck.core.model.external import ExternalAnswer
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.status import Status
from routedeck.core.model.sort_key import sort_key
from routedeck.core.model.verdicts import Verdict, check_verdict
from routedeck.core.views.rows import Detail, RunRow

_ACTIVE_STATES = frozenset({"PLANNED", "STARTING", "RUNNING"})
_RECONCILE = "It could write and was cut off, so its files may be half changed."


class Evidence(Struct, rename="camel", gc=False):
    evidence_id: str | None = None


class _Round(Struct, gc=False):
    state: str
    child_id: str | None = None


class _Independence(Struct, gc=False):
    independent: bool


class _Objective(Struct, gc=False):
    statement: str


class _Assignment(Struct, gc=False):
    schema_version: Literal[1] = field(name="schemaVersion")
    run_id: str
    provider: str
    model: str
    effort: str
    prompt: str
    state: str
    rounds: list[_Round]
    output: str = field(name="visibleText")
    created_at: Time = field(name="createdAt")
    deadline_at: Time = field(name="deadlineAt")
    finished_at: Time | UnsetType | None = field(name="finishedAt", default=UNSET)
    started_at: Time | None = field(name="startedAt", default=None)
    allowed_tools: list[str] = []
    evidence: Evidence | None = None
    role: str | None = None
    intent: str | None = None
    reviews: str | None = None
    independence: _Independence | None = None
    objective: _Objective | None = None
    verdict: dict[str, Any] | None = None
    selection_grounds: list[str] | None = None
    failure_code: str | None = None


class _WrittenRound(Struct):
    provider: str | None = None
    text: str | None = None


class _Aims(Struct):
    statement: str
    acceptance: tuple[str, ...] = ()


class _Written(Struct):
    """The fields that only a review needs. A list does not decode them."""

    provider: str
    prompt: str
    rounds: list[_WrittenRound]
    output: str = field(name="visibleText")
    original_prompt: str | None = None
    objective: _Aims | None = None


_TYPED = Decoder(BridgedEnvelope[_Assignment])
_LOOSE = Decoder(BridgedEnvelope[dict[str, Any]])


def read_assignment(redactor: Redactor, raw: bytes, at: Address, key: str) -> WorkItem:
    envelope = open_bridged(_TYPED, raw, at)
    found, name = envelope.data, redactor.name
    # A state can look final while another round follows. Only old records rely on the state.
    finished_at = found.finished_at
    if finished_at is UNSET:
        finished_at, active = None, found.state in _ACTIVE_STATES
    else:
        active = finished_at is None
    status, known_by = _active_status(found) if active else _ending(found)
    provider, model, effort = name(found.provider), name(found.model), name(found.effort)
    evidence = redactor.maybe(found.evidence.evidence_id) if found.evidence else None
    step = _step(redactor, found) if found.reviews or found.verdict else None
    row = RunRow(
        id=redactor.start(found.run_id),
        source="harness",
        key=key,
        place=sort_key(found.created_at, key, active=active),
        owner=name(envelope.owner),
        warnings=(_RECONCILE,) if found.state == "PARTIAL_NEEDS_RECONCILIATION" else (),
        kind=_kind(found),
        state=name(found.state),
        status=status,
        known_by=known_by,
        reason=found.failure_code and name(found.failure_code),
        intent=found.intent and name(found.intent),
        excerpt=redactor.start(found.prompt),
        role=found.role and name(found.role),
        route=route_id(provider, model),
        backend="dsh",
        provider=provider,
        model=model,
        effort=effort,
        permission=_permission(found.allowed_tools),
        evidence_id=evidence,
        evidence_link="sound" if evidence else None,
        turns=len(found.rounds),
        created_at=found.created_at,
        started_at=found.started_at,
        finished_at=finished_at,
    )
    claim = (evidence, provider, model, effort) if evidence else None
    children = tuple([entry.child_id for entry in found.rounds])
    return WorkItem(row, found.deadline_at, claim, children, step)


def assignment_detail(redactor: Redactor, raw: bytes, at: Address) -> Detail:
    open_bridged(_TYPED, raw, at)
    found = open_bridged(_LOOSE, raw, at).data
    facts = redactor.picked(
        found,
        "reviews context_run allowed_tools max_rounds max_tokens independence verdict_source "
        "standby_available selection_grounds continuation_safe worker_result_reason compaction "
        "compaction_reason admittedAt deadlineAt",
    )
    route = redactor.picked(found, "provider model effort")
    failovers = found.get("failovers")
    facts |= {
        "routed_by": redactor.json(found.get("routed_by") or "SELECTOR"),
        "total_chars": utf16_length(found["visibleText"]),
        "evidence": evidence_facts(redactor, found.get("evidence")),
        "rounds": [
            redactor.picked(
                route | entry, "number child_id state provider model effort failover_reason"
            )
            for entry in found["rounds"]
        ],
        "failovers": [
            redactor.picked(
                entry, "from to round code allowed reason independence_before independence_after"
            )
            for entry in (failovers if isinstance(failovers, list) else ())
        ],
    }
    texts = redactor.picked(found, "prompt objective verdict worker_result")
    texts["original_prompt"] = redactor.json(found.get("original_prompt") or found["prompt"])
    texts["output"] = redactor.text(found["visibleText"])
    return Detail(facts=facts, texts=texts)


def assignment_text(raw: bytes, at: Address) -> tuple[str, str]:
    found = open_bridged(_TYPED, raw, at).data
    return found.prompt, found.output


def with_answer(answer: ExternalAnswer, raw: bytes, at: Address) -> ExternalAnswer:
    found = open_bridged(Decoder(BridgedEnvelope[_Written]), raw, at).data
    wrote = (entry.provider or found.provider for entry in found.rounds if entry.text)
    return replace(
        answer,
        prompt=found.original_prompt or found.prompt,
        output=found.output,
        objective=found.objective.statement if found.objective else None,
        acceptance=found.objective.acceptance if found.objective else (),
        authors=(found.provider, *wrote),
    )


def evidence_facts(redactor: Redactor, evidence: Any) -> dict[str, Any] | None:
    keys = (
        "evidenceId issuedAt expiresAt runtimeBuildId adapterFingerprint domainEvidence "
        "imagePassed allowedDataClasses caseResults attestedBy"
    )
    return redactor.picked(evidence, keys) if evidence else None


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _kind(found: _Assignment) -> str:
    if "-revise-" in found.run_id[-10:]:
        return "revise" if found.reviews else "delegate"
    return found.role if found.role in ("review", "compact") else "delegate"


def _permission(tools: list[str]) -> str:
    if READING_TOOLS.issuperset(tools):
        return "readonly"
    return "edit" if READING_TOOLS.issuperset({*tools} - {"write", "edit"}) else "full"


def _active_status(found: _Assignment) -> tuple[Status, str]:
    return "queued" if found.state == "PLANNED" else "working", UNFINISHED


def _ending(found: _Assignment) -> tuple[Status, str]:
    if found.state == "COMPLETED":
        return "done", ENDED
    if found.state.startswith("PARTIAL"):
        return "partial", ENDED
    if found.state != "INTERRUPTED_UNKNOWN":
        return "unknown", "It ended in a state that this routedeck does not know."
    last = found.rounds[-1] if found.rounds else None
    if last is None or last.child_id is None:
        return "failed", "It ended before a child had started."
    if last.state == "aborted":
        return "cancelled", "Its last round was aborted, by the caller or at the deadline."
    if last.state == "error" or found.failure_code:
        return "failed", "It ended with an error."
    return "unknown", "It was interrupted, and the record does not say what the child had done."


def _step(redactor: Redactor, found: _Assignment) -> Step:
    return Step(
        subject=found.reviews and redactor.start(found.reviews),
        in_loop=found.selection_grounds is None,
        independent=found.independence is not None and found.independence.independent,
        verdict=_verdict(redactor, found.verdict) if found.verdict else None,
        objective=redactor.text(found.objective.statement) if found.objective else None,
    )


def _verdict(redactor: Redactor, stored: dict[str, Any]) -> Verdict:
    verdict = check_verdict(stored)
    if verdict is None:
        raise Unreadable("MALFORMED")

    def noted(key: str, found_now: tuple[str, ...]) -> tuple[str, ...]:
        """Prefers the stored notes, which the plugin made from the whole reply."""
        notes = stored.get(key)
        if not isinstance(notes, list):
            return found_now
        return tuple(redactor.name(note) for note in notes if isinstance(note, str))

    return replace(
        verdict,
        summary=redactor.text(verdict.summary),
        findings=tuple(Finding(f.severity, redactor.text(f.detail)) for f in verdict.findings),
        clarifications=redactor.texts(verdict.clarifications),
        verified=redactor.texts(verdict.verified),
        normalized=noted("normalized", verdict.normalized),
        contradictions=noted("contradictions", verdict.contradictions),
    )
