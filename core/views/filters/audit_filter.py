"""Narrows the runs of both sources to answer which model saw what."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import msgspec

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.status import ACTIVE
from routedeck.core.views.journal_source import JournalSource, json_field
from routedeck.core.views.listing import LazyListing, Listing
from routedeck.core.views.rows import Row, RunRow
from routedeck.core.views.source import ExternalSource

_LAST_AT = (
    f"coalesce({json_field('finished_at')}, CASE WHEN open THEN :now END, "
    f"{json_field('created_at')})"
)
_TRIED = f"SELECT json_extract(value, '$.route') FROM json_each({json_field('failovers')})"
_CLAUSES = {
    "folder": f"instr({json_field('scope.cwd')} || '/', rtrim(:folder, '/') || '/') = 1",
    "since": f"{_LAST_AT} >= :since",
    "until": f"{json_field('created_at')} <= :until",
    "route": f"(:route IN ({json_field('route.id')}, {json_field('route.model')}) "
    f"OR :route IN ({_TRIED}))",
    "data_class": f"ifnull({json_field('task.data_class')}, 'public') = :data_class",
}


@dataclass(frozen=True)
class AuditFilter:
    """A run must pass all that is given. Paths are absolute, with links resolved."""

    folder: str | None = None
    file: str | None = None
    since: int | None = None
    until: int | None = None
    route: str | None = None
    data_class: str | None = None

    def ours(self, local: JournalSource, listing: Listing[Row], *, in_text: bool) -> Listing[Row]:
        if self.file and not in_text:
            raise Refusal("METADATA_ONLY", "This monitor does not tell which files a run touched.")
        given = [clause for name, clause in _CLAUSES.items() if vars(self)[name] is not None]
        kept = listing.places(0, len(listing))
        if given:
            # Without the plus, SQLite would jump about the table by an index.
            query = f"SELECT place FROM records WHERE +kind = 'run' AND {' AND '.join(given)}"
            rows = local.journal.database.execute(query, vars(self) | {"now": now()})
            passed = {place for (place,) in rows}
            kept = [place for place in kept if place in passed]
        if self.file:
            saw = set(_who_saw(local.journal, self.file).values())
            kept = [place for place in kept if place in saw]
        return LazyListing(kept, lambda window: local.rows_at("runs", window))

    def theirs(self, source: ExternalSource, rows: Sequence[Row]) -> list[RunRow]:
        if self.data_class:
            return []  # The harness does not record it.
        folders = source.snapshot.folders()
        return [
            row
            for row in rows
            if isinstance(row, RunRow) and self._passes(source, row, folders.get(row.key, ""))
        ]

    def _passes(self, source: ExternalSource, row: RunRow, folder: str) -> bool:
        last_at = now() if row.status in ACTIVE else row.finished_at or row.heard_at
        return (
            (self.folder is None or PurePath(folder).is_relative_to(self.folder))
            and (self.since is None or (last_at or row.created_at or 0) >= self.since)
            and (self.until is None or (row.created_at or 0) <= self.until)
            and (self.route is None or self.route in _routes_of(source, row))
            and (self.file is None or _calls_name(source, row, _mention(self.file, folder, None)))
        )


def _who_saw(journal: JournalReader, file: str) -> dict[str, str]:
    """The place of each run that changed it, named it to a tool, or was handed what those had."""
    rows = journal.database.execute
    name, quoted = PurePath(file).name, msgspec.json.encode(file).decode()
    changed = dict(
        rows(
            "SELECT r.id, place FROM records r CROSS JOIN contents c "
            "ON c.id = json_extract(r.contents, '$.files') "
            """WHERE +r.kind = 'run' AND instr(r.contents, '"files"') AND instr(c.body, ?)""",
            [quoted],
        )
    )
    calls = (
        f"SELECT run, place, text, {json_field('scope.cwd')}, {json_field('worktree')} FROM pieces "
        "INDEXED BY tool_calls CROSS JOIN records r ON r.kind = 'run' AND r.id = run "
        "WHERE pieces.kind = 'tool' AND instr(text, ?)"
    )
    saw = changed | {
        run: place
        for run, place, call, folder, worktree in rows(calls, [name])
        if _mention(file, folder, worktree).search(call)
    }
    links = ", ".join(map(json_field, ("subject", "continues", "forked_from")))
    below = (
        f"SELECT id, place, {links} FROM records WHERE +kind = 'run' AND tag != id ORDER BY rowid"
    )
    for run, place, subject, *origins in rows(below):
        # A reviewer gets the diff; a fork or a revision gets the whole conversation.
        if subject in changed or not saw.keys().isdisjoint(origins):
            saw[run] = place
    return saw


@lru_cache(256)
def _mention(file: str, folder: str, worktree: str | None) -> re.Pattern[str]:
    """Finds the file among a tool's arguments, a shell command's words included."""
    spellings = [file]
    if folder:
        relative = os.path.relpath(file, folder)
        spellings += (relative, f"./{relative}")
        spellings += [os.path.normpath(PurePath(worktree, relative))] if worktree else []
    return re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, spellings))})(?![\w/-]|\.\w)")


def _routes_of(source: ExternalSource, row: RunRow) -> Iterator[Any]:
    yield from (row.route, row.model)
    # A failover begins a round, and only the record's file has the rounds.
    for one in source.detail(row).facts.get("rounds", ()) if row.turns > 1 else ():
        tried = one.get("provider"), one.get("model")
        yield tried[1]
        yield from (it.id for it in source.snapshot.routes if (it.provider, it.model) == tried)


def _calls_name(source: ExternalSource, row: RunRow, mention: re.Pattern[str]) -> bool:
    if row.kind not in ("session", "child"):
        return False  # Only session logs hold tool calls.
    transcript = source.transcript(row, tail=False)
    entries = (entry for batch in iter(lambda: transcript.read() or None, None) for entry in batch)
    return any(entry.kind == "tool" and mention.search(entry.text) for entry in entries)
