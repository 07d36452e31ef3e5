"""Says what is wrong with a command line, and what was probably meant."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from typer import TyperException
from typer._click.exceptions import MissingParameter, NoArgsIsHelpError, NoSuchOption

from routedeck.core.base.errors import BadInput
from routedeck.tui.commands.support.help import usage
from routedeck.tui.terminal import output

_TEXTS = {"PROMPT": "a prompt", "ANSWER": "an answer", "OUTCOME": "an outcome"}
_MAX_ECHO = 60
_EQUIVALENTS = {
    "routedeck help": "routedeck COMMAND --help",
    "routedeck version": "routedeck --version",
    "routedeck status": "routedeck runs, or routedeck engine status",
    "routedeck list": "routedeck runs",
    "routedeck ls": "routedeck runs",
    "routedeck probe": "routedeck qualify --all",
    "routedeck config": "routedeck init, which writes config.toml, or routedeck doctor",
    "routedeck stop": "routedeck cancel ID, or routedeck engine stop",
    "routedeck plan list": "routedeck workflows",
    "routedeck plan show": "routedeck show PLAN",
    "routedeck plan cancel": "routedeck cancel PLAN",
}
"""Commands that other programs have, and routedeck's equivalents."""


def report_usage_error(error: TyperException, words: Sequence[str]) -> int:
    """Prints the error with a hint, and returns the exit status."""
    if isinstance(error, NoArgsIsHelpError):
        print(error.message, flush=True)
        return BadInput.exit_status
    message, hints = " ".join(error.format_message().split()), []
    ctx: Any = getattr(error, "ctx", None)
    metavars = [parameter.metavar for parameter in ctx.command.params] if ctx else []
    text = next((_TEXTS[metavar] for metavar in metavars if metavar in _TEXTS), None)
    unknown = re.match(r"No such command '(\w+)'\.", message)
    if unknown and (meant := _EQUIVALENTS.get(f"{ctx.command_path} {unknown[1]}")):
        message, hints = unknown[0], [meant]
    elif isinstance(error, NoSuchOption) and error.option_name == "--json" and not ctx.parent:
        message = "--json goes after the command."
    elif isinstance(error, NoSuchOption):
        word = _word_with(error.option_name, words)
        if error.possibilities and len(word.split()) == 1:
            message = f"{error.message}. Did you mean {' or '.join(error.possibilities)}?"
        elif text:
            shown = shlex.quote(word) if len(word) <= _MAX_ECHO else '"…"'
            hints.append(f"Put {text} that starts with a dash last, after --:")
            hints.append(f"{ctx.command_path} … -- {shown}")
    elif text and "extra argument" in message:
        hints.append(f"Put {text} of several words in quotes.")
    elif isinstance(error, MissingParameter):
        hints.append(usage(ctx))
    if ctx and not hints:
        hints.append(f"{ctx.command_path} --help")
    message += "" if message.endswith((".", "?")) else "."
    problem = BadInput("INVALID_USAGE", message, "\n".join(hints) or None)
    return output.report(problem, as_json="--json" in words[1:])


def _word_with(option: str, words: Sequence[str]) -> str:
    """Finds the word that holds an unknown option. The parser reports only one letter of it."""
    dashed = [word for word in words if word.startswith("-")]
    whole = (word for word in dashed if word.startswith(option))
    within = (word for word in dashed if not word.startswith("--") and option[1:] in word)
    return next(whole, None) or next(within, option)
