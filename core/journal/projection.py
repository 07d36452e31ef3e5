"""What the journal derives for look-ups: the last columns of `records`, and `spending`."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from routedeck.core.base.clock import HOUR_MS
from routedeck.core.journal.kinds import kind_of, load_record
from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval, Dismissal, Question, Trust
from routedeck.core.model.records.plans import Attempt, Version, Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Attestation, Evidence
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import STATUS_WORDS, status_key
from routedeck.core.model.records.trials import Trial, TrialAttempt
from routedeck.core.model.sort_key import FINISHED, UNFINISHED, sort_key, sort_key_under
from routedeck.core.model.usage import Usage

PROJECTION_SUBJECT = "journal/projection"
"""The subject of the event that records a rebuild. It has no row in `records`."""


class Event(NamedTuple):
    seq: int
    at: int
    facts: dict[str, Any]
    digests: dict[str, Any]


class Projection(Struct, frozen=True, kw_only=True):
    """The rules by which look-ups were derived. `verify` checks a journal by its own rules.

    To change what a method returns, raise `CURRENT.version` and `FORMAT`, and keep the old result
    for lower versions. A renamed status word needs neither. The engine rebuilds in both cases.
    """

    version: int
    status_words: dict[str, str]

    def sort_key_and_tag(self, journal: JournalReader, record: Record) -> tuple[str, str]:
        """Returns a new record's sort key, and the tag that groups it with others."""
        match record:
            case Run(under=str(under)):
                query = "SELECT place, tag FROM records WHERE kind = 'run' AND id = ?"
                above, family = journal.database.execute(query, [under]).fetchone()
                return sort_key_under(above, record.created_at, record.id), family
            case Run() | Review() | Workflow():
                return sort_key(record.created_at, record.id, active=record.active), record.id
            case Version() | Attempt():
                return "", record.workflow
            case Trial():
                return "", record.repository
            case TrialAttempt():
                return "", record.trial
            case Evidence():
                return "", record.fingerprint
            case Attestation():
                return "", record.identity
            case Trust():
                return "", record.path
            case Dismissal():
                return "", record.review
            case Question():
                return "", record.about
            case Approval():
                return "", record.run
        return "", ""

    def columns(self, record: Record) -> tuple[bool, str, str]:
        """Whether it is unfinished, and the metadata and the free text that a filter matches."""
        match record:
            case Run(route=route):
                status = self.status_words[status_key(record)]
                words = _fold(record.id, record.kind, record.state, status)
                words = _fold(words, route.id, route.provider, route.model, record.scope.cwd)
                return record.active, words, _fold(record.intent, record.excerpt)
            case Review():
                return record.active, _fold(record.id, record.subject, record.stop), ""
            case Workflow():
                words = _fold(record.id, record.state, record.pattern, record.disposition)
                return record.active, words, _fold(record.excerpt)
            case Batch() | Race():
                return record.active, "", ""
            case Trial():
                return record.active, "", ""
            case Attestation() | Approval() | Question() | Trust() | Dismissal():
                return record.state == "requested", "", ""
        return False, "", ""

    def spent(self, record: Record | None) -> tuple[float, int, int]:
        """Known dollars, tokens, and 1 for a run that reached a model at an unknown price."""
        if not isinstance(record, Run | Evidence):
            return 0, 0, 0
        usage = record.usage or Usage()
        reached = isinstance(record, Run) and bool(record.usage or record.output)
        unpriced = reached and usage.cost_usd is None and not usage.subscription
        return usage.cost_usd or 0, usage.tokens, int(unpriced)

    def spent_between(self, before: Record | None, after: Record) -> list[float]:
        pairs = zip(self.spent(before), self.spent(after), strict=True)
        return [max(0, new - old) for old, new in pairs]

    def matches(self, journal: JournalReader, record: Record, stored: list[Any]) -> bool:
        """Whether a row's look-up columns follow from its record.

        The first character of a place is left out, since it moves with the record's family.
        """
        stored_place, *others = stored
        due_place, due_tag = self.sort_key_and_tag(journal, record)
        due = (len(due_place), due_place[1:], due_tag, *self.columns(record))
        return (len(stored_place), stored_place[1:], *others) == due


CURRENT = Projection(version=1, status_words={**STATUS_WORDS})
FIRST = Projection(
    version=1,
    status_words={
        "QUEUED": "queued",
        "RUNNING": "working",
        "PLANNED": "waiting",
        "NOT_STARTED": "cancelled",
        "COMPLETED": "done",
        "PARTIAL": "partial",
        "PARTIAL_NEEDS_RECONCILIATION": "partial",
        "PARTIAL_NO_PROGRESS": "partial",
        "FAILED": "failed",
        "INTERRUPTED_UNKNOWN": "unknown",
        "CANCELLED": "cancelled",
    },
)
"""The rules of a journal that records no rebuild. Never edit them."""


def recorded_projection(journal: JournalReader) -> Projection:
    """Reads the journal's rules from the hash chain, where an edit would be detected."""
    query = "SELECT facts FROM events WHERE subject = ? ORDER BY seq DESC LIMIT 1"
    facts = journal.value(query, [PROJECTION_SUBJECT])
    try:
        return FIRST if facts is None else msgspec.json.decode(facts, type=Projection)
    except (msgspec.MsgspecError, TypeError) as error:
        raise JournalDamaged(f"{PROJECTION_SUBJECT} cannot be read ({error})") from None


def events_of(journal: JournalReader, subject: str) -> list[Event]:
    query = "SELECT seq, at, facts, digests FROM events WHERE subject = ? ORDER BY seq"
    return [
        Event(seq, at, msgspec.json.decode(facts), msgspec.json.decode(digests))
        for seq, at, facts, digests in journal.database.execute(query, [subject])
    ]


class HourlySpending:
    """The `spending` table as the events add up to it."""

    def __init__(self, projection: Projection) -> None:
        self._projection = projection
        self.hours: defaultdict[int, list[float]] = defaultdict(lambda: [0, 0, 0])

    def add(self, record_type: type[Record], events: Iterable[Event]) -> None:
        """Counts all the events of one record."""
        fields: dict[str, Any] = {}
        counted: Record | None = None
        for event in events:
            fields |= event.facts
            if record_type is Run and "output" in event.digests:
                # Only the presence of an answer matters here, and its text may be forgotten.
                fields["output"] = "…" if event.digests["output"] else ""
            if "usage" in event.facts or "output" in event.digests:
                before, counted = counted, load_record(record_type, fields)
                for column, amount in enumerate(self._projection.spent_between(before, counted)):
                    self.hours[event.at // HOUR_MS][column] += amount

    def wrong_hours(self, journal: JournalReader) -> list[int]:
        """The hours for which the table holds something else."""
        stored = {hour: sums for hour, *sums in journal.database.execute("SELECT * FROM spending")}
        return [
            hour
            for hour in sorted(stored.keys() | self.hours.keys())
            if not all(map(_is_close, stored.get(hour, (0, 0, 0)), self.hours[hour]))
        ]


def add_spending(journal: JournalReader, hour: int, amounts: list[float]) -> None:
    if any(amounts):
        journal.database.execute(
            "INSERT INTO spending VALUES (?1, ?2, ?3, ?4) ON CONFLICT (hour) DO UPDATE SET "
            "cost_usd = cost_usd + ?2, tokens = tokens + ?3, unpriced = unpriced + ?4",
            [hour, *amounts],
        )


def reorder_family(journal: JournalReader, record: Record) -> None:
    """Sorts a tree among the unfinished work for as long as any of it is unfinished."""
    if isinstance(record, Run | Review | Workflow):
        kind = kind_of(type(record))
        tag = journal.value("SELECT tag FROM records WHERE kind = ? AND id = ?", [kind, record.id])
        family = "kind = ?1 AND tag = ?2"
        active = journal.value(f"SELECT max(open) FROM records WHERE {family}", [kind, tag])
        journal.database.execute(
            "UPDATE records SET place = ?3 || substr(place, 2) "
            f"WHERE {family} AND substr(place, 1, 1) != ?3",
            [kind, tag, UNFINISHED if active else FINISHED],
        )


def _is_close(stored: object, due: float) -> bool:
    return isinstance(stored, int | float) and math.isclose(stored, due)


def _fold(*words: str | None) -> str:
    return " ".join(filter(None, words)).casefold()
