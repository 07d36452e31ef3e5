"""Checks that the journal is what its chain of events says, one record at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from routedeck.core.base.clock import now
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.journal.kinds import RECORD_TYPES, kind_of, load_record
from routedeck.core.journal.outcomes import REPOSITORIES_SUBJECT, OutcomeTable
from routedeck.core.journal.projection import (
    PROJECTION_SUBJECT,
    HourlySpending,
    events_of,
    recorded_projection,
)
from routedeck.core.journal.reader import UNREADABLE, JournalReader
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.routes import Attestation, Evidence
from routedeck.core.model.records.runs import Run
from routedeck.core.model.sort_key import FINISHED, UNFINISHED
from routedeck.core.rules.evidence import validity
from routedeck.core.text.free_text import free_fields

_Fields = dict[str, Any]
_decode = msgspec.json.decode


class Verified(Struct, frozen=True, kw_only=True):
    verified: bool = True
    head: str | None
    """The last event's hash."""
    events: int
    records: int
    unsealed: list[str]
    """Runs in a turn, whose newest chunks are not sealed yet."""


def verify_journal(
    journal: JournalReader,
    noted_head: str | None = None,
    on_step: Callable[[str], object] = lambda _what: None,
) -> Verified:
    """Raises a `Problem` that names the first altered record. `noted_head` may be a start."""
    with journal.consistent():
        audit = _Audit(journal, on_step)
        head = audit.check_chain(noted_head)
        audit.check_state()
        return Verified(
            head=head, events=audit.events, records=audit.records, unsealed=audit.unsealed
        )


def _altered(subject: str | None, what: str) -> Problem:
    is_evidence = str(subject).startswith("evidence/")
    return Problem(
        "EVIDENCE_MUTATED" if is_evidence else "RECORD_ALTERED",
        f"{subject or 'The journal'} was altered: {what}.",
        "Restore the journal from a backup, or move it away to start an empty one.",
        {"verified": False, "record": subject},
    )


@contextmanager
def _readable(subject: str) -> Iterator[None]:
    try:
        yield
    except UNREADABLE:
        raise _altered(subject, "it cannot be read") from None


class _Audit:
    def __init__(self, journal: JournalReader, on_step: Callable[[str], object]) -> None:
        self._on_step = on_step
        self.events = self.records = 0
        self.unsealed: list[str] = []
        self._journal, self._rows = journal, journal.database.execute
        with _readable(PROJECTION_SUBJECT):
            self._projection = recorded_projection(journal)
        self._spending = HourlySpending(self._projection)
        self._evidence = lru_cache(1000)(lambda name: journal.get(Evidence, name))
        self._unfinished: set[tuple[str, str]] = set()
        self._newest_birth = 0

    def check_chain(self, noted_head: str | None) -> str | None:
        previous, found = "", noted_head is None
        for *event, stored in self._rows("SELECT * FROM events ORDER BY seq"):
            self.events += 1
            self._on_step("events")
            if event[0] != self.events:
                self.check_state()  # which can tell whose event it was
                raise _altered(None, f"event {self.events} is missing")
            if stored != digest(previous, *event):
                raise _altered(str(event[3]), f"event {event[0]} does not match its hash")
            previous = stored
            found = found or stored.startswith(noted_head)
        if not found:
            raise Problem(
                "HEAD_NOT_FOUND",
                "That head is not in the journal, so the journal was cut short or rewritten.",
                "If the head came from another routedeck home, verify there.",
                {"verified": False, "record": None},
            )
        return previous or None

    def check_state(self) -> None:
        for kind, name, *columns in self._rows("SELECT * FROM records ORDER BY rowid"):
            with _readable(f"{kind}/{name}"):
                self._check_record(RECORD_TYPES[kind], name, *columns)
            self.records += 1
            self._on_step("records")
        self._check_order()
        self._check_strays()
        self._check_spending()
        self._check_outcomes()

    def _check_record(
        self, kind: type[Record], name: str, facts: str, contents: str, *columns: Any
    ) -> None:
        subject = f"{kind_of(kind)}/{name}"
        record, content_ids = self._replay(kind, subject)
        stored = _decode(facts)
        plain = stored.keys() <= set(kind.__struct_fields__) - free_fields(kind)
        # SQLite reads the first of two equal keys, and msgspec the last.
        plain = plain and msgspec.json.encode(stored).decode() == facts
        texts = {field: getattr(record, field) for field in content_ids}
        if not (
            plain
            and contents == msgspec.json.encode(content_ids, order="sorted").decode()
            and msgspec.structs.replace(load_record(kind, stored), **texts) == record
        ):
            raise _altered(subject, "it does not match its events")

        if not self._projection.matches(self._journal, record, list(columns)):
            raise _altered(subject, "its index columns do not match it")
        _, tag, is_open, *_ = columns
        if is_open:
            self._unfinished.add((kind_of(kind), tag))
        if kind is Evidence and validity(self._journal.get(Evidence, name), now()) == "altered":
            raise _altered(subject, "its id is not the digest of its content")
        if isinstance(record, Run):
            self._check_grounds(record)

    def _replay(self, kind: type[Record], subject: str) -> tuple[Record, dict[str, int]]:
        """The record that its events add up to, and the id of each of its texts."""
        events = events_of(self._journal, subject)
        self._spending.add(kind, events)
        fields: _Fields = {}
        content_ids: dict[str, int] = {}
        kept: list[tuple[int, str]] = []
        seals: list[int] = []
        for number, (seq, _, facts, digests) in enumerate(events):
            if number == 0:
                # The order of rows says which evidence is the latest.
                if seq < self._newest_birth:
                    raise _altered(subject, "it is out of order")
                self._newest_birth = seq
            fields |= facts
            if facts.get("forgotten"):
                kept, seals = [], []
            for field, entry in digests.items():
                content_ids.pop(field, None)
                if entry:
                    content_ids[field] = entry[0]
                    kept.append(entry)
                    seals += [entry[0]] if kind is Run and field == "seal" else []
        if not fields:
            raise _altered(subject, "no event made it")

        bodies = self._bodies(subject, dict(kept), {*content_ids.values(), *seals})
        texts = {field: bodies[content] for field, content in content_ids.items()}
        record = load_record(kind, fields | texts)
        if isinstance(record, Run):
            self._check_transcript(record, [tuple(bodies[content]) for content in seals])
        return record, content_ids

    def _bodies(self, subject: str, due: dict[int, str], wanted: set[int]) -> dict[int, Any]:
        bodies = {}
        query = "SELECT id, salt, body FROM contents WHERE subject = ?"
        for content, salt, body in self._rows(query, [subject]):
            if due.pop(content, None) != digest(salt, body):
                raise _altered(subject, f"text {content} does not match an event's digest")
            if content in wanted:
                bodies[content] = _decode(body)
        if due:
            raise _altered(subject, f"text {min(due)} is gone, and no event forgot it")
        return bodies

    def _check_transcript(self, run: Run, seals: list[Any]) -> None:
        before = None
        for seal in seals:
            if self._journal.extend_seal(run.id, before, seal[0]) != seal:
                raise _altered(f"run/{run.id}", "its transcript does not match its seal")
            before = seal
        query = "SELECT DISTINCT turn FROM pieces WHERE run = ? AND id > ?"
        if turns := self._journal.column(query, [run.id, before[0] if before else -math.inf]):
            if run.state != "RUNNING" or turns != [run.turns]:
                raise _altered(f"run/{run.id}", "its transcript continues past its seal")
            self.unsealed.append(run.id)

    def _check_grounds(self, run: Run) -> None:
        # Changes made elsewhere are a run that no route made.
        relied_on = [run.evidence_id] if run.route.id else []
        earlier = [move.evidence_id for move in run.failovers]
        earlier += (move.evidence_id for move in run.handovers)
        for name in (*relied_on, *earlier):
            with _readable(f"evidence/{name}"):
                evidence = self._evidence(name)
            if evidence is None:
                raise _altered(f"evidence/{name}", f"run {run.id} depends on it, and it is gone")
            if name in relied_on and evidence.fingerprint != run.route.fingerprint:
                raise _altered(f"evidence/{name}", f"it is not about the route of run {run.id}")
        for name in run.attestation_ids:
            if self._journal.get(Attestation, name) is None:
                raise _altered(f"attestation/{name}", f"run {run.id} depends on it, and it is gone")

    def _check_order(self) -> None:
        query = "SELECT kind, id, tag, substr(place, 1, 1) FROM records WHERE place != ''"
        for kind, name, tag, first in self._rows(query):
            if first != (UNFINISHED if (kind, tag) in self._unfinished else FINISHED):
                raise _altered(f"{kind}/{name}", "its place in the list does not match it")

    def _check_strays(self) -> None:
        """Checks that no row belongs to a missing record."""
        for table, subject in (
            ("events", "subject"),
            ("contents", "subject"),
            ("pieces", "'run/' || run"),
        ):
            query = (
                f"SELECT name FROM (SELECT {subject} AS name FROM {table} GROUP BY "
                f"{subject.rpartition(' ')[2]}) WHERE NOT EXISTS (SELECT 1 FROM records WHERE "
                "kind = substr(name, 1, instr(name, '/') - 1) "
                "AND id = substr(name, instr(name, '/') + 1)) AND name IS NOT ? AND name IS NOT ?"
            )
            recordless = (
                [PROJECTION_SUBJECT, REPOSITORIES_SUBJECT] if table == "events" else [""] * 2
            )
            if (name := self._journal.value(query, recordless)) is not None:
                raise _altered(str(name), f"it has {table}, and no current state")

    def _check_spending(self) -> None:
        for hour in self._spending.wrong_hours(self._journal):
            raise _altered(f"spending/{hour}", "it does not match the runs and probes")

    def _check_outcomes(self) -> None:
        with _readable(REPOSITORIES_SUBJECT):
            task = OutcomeTable(self._journal).first_wrong()
        if task is not None:
            raise _altered(task, "its part in the scores does not match its events")
