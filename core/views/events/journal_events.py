"""Reads a journal's events again and again, without building a row twice."""

from typing import Protocol

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.events import Event
from routedeck.core.views.events.decide import events_of
from routedeck.core.views.events.recent_work import journal_work
from routedeck.core.views.rows import RequestRow, RouteRow, Row

_ANY_LIMIT = """SELECT 1 FROM records WHERE kind = 'quota' AND instr(facts, '"limit":{')"""


class _Rows(Protocol):
    """The part of `JournalSource` that is read."""

    journal: JournalReader

    def engine_alive(self) -> bool: ...
    def requests(self) -> list[RequestRow]: ...
    def routes(self) -> list[RouteRow]: ...
    def find(self, record_id: str) -> Row | None: ...


class JournalEvents:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, int], Row | None] = {}
        """The rows of ended work, as they were when it was first seen to have ended."""

    def read(self, source: _Rows, since: int) -> list[Event]:
        work = list(journal_work(source.journal, since, engine_alive=source.engine_alive()))
        ended = {one.name: one.at for one in work if not one.unfinished}
        self._rows = {key: row for key, row in self._rows.items() if ended.get(key[0]) == key[1]}
        # A review's result depends on its subject as that is after the review.
        reviewed = {one.name for one in work if any(one.part_of)}

        def find(name: str) -> Row | None:
            if name not in ended or name in reviewed:
                return source.find(name)
            if (key := (name, ended[name])) not in self._rows:
                self._rows[key] = source.find(name)
            return self._rows[key]

        routes = source.routes() if source.journal.value(_ANY_LIMIT) else []
        return events_of(work, source.requests(), routes, find)
