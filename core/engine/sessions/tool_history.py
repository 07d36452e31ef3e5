"""Stores the tool calls of a backend that keeps no history, for the run's later sessions.

No secret reaches the disk, and no mask reaches a model. A text that holds a secret is stored as a
note that says so, and only this engine's memory has the original.
"""

import contextlib
from pathlib import Path

import msgspec

from routedeck.core.base.home import Home
from routedeck.core.journal.masking import Masker
from routedeck.core.model.backend import ToolUse
from routedeck.core.model.records.runs import Run
from routedeck.core.text.free_text import map_text

FILES = "tool-calls-*.jsonl"
WITHHELD = "[Not kept, because it held a secret. Read it again if you need it.]"


class ToolHistory:
    def __init__(self, home: Home, masker: Masker) -> None:
        self._home, self._masker = home, masker

    def add(self, run: Run, use: ToolUse) -> None:
        """Appends to the run's current turn. On a full disk, a later session lacks the call."""
        stored = map_text(use, lambda text: text if self._masker.mask(text) == text else WITHHELD)
        file = self._file(run, run.turns)
        with contextlib.suppress(OSError):
            file.parent.mkdir(mode=0o700, exist_ok=True)
            with file.open("ab") as lines:
                name = _name(run.turns, lines.tell() + 1)
                # The newline comes first, so that a line which was cut off stays alone.
                lines.write(b"\n" + msgspec.json.encode(stored))
            self._masker.keep_original(run, name, use, stored)

    def has_calls(self, run: Run, turn: int) -> bool:
        return self._file(run, turn).exists()

    def of_turn(self, run: Run, turn: int) -> list[ToolUse]:
        uses: list[ToolUse] = []
        offset = 0
        with contextlib.suppress(FileNotFoundError), self._file(run, turn).open("rb") as lines:
            for line in lines:
                with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                    stored = msgspec.json.decode(line, type=ToolUse)
                    if uses and uses[-1].result is None and uses[-1].id == stored.id:
                        uses.pop()
                    uses.append(self._masker.kept(run, _name(turn, offset)) or stored)
                offset += len(line)
        return uses

    def _file(self, run: Run, turn: int) -> Path:
        return self._home.child_folder(run.id) / FILES.replace("*", str(turn))


def _name(turn: int, offset: int) -> str:
    return f"tool call at {offset} in turn {turn}"
