"""Printing: results on standard output, progress and problems on standard error."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

import msgspec

from routedeck.core.base.errors import Problem
from routedeck.core.text.terminal_safe import terminal_safe

if TYPE_CHECKING:
    from routedeck.tui.display.layout.text import Line, Paragraph, Tone

# The terminal's own colours, so that output suits its theme.
_ANSI = {"strong": 1, "dim": 2, "accent": 36, "info": 34, "ok": 32, "warn": 33, "bad": 31}
# JSON leaves these controls as they are, and some terminals obey them.
_C1_CONTROLS = re.compile(rb"\xc2([\x80-\x9f])")
_COMMAND = re.compile(r"(?:^|`|\bor |: )routedeck (?=[a-z])", re.MULTILINE)


class _LastLine:
    """A temporary last line on the terminal, erased before anything else is printed."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shown: tuple[TextIO, str] | None = None

    def show(self, line: "Line", stream: TextIO) -> None:
        """Replaces the line, except that progress never replaces a streaming answer."""
        text = rendered(line, stream)
        with self._lock:
            displaces = self._shown and self._shown[0] is not stream and stream is sys.stderr
            if self._shown != (stream, text) and not displaces:
                self._shown = stream, text
                print(f"\r{text}\x1b[K", end="", file=stream, flush=True)

    def clear(self) -> None:
        with self._lock:
            if shown := self._shown:
                self._shown = None
                print("\r\x1b[K", end="", file=shown[0], flush=True)

    @contextmanager
    def kept_clear(self) -> Iterator[None]:
        with self._lock:
            self.clear()
            yield


last_line = _LastLine()
_arrays: list[list[object]] = []
known_as: str | None = None
"""Under --host, this host's name, which the commands in hints then need too."""


def width(stream: TextIO) -> int | None:
    """The terminal's width. None for a pipe or a file, where nothing is cut or wrapped."""
    return (os.get_terminal_size(stream.fileno()).columns or None) if stream.isatty() else None


def supports_escapes(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


@contextmanager
def json_array(*, enabled: bool) -> Iterator[None]:
    """Collects what `print_json` is given inside, and prints it as one array."""
    _arrays.append([])
    try:
        yield
    finally:
        values = _arrays.pop()
        if enabled:
            print_json(values)


def print_json(value: object) -> None:
    if _arrays:
        return _arrays[-1].append(value)
    return write_json(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_json(encoded: bytes) -> None:
    if b"\xc2" in encoded:
        encoded = _C1_CONTROLS.sub(lambda found: b"\\u%04x" % found[1][0], encoded)
    sys.stdout.buffer.write(encoded)


def rendered(line: "Iterable[tuple[str, Tone]]", stream: TextIO) -> str:
    coloured = supports_escapes(stream) and not os.environ.get("NO_COLOR")
    return "".join(
        f"\x1b[{_ANSI[tone]}m{text}\x1b[0m" if coloured and text and tone in _ANSI else text
        for text, tone in line
    )


def print_lines(lines: "Iterable[Line]", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    with last_line.kept_clear():
        for line in lines:
            print(rendered(line, stream).rstrip(), file=stream)
        stream.flush()


def print_paragraphs(paragraphs: "Iterable[Paragraph]", stream: TextIO | None = None) -> None:
    from routedeck.tui.display.layout.text import wrap

    paragraphs = map(_hint_with_host, paragraphs) if known_as else paragraphs
    columns = width(stream or sys.stdout) or sys.maxsize
    print_lines((line for paragraph in paragraphs for line in wrap(paragraph, columns)), stream)


def remark(text: str | None, tone: "Tone" = "dim", mark: str = "", code: str | None = None) -> None:
    if text:
        from routedeck.tui.display.layout.text import Span, paragraphs, tagged

        lead = [Span(f"{mark} ", tone)] if mark else []
        print_paragraphs(tagged(paragraphs(text, tone, lead), code), sys.stderr)


def hint(text: str | None) -> None:
    """Prints a hint unwrapped, so that a command in it can be copied."""
    if text:
        _print_unwrapped(
            terminal_safe(f"→ {_with_host(text)}").replace("\n", "\n  "), "plain", "\n"
        )


def _with_host(advice: str) -> str:
    return _COMMAND.sub(rf"\g<0>--host {known_as} ", advice) if known_as else advice


def _hint_with_host(line: "Paragraph") -> "Paragraph":
    if not (line.lead and line.lead[-1].text == "→ "):
        return line
    return line._replace(body=[part._replace(text=_with_host(part.text)) for part in line.body])


def ask(question: str, tone: "Tone") -> None:
    _print_unwrapped(f"{terminal_safe(question)}: ", tone, "")


def print_problem(problem: Problem) -> None:
    remark(problem.message, "bad", "✗", problem.reason)
    hint(problem.hint)


def report(problem: Problem, *, as_json: bool) -> int:
    """Prints a problem and returns its exit status."""
    print_json(problem.as_dict()) if as_json else print_problem(problem)
    sys.stdout.flush()
    return problem.exit_status


def _print_unwrapped(text: str, tone: "Tone", end: str) -> None:
    with last_line.kept_clear():
        print(rendered([(text, tone)], sys.stderr), end=end, file=sys.stderr, flush=True)
