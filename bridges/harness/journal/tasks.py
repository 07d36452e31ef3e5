"""Direct tasks: one model, no tools."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import astuple

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Count, Time
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.io.tokens import Tokens
from routedeck.bridges.harness.journal.assignments import Evidence, evidence_facts, utf16_length
from routedeck.bridges.harness.journal.envelopes import Address, DirectEnvelope, open_direct
from routedeck.bridges.harness.journal.routes import route_id
from routedeck.bridges.harness.journal.work_item import ENDED, UNFINISHED, WorkItem
from routedeck.core.model.records.status import ACTIVE, Status
from routedeck.core.model.sort_key import sort_key
from routedeck.core.model.usage import Usage
from routedeck.core.views.rows import Detail, RunRow

_STATUS: dict[str, tuple[Status, str]] = {
    "PLANNED": ("idle", "It was planned, and no round has started."),
    "ATTEMPT_COMMITTED": ("working", UNFINISHED),
    "RUNNING": ("working", UNFINISHED),
    "CONTINUATION_READY": ("working", UNFINISHED),
    "COMPLETED": ("done", ENDED),
    "PARTIAL_LIMIT": ("partial", ENDED),
    "NO_PROGRESS": ("partial", ENDED),
    "INTERRUPTED_UNCERTAIN": ("unknown", "A round broke off, and the record does not say why."),
}
_OTHER: tuple[Status, str] = ("unknown", "Its state is one that this routedeck does not know.")


class _Route(Struct):
    provider: str
    model: str
    effort: str


class _Request(Struct, rename="camel"):
    prompt: str
    route: _Route
    created_at: Time
    deadline_at: Time


class _Round(Struct, rename="camel"):
    visible_text: str
    usage: Tokens | None = None


class _Task(Struct, rename="camel"):
    version: Literal[3]
    owner: str
    task: str
    revision: int
    status: str
    request: _Request
    rounds: list[_Round]
    spent_micros: Count
    cost_unknown: bool
    evidence: Evidence | None = None


_TYPED = Decoder(DirectEnvelope[_Task])
_LOOSE = Decoder(DirectEnvelope[dict[str, Any]])


def read_task(redactor: Redactor, raw: bytes, at: Address, key: str) -> WorkItem:
    """Parses a task. Its id and owner are not in the record, so the caller fills them in."""
    found, name = _opened(raw, at), redactor.name
    request = found.request
    provider, model, effort = map(name, astuple(request.route))
    status, known_by = _STATUS.get(found.status, _OTHER)
    evidence = redactor.maybe(found.evidence.evidence_id) if found.evidence else None
    row = RunRow(
        id=at.name[:13],
        source="harness",
        key=key,
        place=sort_key(request.created_at, key, active=status in ACTIVE),
        kind="ask",
        state=name(found.status),
        status=status,
        known_by=known_by,
        excerpt=redactor.start(request.prompt),
        route=route_id(provider, model),
        backend="dsh",
        provider=provider,
        model=model,
        effort=effort,
        permission="readonly",
        evidence_id=evidence,
        evidence_link="sound" if evidence else None,
        turns=len(found.rounds),
        usage=_usage(found),
        created_at=request.created_at,
    )
    return WorkItem(
        row, request.deadline_at, (evidence, provider, model, effort) if evidence else None
    )


def task_detail(redactor: Redactor, raw: bytes, at: Address) -> Detail:
    prompt, output = task_text(raw, at)
    found = open_direct(_LOOSE, raw)
    route = found["request"]["route"]
    facts = (
        redactor.picked(found, "requestHash spentMicros heldMicros costUnknown")
        | redactor.picked(found["request"], "maxRounds contextChars deadlineAt")
        | redactor.picked(route, "maxTokens costRates")
    )
    facts |= {
        "total_chars": utf16_length(output),
        "evidence": evidence_facts(redactor, found.get("evidence")),
        "rounds": [
            redactor.picked(attempt, "attemptId status finish usage costMicros holdMicros")
            | redactor.picked(attempt.get("route") or route, "provider model effort")
            for attempt in found["rounds"]
        ],
    }
    return Detail(facts=facts, texts=redactor.json({"prompt": prompt, "output": output}))


def task_text(raw: bytes, at: Address) -> tuple[str, str]:
    found = _opened(raw, at)
    return found.request.prompt, "".join(attempt.visible_text for attempt in found.rounds)


def _opened(raw: bytes, at: Address) -> _Task:
    found = open_direct(_TYPED, raw)
    if Address(found.owner, found.task, found.revision) != at:
        raise Unreadable("MISPLACED")
    return found


def _usage(found: _Task) -> Usage | None:
    reported = [attempt.usage for attempt in found.rounds if attempt.usage]
    if not reported:
        return None
    total = Tokens()
    for tokens in reported:
        total.add(tokens)
    cost = None if found.cost_unknown else found.spent_micros / 1_000_000
    return total.usage(cost_usd=cost, complete=len(reported) == len(found.rounds))
