"""Prints a transcript as it grows."""

import sys
from collections.abc import Sequence

import msgspec

from routedeck.core.views.source import Transcript
from routedeck.tui.display.layout.text import Paragraph, wrap
from routedeck.tui.display.transcript.lines import TranscriptText
from routedeck.tui.terminal import output


class TranscriptPrinter:
    """Prints whole lines as they are finished."""

    def __init__(
        self, transcript: Transcript, *, as_json: bool = False, prompts: bool = True
    ) -> None:
        self._transcript = transcript
        self._as_json, self._prompts = as_json, prompts
        self._text = TranscriptText()

    def catch_up(self) -> None:
        while entries := self._transcript.read():
            if self._as_json:
                output.write_json(msgspec.json.Encoder().encode_lines(entries))
                sys.stdout.flush()
            else:
                shown = [entry for entry in entries if self._prompts or entry.kind != "prompt"]
                self._print(self._text.add(shown))

    def finish(self) -> None:
        self.catch_up()
        self._print(self._text.finish())

    def _print(self, finished: Sequence[Paragraph]) -> None:
        output.print_paragraphs(finished)
        # On a terminal, the end of the unfinished line shows that the answer is coming.
        width = output.supports_escapes(sys.stdout) and output.width(sys.stdout)
        if width and self._text.open_line:
            *_, last = wrap(self._text.open_line[-1], width - 1)
            output.last_line.show(last, sys.stdout)
