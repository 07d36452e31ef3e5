"""Finds the runs whose prompts or answers hold a phrase, newest first and a little at a time.

It reads the transcripts themselves. An index of words would miss Chinese and parts of names,
and would be one more copy for `forget` to erase.
"""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.query import MARKS, has_marks
from routedeck.core.views.rows import RunRow
from routedeck.core.views.source import ExternalSource, Transcript

_PIECES_AT_ONCE = 500
_SPOKEN = ("prompt", "text")
_TRANSCRIPTS = f"""
    SELECT run, kind, CASE WHEN kind IN {_SPOKEN} THEN text ELSE '' END
    FROM json_each(?1) AS wanted CROSS JOIN pieces ON run = wanted.value AND pieces.id > ifnull(
        (SELECT id FROM pieces WHERE run = wanted.value AND id <= ?2
        ORDER BY id DESC LIMIT 1 OFFSET ?3), 0
    ) ORDER BY wanted.key, pieces.id
"""
_UNSENT_PROMPTS = """
    SELECT r.id, json_extract(c.body, '$') FROM records r
    JOIN contents c ON c.id = json_extract(r.contents, '$.prompt')
    WHERE r.rowid > ? AND r.rowid <= ? AND +r.kind = 'run'
    AND NOT EXISTS (SELECT 1 FROM pieces WHERE run = r.id)
"""


class Search(ABC):
    """A search of one source that can pause and continue."""

    def __init__(self, phrase: str) -> None:
        """`phrase` has single spaces."""
        self._phrase = _lower(phrase)
        # This many pieces before the new ones hold any start of the phrase.
        self._overlap = 2 * len(phrase) + 8
        self.found: frozenset[str] = frozenset()
        """The runs found. Replaced only as it doubles, since each new set costs a new listing."""
        self._pending = False
        self._found: set[str] = set()
        self._steps: Iterator[None] = iter(())

    def advance(self, deadline: float) -> bool:
        """Search until the deadline, and return whether more is left. No text is read twice."""
        if not self._pending:
            self._steps, self._pending = self._pass(), True
        for _ in self._steps:
            if time.monotonic() > deadline:
                break
        else:
            self._pending = False
        if len(self._found) > len(self.found) * (2 if self._pending else 1):
            self.found = frozenset(self._found)
        return self._pending

    @abstractmethod
    def _pass(self) -> Iterator[None]:
        """Add to `_found`, and yield wherever the search may pause."""

    def _is_in(self, pieces: Iterable[tuple[str, str]]) -> bool:
        """Whether the pieces hold the phrase. Neighbours are joined: a piece can end anywhere."""
        for kind, same in groupby(pieces, itemgetter(0)):
            if kind in _SPOKEN:
                text = _lower("".join(map(itemgetter(1), same)))
                for mark in "" if has_marks(self._phrase) else MARKS:
                    text = text.replace(mark, "")
                if self._phrase in (" ".join(text.split()) if " " in self._phrase else text):
                    return True
        return False


class JournalSearch(Search):
    """Finds the ids of our runs."""

    def __init__(self, phrase: str, journal: Callable[[], JournalReader]) -> None:
        """`journal` is asked each time, since an empty home's reader is replaced later."""
        super().__init__(phrase)
        self._journal = journal
        self._last_piece = self._last_record = 0

    def _pass(self) -> Iterator[None]:
        yield from self._in_transcripts()
        yield from self._in_unsent_prompts()

    def _in_transcripts(self) -> Iterator[None]:
        journal = self._journal()
        last = journal.value("SELECT ifnull(max(id), 0) FROM pieces")
        done: set[str] = set()
        for span in _newest_first(self._last_piece, last):
            among = journal.column("SELECT DISTINCT run FROM pieces WHERE id > ? AND id <= ?", span)
            runs = [run for run in among if run not in done and run not in self._found]
            done.update(runs)
            since = [json.dumps(runs), self._last_piece, self._overlap]
            pieces = journal.database.execute(_TRANSCRIPTS, since)
            for run, own in groupby(pieces, itemgetter(0)):
                if self._is_in(piece[1:] for piece in own):
                    self._found.add(run)
            yield
        self._last_piece = last

    def _in_unsent_prompts(self) -> Iterator[None]:
        journal = self._journal()
        last = journal.value("SELECT ifnull(max(rowid), 0) FROM records")
        for span in _newest_first(self._last_record, last):
            prompts = journal.database.execute(_UNSENT_PROMPTS, span)
            self._found.update(run for run, text in prompts if self._is_in([("prompt", text)]))
            yield
        self._last_record = last


class SnapshotSearch(Search):
    """Finds the keys of an external source's runs."""

    def __init__(self, phrase: str, source: ExternalSource) -> None:
        super().__init__(phrase)
        self._source = source
        self._read: dict[str, object] = {}
        self._growing: dict[str, tuple[Transcript, list[tuple[str, str]]]] = {}

    def _pass(self) -> Iterator[None]:
        for row in self._source.snapshot.runs:
            stamp = row.heard_at, row.status, row.turns
            if row.key not in self._found and self._read.get(row.key) != stamp:
                self._read[row.key] = stamp
                yield from self._in_run(row)

    def _in_run(self, row: RunRow) -> Iterator[None]:
        begun = self._growing.pop(row.key, None)
        transcript, carried = begun or (self._source.transcript(row, tail=False), [])
        while entries := transcript.read():
            pieces = [*carried, *((entry.kind, entry.text) for entry in entries)]
            if self._is_in(pieces):
                self._found.add(row.key)
                break
            # The phrase may lie across two batches.
            carried = pieces[-self._overlap :]
            yield
        else:
            if row.status in ACTIVE:
                self._growing[row.key] = transcript, carried
        yield


def _lower(text: str) -> str:
    """Fold case as the regular expression that highlights the phrase does."""
    return text.lower().replace("ς", "σ")


def _newest_first(after: int, last: int) -> Iterator[tuple[int, int]]:
    for top in range(last, after, -_PIECES_AT_ONCE):
        yield max(after, top - _PIECES_AT_ONCE), top
