"""Reads a transcript in short time slices, and keeps a bounded amount of it."""

import time

from routedeck.core.views.source import Transcript
from routedeck.tui.display.transcript.blocks import TranscriptBlocks

_SLICE_SECONDS = 0.03
_TAIL_CHARACTERS, _MAX_CHARACTERS = 600_000, 20_000_000


class TranscriptBuffer:
    def __init__(
        self, transcript: Transcript, *, whole: bool, prompts: bool, folder: str | None
    ) -> None:
        self.content = TranscriptBlocks(folder)
        self.whole = whole
        """Whether it was opened at the start."""
        self.behind = False
        self._transcript, self._prompts, self._trimmed = transcript, prompts, False

    @property
    def cut(self) -> bool:
        return self._trimmed or self._transcript.cut

    @property
    def loading(self) -> bool:
        """Whether another host has yet to send some of what it holds."""
        return getattr(self._transcript, "loading", False)

    def read(self) -> int:
        """Read for one time slice. Returns the number of old blocks dropped."""
        deadline = time.monotonic() + _SLICE_SECONDS
        while entries := self._transcript.read():
            self.content.add(entry for entry in entries if self._prompts or entry.kind != "prompt")
            if time.monotonic() > deadline:
                break
        self.behind = bool(entries)
        dropped = self.content.trim(_MAX_CHARACTERS if self.whole else _TAIL_CHARACTERS)
        self._trimmed |= bool(dropped)
        return dropped
