"""Small journal queries for front ends, which hold no SQL of their own."""

from bisect import bisect_left
from typing import TypeVar

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.base import Record

_R = TypeVar("_R", bound=Record)


def json_field(path: str) -> str:
    """Return the SQL for one field of a record."""
    return f"json_extract(facts, '$.{path}')"


def latest_with_prefix(
    journal: JournalReader, kind: type[_R], prefix: str, limit: int, *, unfinished: bool
) -> list[_R]:
    """Return the newest records whose id starts with `prefix`."""
    condition = "open" if unfinished else "1"
    clause = f"{condition} AND id BETWEEN ? AND ? ORDER BY rowid DESC LIMIT {limit}"
    return journal.select(kind, clause, [prefix, f"{prefix}\U0010ffff"], skip=BULKY_FIELDS)


def latest_from_mcp(
    journal: JournalReader, kind: type[_R], folder: str, limit: int, *, tools: bool | None = None
) -> list[_R]:
    """Return the newest records that MCP clients in this folder started.

    `tools` keeps only runs with tools, or only those without.
    """
    # Spelled as in the index records_by_origin, or SQLite would not use it.
    here = f"""instr(facts, '"origin":') AND {json_field("origin.folder")} = ?"""
    if tools is not None:
        here += f" AND {json_field('kind')} {'!=' if tools else '='} 'ask'"
    newest = f"{here} ORDER BY rowid DESC LIMIT {limit}"
    return journal.select(kind, newest, [folder], skip=BULKY_FIELDS)


def last_prompt(journal: JournalReader, run_id: str, length: int) -> str | None:
    """Return the start of the latest prompt that the run was sent."""
    query = "SELECT substr(text, 1, ?) FROM pieces WHERE run = ? AND kind = 'prompt'"
    start: str | None = journal.value(f"{query} ORDER BY id DESC LIMIT 1", [length, run_id])
    return start


def tool_call_count(journal: JournalReader, run_id: str) -> int:
    query = "SELECT count(*) FROM pieces WHERE run = ? AND kind = 'tool'"
    return int(journal.value(query, [run_id]))


def is_probing(journal: JournalReader) -> bool:
    return bool(journal.value("SELECT 1 FROM probing"))


def last_row_number(journal: JournalReader, table: str) -> int:
    """Return a table's row count without scanning it. Rows are numbered as they are added."""
    return int(journal.value(f"SELECT max(rowid) FROM {table}") or 0)


def database_damage(journal: JournalReader) -> str | None:
    """Return the first error that SQLite's quick check finds."""
    result: str = journal.value("PRAGMA quick_check(1)")
    return None if result == "ok" else " ".join(result.split())


def first_event_since(journal: JournalReader, since: int) -> int:
    """Return the number of the first event at or after this time."""
    last = journal.value("SELECT ifnull(max(seq), 0) FROM events")
    query = "SELECT at FROM events WHERE seq >= ? ORDER BY seq LIMIT 1"
    return bisect_left(range(last + 1), since, key=lambda seq: journal.value(query, [seq]) or 0)
