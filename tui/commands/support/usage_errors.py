"""Says what is wrong with a command line, and what was probably meant."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import Any

from typer import TyperException
from typer._click.exceptions import MissingParameter, NoArgsIsHelpError, NoSuchOption, UsageError

from routedeck.core.base.errors import BadInput
from routedeck.tui.commands.support.help import usage
from routedeck.tui.terminal import output

_TEXTS = {"PROMPT": "a prompt", "ANSWER": "an answer", "OUTCOME": "an outcome"}
_MAX_ECHO = 60
_MAX_OWNERS = 5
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


def check_options(ctx: Any, words: list[str]) -> None:
    """Refuses what the parser lets pass: it keeps the last value, and takes any word for one."""
    given = ctx.command.make_parser(ctx).parse_args(list(words))[2]
    named, own = _before_the_dashes(words), _options_of(ctx.command)
    for option in given:
        if not (name := option.opts[0]).startswith("-"):
            continue
        if option.is_flag:
            if name in named and (opposite := set(option.secondary_opts).intersection(named)):
                raise UsageError(f"Give {name} or {opposite.pop()}, not both.", ctx)
            continue
        for before, word in pairwise(takewhile("--".__ne__, words)):
            if before in option.opts and word in own and word.startswith("--"):
                message = f"{name} needs a value. If that is really {word}, write {name}={word}."
                raise UsageError(message, ctx)
        if given.count(option) > 1 and not option.multiple:
            raise UsageError(f"{name} takes one value, and is given twice. Leave one out.", ctx)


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
    elif isinstance(error, NoSuchOption) and (misplaced := _misplaced(error, ctx, words)):
        message, hints = misplaced
    elif isinstance(error, NoSuchOption):
        word = _word_with(error.option_name, words)
        if error.possibilities and len(word.split()) == 1:
            message = f"{error.message}. Did you mean {' or '.join(error.possibilities)}?"
        elif text:
            shown = shlex.quote(word) if len(word) <= _MAX_ECHO else '"…"'
            hints.append(f"Put {text} that starts with a dash last, after --:")
            hints.append(f"{ctx.command_path} … -- {shown}")
    elif "extra argument" in message and (late := _after_the_dashes(ctx, words)):
        message = f"{late} goes before --, since all that follows -- is text."
    elif text and "extra argument" in message:
        hints.append(f"Put {text} of several words in quotes.")
    elif isinstance(error, MissingParameter):
        hints.append(usage(ctx))
    if ctx and not hints:
        hints.append(f"{ctx.command_path} --help")
    message += "" if message.endswith((".", "?")) else "."
    problem = BadInput("INVALID_USAGE", message, "\n".join(hints) or None)
    return output.report(problem, as_json="--json" in words[1:])


def _misplaced(error: NoSuchOption, ctx: Any, words: Sequence[str]) -> tuple[str, list[str]] | None:
    """The message and the hints for an option that belongs elsewhere."""
    name, root = error.option_name, ctx.find_root()
    if name not in _before_the_dashes(words):
        return None  # It is part of a text.
    owners = [path for path, command in _commands(root.command) if name in _options_of(command)]
    if hasattr(ctx.command, "commands") and owners:
        named = (path for path, _ in _commands(root.command) if all(map(words.__contains__, path)))
        path = min(named, key=lambda path: words.index(path[0]), default=None)
        if path is None:
            return f"{name} goes after a command.", [f"{ctx.command_path} COMMAND {name}"]
        if path in owners:
            return f"{name} goes after the command.", [
                " ".join([root.command_path, *path, name, "…"])
            ]
    elif name in _options_of(root.command):
        return f"{name} goes without a command.", [f"{root.command_path} {name}"]
    if not owners or not name.startswith("--"):
        return None
    listed = ", ".join(" ".join(path) for path in owners[:_MAX_OWNERS])
    more = " and others" if owners[_MAX_OWNERS:] else ""
    similar = f" Did you mean {' or '.join(error.possibilities)}?" if error.possibilities else ""
    return f"{name} is not an option of this command, but of {listed}{more}.{similar}", []


def _commands(group: Any, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, *path, name)
        else:
            yield (*path, name), command


def _options_of(command: Any) -> set[str]:
    names = (name for one in command.params for name in (*one.opts, *one.secondary_opts))
    return {name for name in names if name.startswith("-")}


def _before_the_dashes(words: Sequence[str]) -> list[str]:
    return [word.partition("=")[0] for word in takewhile("--".__ne__, words)]


def _after_the_dashes(ctx: Any, words: Sequence[str]) -> str | None:
    """The first of the command's options that stands after `--` and its text."""
    late = (word.partition("=")[0] for word in words[len(_before_the_dashes(words)) + 1 :])
    return next((word for word in late if word in _options_of(ctx.command)), None)


def _word_with(option: str, words: Sequence[str]) -> str:
    """Finds the word that holds an unknown option. The parser reports only one letter of it."""
    dashed = [word for word in words if word.startswith("-")]
    whole = (word for word in dashed if word.startswith(option))
    within = (word for word in dashed if not word.startswith("--") and option[1:] in word)
    return next(whole, None) or next(within, option)
