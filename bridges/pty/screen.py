"""Extracts the answer from what a program prints after a typed line.

Only complete lines are processed, so it does not matter where a read ends.
"""

import re

from routedeck.core.text.terminal_safe import terminal_safe

WIDTH = 10_000
"""Wide enough that a program does not wrap its answers."""
_MAX_PROMPT = 256
_ECHO_COMPARED = 8
_MOVES = re.compile(r"(\r|\x08|\x1b\[\d{0,5}[CDGK])")


def shown(printed: str) -> str:
    """Renders one line as a terminal would, applying cursor moves and erasures."""
    first, *rest = _MOVES.split(printed.rstrip("\r"))
    if not rest:
        return terminal_safe(first)
    cells = list(terminal_safe(first))
    at = len(cells)
    for move, text in zip(rest[::2], map(terminal_safe, rest[1::2]), strict=True):
        count = int(move[2:-1] or 0)
        match move[-1]:
            case "\r" | "G":
                at = min(max(count, 1), WIDTH) - 1
            case "\x08" | "D":
                at = max(at - (count or 1), 0)
            case "C":
                at = max(at, min(at + (count or 1), WIDTH - 1))
            case "K" if count == 0:
                del cells[at:]
            case "K" if count == 1:
                cells[: at + 1] = " " * min(at + 1, len(cells))
            case "K" if count == 2:
                cells.clear()
        if text:
            cells += " " * (at - len(cells))
            cells[at : at + len(text)] = text
            at += len(text)
    return "".join(cells)


class Screen:
    """The output from one typed line up to the next prompt."""

    def __init__(self, prompt: re.Pattern[str], echo: str | None = None) -> None:
        self._prompt = prompt
        self._echo = echo
        self._unfinished: list[str] = []
        self.unfinished_size = 0

    def feed(self, printed: str) -> str:
        """Adds output, and returns the lines that it completes, with their line breaks."""
        *ends, rest = printed.split("\n")
        lines = []
        for end in ends:
            line = shown("".join([*self._unfinished, end]))
            self._unfinished, self.unfinished_size = [], 0
            if not self._is_echo(line):
                lines.append(f"{line}\n")
            self._echo = None
        self._unfinished.append(rest)
        self.unfinished_size += len(rest)
        return "".join(lines)

    @property
    def last_line(self) -> str:
        return shown("".join(self._unfinished))

    def before_prompt(self) -> str | None:
        """The last line without its prompt, or None if it does not end in a prompt."""
        line = self.last_line
        # The typed text may end like a prompt, and its echo may be slow to finish.
        if self._echo and self._is_echo(line):
            return None
        for end in len(line), len(line.rstrip(" ")):
            for start in range(max(end - _MAX_PROMPT, 0), end):
                if self._prompt.fullmatch(line, start, end):
                    return line[:start]
        return None

    def _is_echo(self, line: str) -> bool:
        # An editor shows only the end of a line that is wider than the window.
        return self._echo is not None and line.rstrip().endswith(self._ending(self._echo))

    @staticmethod
    def _ending(typed: str) -> str:
        return terminal_safe(typed).strip()[-_ECHO_COMPARED:]
