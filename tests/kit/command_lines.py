"""Holds a command line of the help or the manual against the real commands, without running it."""

import shlex
from contextlib import suppress
from itertools import takewhile

from typer import Exit
from typer.main import get_command

from routedeck.tui.commands.app import app

ROOT = get_command(app)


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
