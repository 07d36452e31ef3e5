"""Command lines against the real commands, without the cost of a process."""

import shlex
from contextlib import suppress
from functools import cache
from itertools import takewhile
from unittest import mock

from typer import Exit
from typer.main import get_command
from typer.testing import CliRunner

from routedeck.tui.commands.app import app

ROOT = get_command(app)


@cache
def _runnable():
    """Not `ROOT`, since a command keeps the names of its help option from its first use."""
    return get_command(app)


def invoke(*words, **options):
    """Runs it in this process."""
    # The runner would build every command anew, which takes longer than running one.
    with mock.patch("typer.testing._get_command", lambda _: _runnable()):
        return CliRunner().invoke(
            app, list(map(str, words)), prog_name="routedeck", catch_exceptions=False, **options
        )


def words_of(line):
    """The arguments that a shell would give the last `routedeck` of the line."""
    words = shlex.split(line, comments=True)
    start = len(words) - words[::-1].index("routedeck")
    return list(takewhile(lambda word: word not in ("|", "<", ">", "&&"), words[start:]))


def parse(words):
    """The path of the command that they name. Raises what a user would be told."""
    command, path, words = ROOT, (), list(words)
    while words and words[0] in getattr(command, "commands", ()):
        path += (words[0],)
        command = command.commands[words.pop(0)]
    assert not (words and hasattr(command, "commands")), f"{words[0]} is no command"
    with suppress(Exit):  # after --help
        command.make_context("routedeck", words)
    return path
