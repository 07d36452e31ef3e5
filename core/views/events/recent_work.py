"""Lists a source's recent work, as `events_of` takes it."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.events.decide import Work
from routedeck.core.views.lookups import first_event_since
from routedeck.core.views.rows import ReviewRow, Row, WorkflowRow
from routedeck.core.views.source import SourceSnapshot

_KINDS = "('run', 'review', 'batch', 'race', 'trial', 'workflow', 'question')"
# The plus keeps SQLite from walking the index of every subject.
_RECENT = f"""
    WITH changed AS (SELECT +subject AS name, max(at) AS at FROM events WHERE seq >= ? GROUP BY 1)
    SELECT kind, id, CAST(facts AS BLOB), open, at FROM changed CROSS JOIN records
        ON kind = substr(name, 1, instr(name, '/') - 1) AND id = substr(name, instr(name, '/') + 1)
        WHERE +kind IN {_KINDS} AND NOT open
    UNION ALL SELECT kind, id, CAST(facts AS BLOB), open,
        (SELECT at FROM events WHERE subject = kind || '/' || id ORDER BY seq DESC LIMIT 1)
        FROM records WHERE open AND kind IN {_KINDS}
"""
_STOPS = ("reconcile", "limit", "clarification")
"""These questions are recorded in one transaction with the ending that they are about."""
_WITH_THE_ENDING_MS = 250


class _Execution(Struct, gc=False):
    finished_at: int | None = None


class _Facts(Struct, gc=False):
    """The few fields that are needed, of any of these kinds of record."""

    kind: str | None = None
    state: str | None = None
    created_at: int = 0
    finished_at: int | None = None
    execution: _Execution | None = None
    about: str = ""
    subject: str | None = None
    parent: str | None = None
    batch: str | None = None
    race: str | None = None
    trial: str | None = None
    workflow: str | None = None
    review: str | None = None
    last_review: str | None = None


def journal_work(journal: JournalReader, since: int, *, engine_alive: bool) -> Iterator[Work]:
    decode = msgspec.json.Decoder(_Facts).decode
    rows = journal.database.execute(_RECENT, [first_event_since(journal, since)])
    try:
        found = [(kind, name, decode(facts), bool(on), at) for kind, name, facts, on, at in rows]
        asked = {(one.about, one.created_at) for _, _, one, _, _ in found if one.kind in _STOPS}
        asked_at = dict(sorted(asked))
        for kind, name, facts, unfinished, changed_at in found:
            ended_at = (facts.execution or facts).finished_at
            at = changed_at if unfinished or facts.state == "PLANNED" else ended_at
            if kind == "question" or at is None or (at < since and not unfinished):
                continue
            jobs = (*_jobs(facts), facts.parent, facts.review, facts.last_review)
            if kind == "review":
                query = "SELECT facts FROM records WHERE kind = 'run' AND id = ?"
                jobs += _jobs(decode(journal.value(query, [facts.subject]) or "{}"))
            with_question = abs(at - asked_at.get(name, 0)) < _WITH_THE_ENDING_MS
            yield Work(name, at, jobs, unfinished, unfinished and not engine_alive, with_question)
    except msgspec.MsgspecError as error:
        raise JournalDamaged(f"a record cannot be read ({error})") from None


def _jobs(facts: _Facts) -> tuple[str | None, ...]:
    return facts.batch, facts.race, facts.trial, facts.workflow


def snapshot_work(snapshot: SourceSnapshot, since: int) -> dict[Work, Row]:
    """Work is named by its row's key, since ids are unique only for one owner."""
    found: dict[Work, Row] = {}
    runs = [
        (row, at)
        for row in snapshot.runs
        if (at := row.finished_at or row.heard_at or row.created_at or 0) >= since
        or row.status in ACTIVE
    ]
    keys = {(row.owner, row.id): row.key for row, _ in runs}
    sessions = {row.id: row.key for row, _ in runs if row.kind in ("session", "child")}
    review_of: dict[tuple[str | None, str], str] = {}
    of_steps: list[ReviewRow | WorkflowRow] = [*snapshot.reviews, *snapshot.workflows]
    for job in of_steps:
        at = (job.finished_at if isinstance(job, ReviewRow) else job.updated_at) or 0
        if at >= since or job.status in ACTIVE:
            found[Work(job.key, at, (sessions.get(job.owner or ""),), job.status in ACTIVE)] = job
            review_of |= {(job.owner, step): job.key for step in getattr(job, "steps", ())}
    for row, at in runs:
        jobs = [sessions.get(name or "") for name in (row.owner, row.parent) if name != row.id]
        jobs += keys.get((row.owner, row.batch or "")), review_of.get((row.owner, row.id))
        waits = row.status == "waiting"
        part_of = () if waits else tuple(job for job in jobs if job != row.key)
        found[Work(row.key, at, part_of, row.status in ACTIVE and not waits)] = row
    return found
