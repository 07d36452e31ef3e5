"""Finds the runs that saw a file, for the `file` term of a query."""

import os
import re
from functools import lru_cache
from pathlib import PurePath

import msgspec

from routedeck.core.journal.reader import JournalReader
from routedeck.core.views.lookups import json_field
from routedeck.core.views.rows import RunRow
from routedeck.core.views.source import Source, entries_of


def runs_that_saw(journal: JournalReader, file: str) -> set[str]:
    """Return the runs that changed the file, named it to a tool, or were given such work."""
    rows = journal.database.execute
    name, quoted = PurePath(file).name, msgspec.json.encode(file).decode()
    changing = (
        "SELECT r.id FROM records r CROSS JOIN contents c "
        "ON c.id = json_extract(r.contents, '$.files') "
        """WHERE +r.kind = 'run' AND instr(r.contents, '"files"') AND instr(c.body, ?)"""
    )
    changed = set(journal.column(changing, [quoted]))
    calls = (
        f"SELECT run, text, {json_field('scope.cwd')}, {json_field('worktree')} FROM pieces "
        "INDEXED BY tool_calls CROSS JOIN records r ON r.kind = 'run' AND r.id = run "
        "WHERE pieces.kind = 'tool' AND instr(text, ?)"
    )
    saw = changed | {
        run
        for run, call, folder, worktree in rows(calls, [name])
        if _mention(file, folder, worktree).search(call)
    }
    links = ", ".join(map(json_field, ("subject", "continues", "forked_from")))
    below = f"SELECT id, {links} FROM records WHERE +kind = 'run' AND tag != id ORDER BY rowid"
    for run, subject, *origins in rows(below):
        # A reviewer gets the diff; a fork or a revision gets the whole conversation.
        if subject in changed or not saw.isdisjoint(origins):
            saw.add(run)
    return saw


def named_to_a_tool(source: Source, row: RunRow, file: str, folder: str) -> bool:
    """Whether an external run's transcript has a tool call that names the file."""
    if row.kind not in ("session", "child"):
        return False  # Only session logs hold tool calls.
    entries, mention = entries_of(source.transcript(row, tail=False)), _mention(file, folder, None)
    return any(entry.kind == "tool" and mention.search(entry.text) for entry in entries)


@lru_cache(256)
def _mention(file: str, folder: str, worktree: str | None) -> re.Pattern[str]:
    """Return a pattern for the file among a tool's arguments, a shell command's words included."""
    spellings = [file]
    if folder:
        relative = os.path.relpath(file, folder)
        spellings += (relative, f"./{relative}")
        spellings += [os.path.normpath(PurePath(worktree, relative))] if worktree else []
    return re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, spellings))})(?![\w/-]|\.\w)")
