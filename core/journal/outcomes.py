"""The `outcomes` table: how each task went, derived from the events so that routing needs no scan.

`verify` derives it again. So if the rules of `task_history.py` change after a release, the table
needs a new name, which makes the engine build it anew.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path

import msgspec

from routedeck.core.base.home import Home
from routedeck.core.journal.kinds import kind_of
from routedeck.core.journal.project_settings import repository_at
from routedeck.core.journal.reader import UNREADABLE, JournalDamaged, JournalReader
from routedeck.core.journal.task_history import (
    MOMENTS,
    counts_unreviewed,
    is_task,
    outcomes_of,
    outcomes_of_attempt,
)
from routedeck.core.model.outcomes import Outcome, Part, model_name
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import TrialAttempt
from routedeck.core.text.free_text import free_fields

REPOSITORIES_SUBJECT = "journal/repositories"
"""The subject of the event that names the repositories of runs from before runs named their own."""
_TABLE = (
    "CREATE TABLE outcomes (task TEXT NOT NULL, seq INTEGER NOT NULL, repository TEXT NOT NULL, "
    "part TEXT NOT NULL, asked TEXT NOT NULL, model TEXT NOT NULL, succeeded INTEGER, "
    "facts TEXT NOT NULL)",
    "CREATE INDEX outcomes_by_task ON outcomes (task)",
    "CREATE INDEX outcomes_judged ON outcomes (repository, part, model, seq, succeeded) "
    "WHERE succeeded IS NOT NULL",
    "CREATE INDEX outcomes_by_alias ON outcomes (asked, seq) WHERE asked != model",
)
_decode = msgspec.json.Decoder(Outcome).decode
_encode = msgspec.json.encode
_columns = attrgetter("seq", "repository", "part", "asked", "model", "succeeded")
_Task = Run | TrialAttempt
"""The record that a task's rows are stored under: its first run, or an attempt in a trial."""
_Row = tuple[object, ...]


class OutcomeTable:
    def __init__(self, journal: JournalReader) -> None:
        self._journal, self._execute = journal, journal.database.execute

    @cached_property
    def exists(self) -> bool:
        """False in an older journal, until an engine has migrated it."""
        return bool(self._journal.value("SELECT 1 FROM sqlite_master WHERE name = 'outcomes'"))

    def of_repository(self, repository: str, home: Home) -> list[Outcome]:
        """All of them, oldest first. For an older journal they are derived in memory."""
        if self.exists:
            return self._select("repository = ? ORDER BY seq", repository)
        places = self._locate(home)
        runs = (run for run in self._runs() if _repository(run, places) == repository)
        return [one for run in runs for one in outcomes_of(self._journal, run, repository)]

    def latest(self, repository: str, part: Part, models: set[str], most: int) -> list[Outcome]:
        """The latest judged outcomes of these models, newest first."""
        query = (
            "SELECT seq, rowid FROM outcomes WHERE repository = ? AND part = ? AND model = ? "
            "AND succeeded IS NOT NULL ORDER BY seq DESC LIMIT ?"
        )
        if not self.exists:
            return []
        with self._journal.consistent():
            each = (self._execute(query, [repository, part, model, most]) for model in models)
            rows = [row for _, row in sorted(chain.from_iterable(each), reverse=True)[:most]]
            among = "rowid IN (SELECT value FROM json_each(?)) ORDER BY seq DESC, model"
            return self._select(among, msgspec.json.encode(rows).decode())

    def successes(self, repository: str, model: str) -> tuple[int, int]:
        """How many of an author's judged tasks succeeded, and how many there are."""
        query = (
            "SELECT ifnull(sum(succeeded), 0), count(*) FROM outcomes "
            "WHERE repository = ? AND part = 'author' AND model = ? AND succeeded IS NOT NULL"
        )
        return self._execute(query, [repository, model]).fetchone() if self.exists else (0, 0)

    def model_of(self, route: Route, served: str | None = None) -> str:
        """The name that a route is scored under: for an alias, the model that last answered."""
        asked = model_name(route, served)
        query = "SELECT model FROM outcomes WHERE asked = ? AND asked != model ORDER BY seq DESC"
        found = self.exists and not served and self._journal.value(f"{query} LIMIT 1", [asked])
        return found or asked

    def create(self, home: Home) -> Mapping[str, str]:
        """Builds the table in the caller's transaction. Returns the repositories of older runs.

        The caller adds those to the chain, since the folders may be gone by the next `verify`.
        """
        for statement in _TABLE:
            self._execute(statement)
        self.exists = True
        self._places = self._locate(home)
        for task in self._tasks():
            with suppress(*UNREADABLE):
                self._insert(self._rows(task))
        return self._places

    def update(self, record: Record, changed: Collection[str]) -> None:
        """Derives the outcomes anew that a record's change may have touched."""
        # A record that was altered is for `verify` to report, and must not stop other work.
        with suppress(*UNREADABLE):
            for task in self._touched(record, changed):
                rows = self._rows(task)
                self._execute("DELETE FROM outcomes WHERE task = ?", [_subject(task)])
                self._insert(rows)

    def first_wrong(self) -> str | None:
        """A task whose rows do not follow from its events."""
        if not self.exists:
            return None
        unseen = set(self._journal.column("SELECT DISTINCT task FROM outcomes"))
        for task in self._tasks():
            unseen.discard(subject := _subject(task))
            query = "SELECT * FROM outcomes WHERE task = ? ORDER BY rowid"
            if self._execute(query, [subject]).fetchall() != self._rows(task):
                return subject
        return min(map(str, unseen), default=None)

    @cached_property
    def _places(self) -> dict[str, str]:
        query = "SELECT facts FROM events WHERE subject = ? ORDER BY seq DESC LIMIT 1"
        facts = self._journal.value(query, [REPOSITORIES_SUBJECT])
        return msgspec.json.decode(facts or "{}", type=dict[str, str])

    def _locate(self, home: Home) -> dict[str, str]:
        """The repository of each folder of a run that names none, unless it is that folder."""
        folders = {run.scope.cwd for run in self._runs() if not run.repository}
        found = {cwd: repository_at(home, self._journal, Path(cwd)) for cwd in sorted(folders)}
        return {cwd: repository for cwd, repository in found.items() if cwd != repository}

    def _touched(self, record: Record, changed: Collection[str]) -> Iterable[_Task]:
        if isinstance(record, TrialAttempt):
            return [record]
        if isinstance(record, Race):
            runs = [self._run(name) for name in record.attempts]
        elif MOMENTS.isdisjoint(changed):
            runs = []
        elif isinstance(record, Review):
            runs = [self._run(record.subject)]
        elif isinstance(record, Run) and record.turns and counts_unreviewed(record):
            runs = [record]
        else:
            runs = []
        firsts = (self._run(run.thread) if run.thread else run for run in runs if run)
        return [run for run in firsts if run and is_task(run)]

    def _run(self, name: str) -> Run | None:
        return self._journal.get(Run, name, skip=free_fields(Run))

    def _tasks(self) -> Iterator[_Task]:
        yield from self._runs()
        with suppress(JournalDamaged):
            yield from self._journal.all(TrialAttempt, skip=free_fields(TrialAttempt))

    def _runs(self) -> Iterator[Run]:
        # Most runs are read-only and never judged, and this skips them without decoding.
        for name in self._journal.column(
            "SELECT id FROM records WHERE kind = 'run' AND (instr(facts, '\"permission\"') "
            "OR instr(facts, '\"race\"') OR id IN (SELECT json_extract(facts, '$.subject') "
            "FROM records WHERE kind = 'review')) ORDER BY rowid"
        ):
            with suppress(JournalDamaged):
                if (run := self._run(name)) and is_task(run):
                    yield run

    def _rows(self, task: _Task) -> list[_Row]:
        if isinstance(task, Run):
            outcomes = outcomes_of(self._journal, task, _repository(task, self._places))
        else:
            outcomes = outcomes_of_attempt(self._journal, task)
        return [(_subject(task), *_columns(one), _encode(one).decode()) for one in outcomes]

    def _insert(self, rows: list[_Row]) -> None:
        query = "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._journal.database.executemany(query, rows)

    def _select(self, clause: str, *values: object) -> list[Outcome]:
        found = self._journal.column(f"SELECT facts FROM outcomes WHERE {clause}", values)
        try:
            return list(map(_decode, found))
        except (msgspec.MsgspecError, TypeError) as error:
            raise JournalDamaged(f"an outcome cannot be read ({error})") from None


def _repository(run: Run, places: Mapping[str, str]) -> str:
    return run.repository or places.get(run.scope.cwd, run.scope.cwd)


def _subject(task: _Task) -> str:
    return f"{kind_of(type(task))}/{task.id}"
