"""The transcript of a journal record: its prompt, then its output as revisions add to it."""

from collections.abc import Callable, Sequence

from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.core.views.rows import TranscriptEntry

Reading = tuple[str, str, bool]
"""The prompt, the output so far, and whether more may come."""


class RecordTranscript:
    cut = False

    def __init__(self, redactor: Redactor, poll: Callable[[], Reading | None]) -> None:
        """`poll` returns None while nothing has changed."""
        self._redactor, self._poll = redactor, poll
        self._stream = redactor.stream()
        self._shown: str | None = None

    def read(self) -> Sequence[TranscriptEntry]:
        reading = self._poll()
        if reading is None:
            return ()
        prompt, output, growing = reading
        if growing:
            # A checkpoint can end in half a character, which the next one completes.
            output = output.removesuffix("\ufffd")
        entries = []
        if self._shown is None:
            entries.append(TranscriptEntry("prompt", self._redactor.text(prompt)))
            self._shown = ""
        elif not output.startswith(self._shown):
            entries.append(TranscriptEntry("note", "The record changed. It now reads:"))
            self._shown, self._stream = "", self._redactor.stream()
        text = self._stream.feed(output[len(self._shown) :])
        self._shown = output
        if not growing:
            text += self._stream.flush()
        return [*entries, TranscriptEntry("text", text)] if text else entries
