"""Gathers all that is on record about a run or a review, from any source."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from routedeck.core import VERSION
from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.views.rows import ReviewRow, Row, RunRow, TranscriptEntry
from routedeck.core.views.source import entries_of
from routedeck.core.views.views import Views


def export_of(views: Views, row: Row) -> dict[str, Any]:
    """Return the record as `show` prints it, with the runs and the reviews that belong to it."""
    journal = views.local.journal
    if not isinstance(row, RunRow | ReviewRow):
        hint = Fix("show", row.id, {"json": True})
        raise BadInput("NOT_EXPORTABLE", f'"{row.id}" is neither a run nor a review.', hint)
    with journal.consistent():
        runs, reviews = views.export_rows(row)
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


def _transcript(views: Views, run: Row) -> list[TranscriptEntry]:
    assert isinstance(run, RunRow)
    transcript = views.transcript(run, tail=False)
    entries = entries_of(transcript) if transcript else ()
    return list(_joined(entry for entry in entries if entry.text))


def _joined(entries: Iterator[TranscriptEntry]) -> Iterator[TranscriptEntry]:
    for kind, alike in groupby(entries, lambda entry: entry.kind):
        first, *rest = alike
        if kind in ("text", "thought"):
            yield TranscriptEntry(
                kind, first.text + "".join(entry.text for entry in rest), first.at
            )
        else:
            yield from (first, *rest)
