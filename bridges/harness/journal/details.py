"""Reads a journal row's detail and transcript from its file, on demand."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import Stamp
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal import assignments, batches, routes, tasks
from routedeck.bridges.harness.journal.owner import OwnerRecords
from routedeck.bridges.harness.journal.reviews import Loop
from routedeck.bridges.harness.journal.transcript import Reading, RecordTranscript
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import BatchRow, Detail


def detail_of(redactor: Redactor, owner: OwnerRecords, key: str) -> Detail | None:
    if key in owner.runs:
        return _run_detail(redactor, owner, key)
    if loop := owner.loops.get(key):
        return _loop_detail(redactor, owner, loop)
    for record in list(owner.qualifications.records.values()):
        if record.key == key:
            detail = routes.route_detail(redactor, owner.qualifications, record)
            file = redactor.text(f"{owner.qualifications.folder}/{record.last}")
            return replace(detail, facts=detail.facts | {"file": file})
    return None


def batches_of(redactor: Redactor, owner: OwnerRecords) -> Iterator[BatchRow]:
    for row, store, record in owner.runs.values():
        if row.kind == "batch" and not record.error_code:
            with suppress(Unreadable):
                yield batches.batch_row(redactor, row, *store.bytes_of(record, record.revision))


def transcript_of(redactor: Redactor, owner: OwnerRecords, key: str) -> RecordTranscript:
    seen: tuple[Stamp | None, bool] | None = None

    def poll() -> Reading | None:
        nonlocal seen
        if (found := owner.runs.get(key)) is None:
            return None
        row, store, record = found
        growing = row.status in ACTIVE
        if seen == (record.stamp, growing):
            return None
        seen = record.stamp, growing
        if key != record.key:
            return _run_detail(redactor, owner, key).texts.get("prompt", ""), "", growing
        text = {owner.tasks: tasks.task_text, owner.batches: batches.batch_text}.get(
            store, assignments.assignment_text
        )
        with suppress(Unreadable):
            return *text(*store.bytes_of(record, record.revision)), growing
        return None

    return RecordTranscript(redactor, poll)


def _run_detail(redactor: Redactor, owner: OwnerRecords, key: str) -> Detail:
    """A run's detail. For a damaged record, that of its last readable revision."""
    if (found := owner.runs.get(key)) is None:
        return Detail()
    _, store, record = found
    detail = Detail(texts={"prompt": "", "output": ""})
    # The id may have been forgotten and reused for a shorter batch since the row was made.
    with suppress(Unreadable, IndexError):
        raw, at = store.bytes_of(record, record.revision)
        if store is owner.tasks:
            detail = tasks.task_detail(redactor, raw, at)
        elif store is owner.batches:
            item = None if key == record.key else int(key.rpartition(":")[2])
            detail = batches.batch_detail(redactor, raw, at, item)
        else:
            detail = assignments.assignment_detail(redactor, raw, at)
    file = redactor.text(f"{store.folder}/{record.last}")
    return replace(detail, facts=detail.facts | {"revision": record.revision or None, "file": file})


def _loop_detail(redactor: Redactor, owner: OwnerRecords, loop: Loop) -> Detail:
    details = {at: _run_detail(redactor, owner, loop.runs[at].key) for at in sorted(loop.runs)}
    compactions = [
        {"cycle": number, "run_id": run.id, "by": f"{run.provider}/{run.model}"}
        | {"applied": run.status == "done", "reason": detail.facts.get("compaction_reason")}
        | redactor.picked(detail.facts.get("compaction"), "original_chars compacted_chars")
        for (number, kind), detail in details.items()
        if kind == "compact" and (run := loop.runs[number, kind])
    ]
    reviews = [detail for (_, kind), detail in details.items() if kind == "review"]
    objective = reviews[0].texts.get("objective")
    return Detail(
        facts={
            "rebuilt_from": [loop.runs[at].id for at in details if not loop.single],
            "verdict_sources": [review.facts.get("verdict_source") for review in reviews],
            "compactions": compactions,
        },
        texts=redactor.picked(objective, "acceptance"),
    )
