"""Joins an assignment with the session logs of its rounds."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.io.tokens import Tokens
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.transcript import LogTranscript
from routedeck.core.views.rows import RunRow, TranscriptEntry
from routedeck.core.views.source import Transcript

_UNREADABLE = "The log of one of its rounds cannot be read in full, so its tokens may be low."


def with_rounds(redactor: Redactor, row: RunRow, logs: Sequence[SessionLog | None]) -> RunRow:
    """Adds the tokens and the folder. `logs` has None for a round whose log is not at hand."""
    tokens, cwd, read, complete, damaged = Tokens(), None, False, True, False
    for log in logs:
        damaged |= bool(log and (log.error_code or log.summary.totals.bad_lines))
        if log is None or log.error_code or log.summary.header is None:
            complete = False
            continue
        totals, read = log.summary.totals, True
        tokens.add(totals.tokens)
        complete &= not (totals.unmetered or totals.bad_lines or log.behind)
        cwd = totals.cwd or log.summary.header.cwd
    return replace(
        row,
        usage=tokens.usage(complete=complete) if read else None,
        cwd=redactor.maybe(cwd),
        warnings=(*row.warnings, _UNREADABLE) if damaged else row.warnings,
    )


class RoundsTranscript:
    """The logs of an assignment's rounds, one after another. It follows rounds that begin later.

    The record's own text stands in while no round has a log.
    """

    def __init__(
        self,
        redactor: Redactor,
        children: Callable[[], Sequence[str | None]],
        log_of: Callable[[str], SessionLog | None],
        record: Transcript,
        *,
        tail: bool,
    ) -> None:
        self._redactor, self._children, self._log_of = redactor, children, log_of
        self._record: Transcript | None = record
        self._round = -1
        self._log: LogTranscript | None = None
        self._began = False
        self.cut = False
        if tail and (logs := self._later_logs()):
            # Short rounds fit whole. Begin with the last one that does not.
            for number, log in logs:
                if (end := LogTranscript(redactor, log, tail=True)).cut:
                    self._round, self._log, self._record, self.cut = number, end, None, True

    def read(self) -> Sequence[TranscriptEntry]:
        if self._log and (entries := self._log.read()):
            return entries
        if not (later := self._later_logs(first_only=True)):
            entries = self._record.read() if self._record else ()
            self._began |= bool(entries)
            return entries
        (number, log), expected = later[0], self._round + 1
        notes = [f"The log of round {missing + 1} is gone." for missing in range(expected, number)]
        if number or self._began:
            notes.append(f"Round {number + 1}, from its session's log:")
        self._round, self._record = number, None
        self._log = LogTranscript(self._redactor, log, tail=False)
        return [*(TranscriptEntry("note", note) for note in notes), *self._log.read()]

    def _later_logs(self, *, first_only: bool = False) -> list[tuple[int, SessionLog]]:
        found = []
        for number, child in enumerate(self._children()):
            if number > self._round and child and (log := self._log_of(child)) and log.stamp:
                found.append((number, log))
                if first_only:
                    break
        return found
