"""Prints a transcript as it grows."""

from collections.abc import Sequence
from typing import TextIO

import msgspec

from routedeck.core.views.source import Transcript
from routedeck.tui.commands import output
from routedeck.tui.display.text import Paragraph, wrap
from routedeck.tui.display.transcripts import TranscriptText


class TranscriptPrinter:
    """Prints whole lines as they are finished."""

    def __init__(
        self, transcript: Transcript, stream: TextIO, *, as_json: bool = False, prompts: bool = True
    ) -> None:
        self._transcript, self._stream = transcript, stream
        self._as_json, self._prompts = as_json, prompts
        self._text = TranscriptText()
        self._draft_shown = False

    def catch_up(self) -> None:
        while entries := self._transcript.read():
            if self._as_json:
                output.write_json(msgspec.json.Encoder().encode_lines(entries))
                self._stream.flush()
            else:
                shown = [one for one in entries if self._prompts or one.kind != "prompt"]
                self._print(self._text.add(shown))

    def finish(self) -> None:
        self.catch_up()
        self._print(self._text.finish())

    def _print(self, finished: Sequence[Paragraph]) -> None:
        if self._draft_shown:
            self._stream.write("\r\x1b[K")
        output.print_paragraphs(finished, self._stream)
        # On a terminal, the end of the unfinished line shows that the answer is coming.
        width = output.width(self._stream)
        self._draft_shown = bool(width and self._text.open_line)
        if width and self._draft_shown:
            *_, last = wrap(self._text.open_line[-1], width - 1)
            self._stream.write("".join(output.painted(*part, self._stream) for part in last))
            self._stream.flush()
