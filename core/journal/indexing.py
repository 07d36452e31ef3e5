"""The look-up columns beside each record: its order, its group and the words that find it."""

from routedeck.core.clock import HOUR_MS
from routedeck.core.journal.reader import Reader, kind_of
from routedeck.core.records import (
    Approval,
    Attempt,
    Attestation,
    Batch,
    Evidence,
    Question,
    Record,
    Review,
    Run,
    Version,
    Workflow,
)
from routedeck.core.usage import Usage
from routedeck.core.views.listing import FINISHED, UNFINISHED, place, place_under
from routedeck.core.views.statuses import recorded_status


def place_for(journal: Reader, record: Record) -> tuple[str, str]:
    """A new record's place in its list, and the tag that groups it with others."""
    match record:
        case Run(under=str(under)):
            query = "SELECT place, tag FROM records WHERE kind = 'run' AND id = ?"
            above, family = journal.database.execute(query, [under]).fetchone()
            return place_under(above, record.created_at, record.id), family
        case Run() | Review() | Workflow():
            return place(record.created_at, record.id, active=record.active), record.id
        case Version() | Attempt():
            return "", record.workflow
        case Evidence():
            return "", record.fingerprint
        case Attestation():
            return "", record.identity
        case Question():
            return "", record.about
        case Approval():
            return "", record.run
    return "", ""


def look_up_columns(record: Record) -> tuple[bool, str, str]:
    """Whether it is unfinished, and the metadata and the free text that a filter matches."""
    match record:
        case Run(route=route):
            words = _fold(record.id, record.kind, record.state, recorded_status(record))
            words = _fold(words, route.id, route.provider, route.model, record.scope.cwd)
            return record.active, words, _fold(record.intent, record.excerpt)
        case Review():
            return record.active, _fold(record.id, record.subject, record.stop), ""
        case Workflow():
            words = _fold(record.id, record.state, record.pattern, record.disposition)
            return record.active, words, _fold(record.excerpt)
        case Batch():
            return record.active, "", ""
        case Attestation() | Approval() | Question():
            return record.state == "requested", "", ""
    return False, "", ""


def reorder_family(journal: Reader, record: Record) -> None:
    """A tree stays among the unfinished work for as long as any of it is."""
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


def count_spending(journal: Reader, before: Record | None, after: Record, at: int) -> None:
    added = spent_between(before, after)
    if any(added):
        journal.database.execute(
            "INSERT INTO spending VALUES (?1, ?2, ?3, ?4) ON CONFLICT (hour) DO UPDATE SET "
            "cost_usd = cost_usd + ?2, tokens = tokens + ?3, unpriced = unpriced + ?4",
            [at // HOUR_MS, *added],
        )


def spent_between(before: Record | None, after: Record) -> list[float]:
    return [max(0, new - old) for old, new in zip(_spent(before), _spent(after), strict=True)]


def _spent(record: Record | None) -> tuple[float, int, int]:
    """Known dollars, tokens, and 1 for a run that reached a model at an unknown price."""
    if not isinstance(record, Run | Evidence):
        return 0, 0, 0
    usage = record.usage or Usage()
    reached = isinstance(record, Run) and bool(record.usage or record.output)
    unpriced = reached and usage.cost_usd is None and not usage.subscription
    return usage.cost_usd or 0, usage.tokens, int(unpriced)


def _fold(*words: str | None) -> str:
    return " ".join(filter(None, words)).casefold()
