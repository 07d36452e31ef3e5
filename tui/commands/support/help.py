"""What `--help` prints."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from typer import Context
from typer.core import TyperArgument, TyperGroup

from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    blank,
    paragraphs,
    width_of,
    wrap,
)
from routedeck.tui.terminal import output

_MAX_PAGE_WIDTH = 100
_MAX_TERM_WIDTH = 24
_MIN_TEXT_WIDTH = 24
_EVERYDAY = ("delegate", "runs", "show", "diff", "send", "review", "land", "discard", "requests")
_Entry = tuple[Line, str]


def help_text(ctx: Context) -> str:
    command = ctx.command
    width = min(output.width(sys.stdout) or _MAX_PAGE_WIDTH, _MAX_PAGE_WIDTH)
    sections = _sections(ctx)
    # In a list of commands, the few options must not push every summary to the right.
    terms = (width_of(term) for entries in sections.values() for term, _ in entries)
    longest = max(map(len, command.commands)) if isinstance(command, TyperGroup) else max(terms)
    column = min(max(longest, len("-h, --help")), _MAX_TERM_WIDTH) + 4
    column = column if width - column >= _MIN_TEXT_WIDTH else 6
    page = [Paragraph([Span(usage(ctx), "plain")], [Span("Usage: ", "strong")])]
    for about in inspect.cleandoc(command.help or "").split("\n\n"):
        page += [GAP, *paragraphs(about.replace("\n", " "))]
    for heading, entries in sections.items():
        page += [GAP, Paragraph([Span(heading, "strong")])]
        page += (line for entry in entries for line in _entry(*entry, column))
    lines: list[Line] = [line for paragraph in page for line in wrap(paragraph, width)]
    if command.epilog:
        # Never wrapped, so that they can be copied.
        examples = ([Span(f"  {example}", "plain")] for example in command.epilog.split("\n"))
        lines += [[], [Span("Examples", "strong")], *examples]
    return "\n".join(output.rendered(line, sys.stdout).rstrip() for line in lines)


def usage(ctx: Context) -> str:
    if isinstance(ctx.command, TyperGroup):
        return f"{ctx.command_path} {'COMMAND' if ctx.parent else '[COMMAND]'}"
    needed = [
        parameter.metavar or ""
        if isinstance(parameter, TyperArgument)
        else f"{parameter.opts[0]} {_value(parameter)}"
        for parameter in ctx.command.params
        if isinstance(parameter, TyperArgument) or parameter.required
    ]
    return " ".join([ctx.command_path, *needed, "[OPTIONS]"])


def _sections(ctx: Context) -> dict[str, list[_Entry]]:
    sections: dict[str, list[_Entry]] = defaultdict(list)
    commands = getattr(ctx.command, "commands", {})
    first = _EVERYDAY if commands and not ctx.parent else ()
    for name in dict.fromkeys([*first, *commands]):
        summary = commands[name].help.partition("\n")[0]
        heading = "Every day" if name in first else commands[name].rich_help_panel
        sections[heading].append(([Span(name, "accent")], summary))
    parameters: list[Any] = ctx.command.get_params(ctx)
    # Options that every command has come last.
    for parameter in sorted(
        parameters, key=lambda parameter: parameter.name in ("as_json", "help")
    ):
        if isinstance(parameter, TyperArgument):
            term = [Span((parameter.metavar or "").strip("[.]"), "accent")]
            sections["Arguments"].append((term, _described(parameter)))
        else:
            term = [Span(", ".join(sorted(parameter.opts, key=len)), "accent")]
            term += [] if parameter.is_flag else [Span(f" {_value(parameter)}", "plain")]
            sections[parameter.rich_help_panel or "Options"].append((term, _described(parameter)))
    return sections


def _value(option: Any) -> str:
    if option.metavar:
        return str(option.metavar)
    if hasattr(option.type, "choices"):
        return str(option.opts[0].rpartition("-")[2].upper())
    return "N" if option.type.name.startswith(("int", "float")) else "TEXT"


def _described(parameter: Any) -> str:
    sentences = [parameter.help]
    if choices := getattr(parameter.type, "choices", ()):
        marked = (
            f"{choice} (default)" if choice == parameter.default else choice for choice in choices
        )
        sentences.append(f"One of {', '.join(marked)}.")
    elif parameter.default and parameter.default != ".":
        sentences.append(f"Default: {parameter.default}.")
    return " ".join(filter(None, [*sentences, "Repeatable." if parameter.multiple else None]))


def _entry(term: Line, text: str, column: int) -> Iterator[Paragraph]:
    lead = [blank(2), *term]
    if width_of(lead) + 2 > column:
        yield Paragraph(term, [blank(2)])
        lead = []
    yield Paragraph([Span(text, "plain")], [*lead, blank(column - width_of(lead))])
