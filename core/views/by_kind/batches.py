"""Turns a batch into a row that holds each item's result."""

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import Status
from routedeck.core.rules.batch_results import item_state, read_result
from routedeck.core.views.rows import BatchItemRow, BatchRow

_STATUS: dict[str, Status] = {
    "COMPLETED": "done",
    "INCOMPLETE": "partial",
    "INTERRUPTED_UNKNOWN": "unknown",
}


def batch_row(batch: Batch, journal: JournalReader, *, engine_alive: bool) -> BatchRow:
    return BatchRow(
        id=batch.id,
        source="local",
        key=f"batch/{batch.id}",
        place=f"{batch.created_at:013d}{batch.id}",
        forgotten=batch.forgotten,
        state=batch.state,
        status=_STATUS.get(batch.state, "working" if engine_alive else "lost"),
        brief=batch.brief,
        tasks=tuple(_item_row(batch, item, journal) for item in batch.items),
        created_at=batch.created_at,
        finished_at=batch.finished_at,
    )


def _item_row(batch: Batch, item: str, journal: JournalReader) -> BatchItemRow:
    run = journal.get(Run, batch.runs.get(item, ""), skip=("prompt",))
    if run is None:
        return BatchItemRow(id=item, state=batch.items[item], why=batch.refusals.get(item))
    not_started = batch.items[item] == "NOT_STARTED"  # It may have been resumed since.
    return BatchItemRow(
        id=item,
        state=item_state(run) if batch.active or not_started else batch.items[item],
        run=run.id,
        route=run.route.id,
        result=read_result(run.output) if run.state == "COMPLETED" else None,
        why=run.message,
    )
