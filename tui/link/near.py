"""`--host NAME`: runs the rest of any command line on that host."""

import os
import sys
from collections.abc import Sequence

from routedeck.bridges.hosts.command import run_on_host
from routedeck.bridges.hosts.wire import MAX_LINE
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.structs import replace
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.hosts import check_caller, settings_of, start_for
from routedeck.tui.terminal import output

_OPTION = "--host"
# These run the console, an editor or an agent, so their output cannot be screened.
_FULL_SCREEN: tuple[list[str], ...] = ([], ["watch"], ["demo"], ["attach"], ["plan", "edit"])


def run_with_host(arguments: Sequence[str]) -> int:
    try:
        return _run(*_split(list(arguments)))
    except Problem as problem:
        return output.report(problem, as_json="--json" in arguments)


def _split(words: list[str]) -> tuple[str, list[str]]:
    """Return the host's name and the other words."""
    options = words[: words.index("--")] if "--" in words else words[:]
    at, *others = (i for i, word in enumerate(options) if word.partition("=")[0] == _OPTION)
    _, joined, name = words.pop(at).partition("=")
    if others or not (joined or at + 1 < len(options)):
        raise BadInput(
            "USAGE", f"Give {_OPTION} once, with a name.", "`routedeck hosts` lists them."
        )
    return name if joined else words.pop(at), words


def _run(name: str, words: list[str]) -> int:
    context = OperatorContext(os.environ)
    check_caller(context)
    if words[:1] == ["mcp"]:
        hint = f"Run the agent on {name} itself."
        raise Refusal("OPERATOR_ONLY", "An MCP client cannot reach another host.", hint)
    host = settings_of(context, name)
    terminal = all(stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
    # Reading it unasked would swallow the input of a script's loop.
    reads_input = not terminal and bool({"-", "/dev/stdin"}.intersection(words))
    return run_on_host(
        host,
        replace(start_for(context), name=name, words=tuple(words), terminal=terminal),
        context.env,
        full_screen="--edit" in words
        or any(words[: len(start) or None] == start for start in _FULL_SCREEN),
        piped_in=sys.stdin.buffer.read(MAX_LINE // 2 + 1) if reads_input else b"",
    )
