"""Says what is wrong with a command line, and what was probably meant."""

import shlex
from collections.abc import Sequence
from typing import Any

from typer import TyperException
from typer._click.exceptions import MissingParameter, NoArgsIsHelpError, NoSuchOption

from routedeck.core.problems import BadInput
from routedeck.tui.commands.parsing.help import usage
from routedeck.tui.commands.showing import output

_TEXTS = {"PROMPT": "a prompt", "ANSWER": "an answer", "OUTCOME": "an outcome"}
_LONGEST_ECHO = 60


def report_mistake(error: TyperException, words: Sequence[str]) -> int:
    """Returns the exit status."""
    if isinstance(error, NoArgsIsHelpError):
        print(error.message, flush=True)
        return BadInput.exit_status
    message, hints = " ".join(error.format_message().split()), []
    ctx: Any = getattr(error, "ctx", None)
    metavars = [one.metavar for one in ctx.command.params] if ctx else []
    text = next((_TEXTS[one] for one in metavars if one in _TEXTS), None)
    if isinstance(error, NoSuchOption):
        word = _word_with(error.option_name, words)
        if error.possibilities and len(word.split()) == 1:
            message = f"{error.message}. Did you mean {' or '.join(error.possibilities)}?"
        elif text:
            shown = shlex.quote(word) if len(word) <= _LONGEST_ECHO else '"…"'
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
    """The parser names only the letter of a word at which it gave up."""
    dashed = [word for word in words if word.startswith("-")]
    whole = (word for word in dashed if word.startswith(option))
    within = (word for word in dashed if not word.startswith("--") and option[1:] in word)
    return next(whole, None) or next(within, option)
