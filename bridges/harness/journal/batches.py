"""Batches of parallel read-only tasks."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, ValidationError, convert, field
from msgspec.json import Decoder
from msgspec.structs import replace

from routedeck.bridges.harness.io.js_json import Time
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal.envelopes import Address, BridgedEnvelope, open_bridged
from routedeck.bridges.harness.journal.routes import route_id
from routedeck.bridges.harness.journal.work_item import ENDED, UNFINISHED, WorkItem
from routedeck.core.model.records.status import ACTIVE, Status
from routedeck.core.model.sort_key import sort_key, sort_key_under
from routedeck.core.rules.batch_results import ItemResult
from routedeck.core.views.rows import BatchItemRow, BatchRow, Detail, RunRow

_STATUS: dict[str, Status] = {
    "PLANNED": "queued",
    "QUEUED": "queued",
    "RUNNING": "working",
    "COMPLETED": "done",
    "PARTIAL": "partial",
    "INCOMPLETE": "partial",
    "NEEDS_CLARIFICATION": "partial",
    "RESULT_UNREADABLE": "failed",
    "UNAVAILABLE": "failed",
    "REFUSED_OR_FAILED": "failed",
    "NOT_STARTED": "cancelled",
}


class _Asked(Struct):
    id: str
    prompt: str = ""
    scope: str = ""
    task: dict[str, Any] = {}


class _Request(Struct):
    brief: str = ""
    tasks: list[_Asked] = []


class _Item(Struct):
    id: str
    run_id: str
    state: str
    reason: str | None = None
    provider: str | None = None
    model: str | None = None
    result: Any = None


class _Batch(Struct):
    schema_version: Literal[1] = field(name="schemaVersion")
    batch_id: str
    request: _Request
    state: str
    created_at: Time
    deadline_at: Time
    tasks: list[_Item]
    finished_at: Time | None = None


_TYPED = Decoder(BridgedEnvelope[_Batch])
_LOOSE = Decoder(BridgedEnvelope[dict[str, Any]])


def read_batch(redactor: Redactor, raw: bytes, at: Address, key: str) -> WorkItem:
    envelope = open_bridged(_TYPED, raw, at)
    found, name = envelope.data, redactor.name
    status = _STATUS.get(found.state, "unknown")
    row = RunRow(
        id=name(found.batch_id),
        source="harness",
        key=key,
        place=sort_key(found.created_at, key, active=status in ACTIVE),
        owner=name(envelope.owner),
        kind="batch",
        state=name(found.state),
        status=status,
        known_by=UNFINISHED if status in ACTIVE else ENDED,
        excerpt=redactor.start(found.request.brief),
        backend="dsh",
        permission="readonly",
        todos_done=sum(item.state == "COMPLETED" for item in found.tasks),
        todos_total=len(found.tasks),
        created_at=found.created_at,
        finished_at=found.finished_at,
    )
    prompts = {asked.id: asked.prompt for asked in found.request.tasks}
    items = tuple(
        replace(
            row,
            id=redactor.start(item.run_id),
            key=f"{key}:{index}",
            kind="delegate",
            state=name(item.state),
            status=_STATUS.get(item.state, "unknown"),
            known_by="Its batch says so; it has no assignment on record.",
            reason=redactor.maybe(item.reason),
            excerpt=redactor.start(prompts.get(item.id, "")),
            todos_done=None,
            todos_total=None,
            finished_at=None,
        )
        for index, item in enumerate(found.tasks)
    )
    return WorkItem(row, found.deadline_at, items=items)


def item_row(batch: RunRow, index: int, item: RunRow, assignment: RunRow | None) -> RunRow:
    row = assignment or item
    if assignment is None and item.status in ACTIVE and batch.status not in ACTIVE:
        status = batch.status if batch.status in ("overdue", "crashed") else "unknown"
        row = replace(item, status=status, known_by="Its batch stopped without settling it.")
    elif row.status == "done" and item.status in ("partial", "failed"):
        known_by = "The run completed, but its batch did not get a complete result from it."
        row = replace(row, status=item.status, reason=item.state, known_by=known_by)
    return replace(row, place=sort_key_under(batch.place, index, row.key), parent=batch.id, depth=1)


def batch_row(redactor: Redactor, row: RunRow, raw: bytes, at: Address) -> BatchRow:
    """The batch in the form of our own, for `batches`."""
    found, name = open_bridged(_TYPED, raw, at).data, redactor.name
    items = (
        BatchItemRow(
            id=name(item.id),
            state=name(item.state),
            run=redactor.start(item.run_id) if item.provider else None,
            route=route_id(name(item.provider), name(item.model or "")) if item.provider else None,
            result=_result(redactor.json(item.result)),
            why=redactor.maybe(item.reason),
        )
        for item in found.tasks
    )
    return BatchRow(
        id=row.id,
        source=row.source,
        key=row.key,
        place=row.place,
        owner=row.owner,
        state=row.state,
        status=row.status,
        brief=redactor.text(found.request.brief),
        tasks=tuple(items),
        created_at=found.created_at,
        finished_at=found.finished_at,
    )


def _result(stored: Any) -> ItemResult | None:
    with suppress(ValidationError):
        return convert(stored, ItemResult)
    return None


def batch_detail(redactor: Redactor, raw: bytes, at: Address, item: int | None = None) -> Detail:
    typed = open_bridged(_TYPED, raw, at).data
    found = open_bridged(_LOOSE, raw, at).data
    asked = {entry.id: entry for entry in typed.request.tasks}
    facts, texts = [], []
    for entry in found["tasks"]:
        request = asked.get(entry["id"], _Asked(entry["id"]))
        facts.append(
            redactor.picked(
                entry,
                "id run_id state provider model effort reason queue_wait_ms duration_ms "
                "round_commitments observed_children",
            )
            | redactor.picked(request.task, "role risk complexity escalate pool dataClass")
        )
        texts.append(
            redactor.picked(entry, "id result")
            | redactor.json({"scope": request.scope, "prompt": request.prompt})
        )
    if item is not None:
        return Detail(
            facts={"item": facts[item]}, texts={"prompt": texts[item]["prompt"], "output": ""}
        )
    prompt, output = map(redactor.text, batch_text(raw, at))
    return Detail(
        facts=redactor.picked(found["request"], "max_tokens spread")
        | {"deadline_at": typed.deadline_at, "items": facts},
        texts={"prompt": prompt, "output": output, "results": texts},
    )


def batch_text(raw: bytes, at: Address) -> tuple[str, str]:
    """The batch's prompt, and a line for each item that has a result."""
    typed = open_bridged(_TYPED, raw, at).data
    items = open_bridged(_LOOSE, raw, at).data["tasks"]
    lines = (
        f"{item['id']}: {result.get('summary')}\n"
        for item in items
        if isinstance(result := item.get("result"), dict) and isinstance(result.get("summary"), str)
    )
    return typed.request.brief, "".join(lines)
