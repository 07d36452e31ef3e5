"""Printing: results on standard output, progress and problems on standard error."""

import functools
import os
import re
import sqlite3
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TextIO

import msgspec

from routedeck.core.problems import Problem
from routedeck.core.text.drawable import drawable

if TYPE_CHECKING:
    from routedeck.tui.display.text import Line, Paragraph

# The terminal's own colours, so that output suits its theme.
_ANSI = {"strong": 1, "dim": 2, "accent": 36, "info": 34, "ok": 32, "warn": 33, "bad": 31}
# JSON leaves these controls as they are, and some terminals obey them.
_C1_CONTROLS = re.compile(rb"\xc2([\x80-\x9f])")


def width(stream: TextIO) -> int | None:
    """None for a pipe or a file, where nothing is cut or wrapped."""
    return (os.get_terminal_size(stream.fileno()).columns or None) if stream.isatty() else None


def print_json(value: object) -> None:
    write_json(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_json(encoded: bytes) -> None:
    if b"\xc2" in encoded:
        encoded = _C1_CONTROLS.sub(lambda found: b"\\u%04x" % found[1][0], encoded)
    sys.stdout.buffer.write(encoded)


def painted(text: str, tone: str, stream: TextIO) -> str:
    plain = tone == "plain" or not text or not stream.isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\x1b[{_ANSI[tone]}m{text}\x1b[0m"


def print_lines(lines: "Iterable[Line]", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    for line in lines:
        print("".join(painted(*part, stream) for part in line).rstrip(), file=stream)
    stream.flush()


def print_paragraphs(paragraphs: "Iterable[Paragraph]", stream: TextIO | None = None) -> None:
    from routedeck.tui.display.text import wrap

    columns = width(stream or sys.stdout) or sys.maxsize
    print_lines((line for one in paragraphs for line in wrap(one, columns)), stream)


def remark(text: str, tone: str = "dim", end: str = "\n") -> None:
    if text:
        print(painted(drawable(text), tone, sys.stderr), end=end, file=sys.stderr, flush=True)


def print_problem(problem: Problem) -> None:
    remark(f"✗ {problem.message} [{problem.reason}]", "bad")
    if problem.hint:
        remark("→ " + problem.hint.replace("\n", "\n  "), "plain")


def reporting(command: Callable[..., Any]) -> Callable[..., None]:
    """Ends a command with the status that it returns, or with one clear message."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from routedeck.core.journal.reader import journal_problem
        from routedeck.tui.commands.finding import refuse_harness_ids

        try:
            try:
                # Only commands that act take a `run`; those that read take any id.
                if arguments.get("run"):
                    refuse_harness_ids(arguments["ctx"].obj, arguments["run"])
                status = command(**arguments)
            except sqlite3.Error as error:
                raise journal_problem(error, arguments["ctx"].obj.home.journal) from None
        except Problem as problem:
            if arguments.get("as_json"):
                print_json(problem.as_dict())
            else:
                print_problem(problem)
            status = problem.exit_status
        sys.stdout.flush()
        sys.exit(status)

    return run
