"""Sums tokens and cost by route, folder and step of time.

`starts` holds the first moment of each step, in order. The last step has no end.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.usage import Usage
from routedeck.core.views.lookups import first_event_since
from routedeck.core.views.source import Expense

_Key = TypeVar("_Key", bound=Hashable)
_RECORDS = "SELECT kind, id, CAST(facts AS BLOB), instr(contents, '\"output\"') FROM records WHERE "
# The plus disables the index, since a pass in table order is faster.
_ALL = "+kind IN ('run', 'evidence')"
_CHANGED = """kind IN ('run', 'evidence') AND id IN (
    SELECT substr(subject, instr(subject, '/') + 1) FROM events
    WHERE seq >= ? AND (instr(facts, '"usage":') OR instr(facts, '"finished_at":'))
)"""
_REACHED_A_MODEL = ("COMPLETED", "INTERRUPTED_UNKNOWN")
# An event holds only what changed, so each record is followed from its first.
_HISTORIES = """
    SELECT subject, at, coalesce(json_extract(facts, '$.route.id'), json_extract(facts, '$.route')),
        json_extract(facts, '$.usage')
    FROM events WHERE subject IN (SELECT value FROM json_each(?)) ORDER BY subject, seq
"""


class Spent(Struct, gc=False):
    tokens: int = 0
    cost_usd: float | None = None
    """Of the tokens that have a price. None if none has."""
    unpriced_tokens: int = 0
    subscription_tokens: int = 0
    unreported_runs: int = 0
    """Runs that reached a model, and reported none or only some of their usage."""

    @property
    def cost_is_complete(self) -> bool:
        return not (self.unpriced_tokens or self.unreported_runs)

    def add(self, other: "Spent") -> None:
        self.tokens += other.tokens
        if other.cost_usd is not None:
            self.cost_usd = (self.cost_usd or 0) + other.cost_usd
        self.unpriced_tokens += other.unpriced_tokens
        self.subscription_tokens += other.subscription_tokens
        self.unreported_runs += other.unreported_runs

    def add_usage(self, usage: Usage, tokens_before: int = 0, cost_before: float = 0) -> None:
        if (tokens := usage.tokens - tokens_before) <= 0:
            return
        self.tokens += tokens
        if usage.subscription:
            self.subscription_tokens += tokens
        elif usage.cost_usd is None:
            self.unpriced_tokens += tokens
        else:
            self.cost_usd = (self.cost_usd or 0) + max(0, usage.cost_usd - cost_before)


class Share(Struct, frozen=True):
    """What one route spent in one folder and one step. A probe has no folder."""

    route: str
    folder: str | None
    repository: str | None
    step: int
    spent: Spent


def total(shares: Iterable[Share]) -> Spent:
    return grouped(shares, lambda _: None).get(None, Spent())


def grouped(shares: Iterable[Share], key: Callable[[Share], _Key]) -> dict[_Key, Spent]:
    groups: dict[_Key, Spent] = {}
    for share in shares:
        groups.setdefault(key(share), Spent()).add(share.spent)
    return groups


class _Sums(dict[tuple[str, str | None, str | None, int], Spent]):
    def __missing__(self, key: tuple[str, str | None, str | None, int]) -> Spent:
        return self.setdefault(key, Spent())

    def shares(self) -> list[Share]:
        return [Share(*key, spent) for key, spent in self.items() if spent != Spent()]


class _Route(Struct, gc=False):
    id: str = ""


class _Scope(Struct, gc=False):
    cwd: str | None = None


class _Facts(Struct, gc=False):
    """The few fields of a run or a probe that are needed. Decoding skips the rest."""

    route: _Route | str = ""
    scope: _Scope | None = None
    repository: str | None = None
    usage: Usage | None = None
    state: str = ""
    turns: int = 0
    created_at: int = 0
    finished_at: int | None = None
    failovers: Raw = Raw()
    handovers: Raw = Raw()


def journal_spending(journal: JournalReader, starts: Sequence[int]) -> list[Share]:
    """Count runs and probes when their usage was recorded, on the route that had them then."""
    sums, followed = _Sums(), dict[str, tuple[str | None, str | None]]()
    decode = msgspec.json.Decoder(_Facts).decode
    with journal.consistent():
        first = first_event_since(journal, starts[0])
        clause, values = (_CHANGED, [first]) if first > 1 else (_ALL, [])
        for kind, name, stored, answered in journal.database.execute(_RECORDS + clause, values):
            try:
                facts = decode(stored)
            except msgspec.MsgspecError as error:
                raise JournalDamaged(f"{kind} {name} cannot be read ({error})") from None
            usage, folder = facts.usage, facts.scope.cwd if facts.scope else None
            route = facts.route if isinstance(facts.route, str) else facts.route.id
            step = bisect_right(starts, facts.finished_at or facts.created_at) - 1
            spent = sums[route, folder, facts.repository, max(step, 0)]
            reached = answered or (facts.turns and facts.state in _REACHED_A_MODEL)
            if route and reached and not (usage and usage.tokens and usage.complete):
                spent.unreported_runs += 1
            if not usage:
                continue
            # Most runs begin and end on one route in one step, so their events need not be read.
            moved = facts.failovers or facts.handovers
            plain = facts.finished_at and facts.turns < 2 and not moved
            if plain and step >= 0 and facts.created_at >= starts[step]:
                spent.add_usage(usage)
            else:
                followed[f"{kind}/{name}"] = folder, facts.repository
        events = journal.database.execute(_HISTORIES, [msgspec.json.encode([*followed]).decode()])
        decode_usage = msgspec.json.Decoder(Usage).decode
        for subject, history in groupby(events, itemgetter(0)):
            (folder, repository), route, before = followed[subject], "", Usage()
            for _, at, moved_to, recorded in history:
                route = moved_to or route
                after = decode_usage(recorded) if recorded else before
                if recorded and at >= starts[0]:
                    spent = sums[route, folder, repository, bisect_right(starts, at) - 1]
                    spent.add_usage(after, before.tokens, before.cost_usd or 0)
                before = after
    return sums.shares()


def external_spending(expenses: Iterable[Expense], starts: Sequence[int]) -> list[Share]:
    sums = _Sums()
    for route, folder, at, usage in expenses:
        if at >= starts[0]:
            spent = sums[route, folder or None, None, bisect_right(starts, at) - 1]
            spent.add_usage(usage)
            spent.unreported_runs += not usage.complete
    return sums.shares()
