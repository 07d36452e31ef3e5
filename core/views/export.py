"""Gathers all that is on record about a run or a review, from either source."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from routedeck.core import VERSION
from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.model.records import Run
from routedeck.core.text.free_text import free_fields
from routedeck.core.views.rows import ReviewRow, Row, RunRow, TranscriptEntry
from routedeck.core.views.views import Views


def export_of(views: Views, row: Row) -> dict[str, Any]:
    """The record as `show` has it, with the runs and the reviews that belong to it."""
    journal = views.local.journal
    if not isinstance(row, RunRow | ReviewRow):
        hint = Fix("show", row.id, {"json": True})
        raise BadInput("NOT_EXPORTABLE", f'"{row.id}" is neither a run nor a review.', hint)
    with journal.consistent():
        runs, reviews = (_ours if row.source == "local" else _theirs)(views, row)
        head = journal.value("SELECT hash FROM events ORDER BY seq DESC LIMIT 1")
        return {
            **views.whole(row),
            "runs": [views.whole(run) | {"transcript": _transcript(views, run)} for run in runs],
            "reviews": [views.whole(review) for review in reviews],
            "exported": {
                "at": now(),
                "by": f"routedeck {VERSION}",
                "head": head if row.source == "local" else None,
                "metadata_only": views.metadata_only,
            },
        }


def _ours(views: Views, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
    journal = views.local.journal
    subject = row.subject if isinstance(row, ReviewRow) else row.id
    run = journal.require(Run, subject, skip=free_fields(Run))
    family = journal.family_of(run.id)
    if isinstance(row, ReviewRow):
        runs, reviews = (
            [one for one in family if one.id == run.id or one.review == row.id],
            [row.id],
        )
    else:
        runs = [one for one in family if one.thread_id == run.thread_id]
        thread = {one.id for one in runs}
        reviews = [one.review for one in family if one.review and one.subject in thread]
    return [views.find(one.id) for one in runs], list(map(views.find, dict.fromkeys(reviews)))


def _theirs(views: Views, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
    if isinstance(row, RunRow):
        found = views.find_foreign(row.id, row.owner)
        return [row], [one for one in found if isinstance(one, ReviewRow)]
    steps = (one for name in row.steps for one in views.find_foreign(name, row.owner))
    return [one for one in steps if isinstance(one, RunRow)], [row]


def _transcript(views: Views, run: Row) -> list[TranscriptEntry]:
    assert isinstance(run, RunRow)
    transcript = views.transcript(run, tail=False)
    batches = iter(lambda: transcript.read() or None, None) if transcript else ()
    return list(_joined(entry for batch in batches for entry in batch if entry.text))


def _joined(entries: Iterator[TranscriptEntry]) -> Iterator[TranscriptEntry]:
    for kind, alike in groupby(entries, lambda entry: entry.kind):
        first, *rest = alike
        if kind in ("text", "thought"):
            yield TranscriptEntry(
                kind, first.text + "".join(entry.text for entry in rest), first.at
            )
        else:
            yield from (first, *rest)
