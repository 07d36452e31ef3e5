"""Reads a reviewer's reply against all that its session was shown."""

from collections.abc import Iterator

from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Reading, read_reply


def reading_of(journal: JournalWriter, reviewer: Run, reply: str) -> Reading:
    return read_reply(reply, _shown_to(journal, reviewer), journal.masker.mask)


def _shown_to(journal: JournalWriter, reviewer: Run | None) -> Iterator[str]:
    """Yields a reviewer's prompts and tool results. Diffs and results are masked."""
    while reviewer:
        yield journal.masker.kept(reviewer, "prompt") or reviewer.prompt
        yield from journal.texts(reviewer.id, "result")
        reviewer = journal.get(Run, reviewer.continues or "")
