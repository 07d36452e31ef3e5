"""How a function becomes a command: its place in the help, its examples, and how it ends."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from typer import Abort, Context, Typer, TyperException
from typer.core import TyperCommand, TyperGroup

from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import journal_errors
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext
from routedeck.tui.terminal import output

INTERRUPTED = 130
_Function = Callable[..., Any]


class _OwnHelp:
    def format_help(self, ctx: Any, formatter: Any) -> None:
        from routedeck.tui.commands.support.help import help_text

        formatter.write(help_text(ctx))


class Command(_OwnHelp, TyperCommand):
    pass


class Group(_OwnHelp, TyperGroup):
    def main(self, args: Sequence[str] | None = None, *more: Any, **settings: Any) -> Any:
        """A wrong command line is reported like any other problem."""
        words = sys.argv[1:] if args is None else args
        settings |= {"standalone_mode": False, "help_option_names": ["-h", "--help"]}
        try:
            sys.exit(super().main(words, *more, **settings))
        except Abort:
            output.remark("\nNothing was done.")
            sys.exit(INTERRUPTED)
        except TyperException as error:
            from routedeck.tui.commands.support.usage_errors import report_mistake

            sys.exit(report_mistake(error, words))


class Commands(Typer):
    """Commands that the help lists under one heading."""

    def __init__(self, heading: str = "Commands", **settings: Any) -> None:
        super().__init__(cls=Group, pretty_exceptions_enable=False, **settings)
        self._heading = heading

    def add(self, *examples: str, heading: str | None = None) -> Callable[[_Function], _Function]:
        """The function returns an exit status or raises a `Problem`."""
        register = self.command(
            cls=Command, epilog="\n".join(examples), rich_help_panel=heading or self._heading
        )
        return lambda function: register(_reporting(_grouped(function)))

    def add_group(self, name: str, summary: str, *examples: str) -> "Commands":
        group = Commands(help=summary, epilog="\n".join(examples), no_args_is_help=True)
        self.add_typer(group, name=name, rich_help_panel=self._heading)
        return group


def monitor(ctx: Context) -> ReadOnlyContext:
    assert isinstance(ctx.obj, ReadOnlyContext)
    return ctx.obj


def operator(ctx: Context) -> OperatorContext:
    assert isinstance(ctx.obj, OperatorContext)
    return ctx.obj


def _grouped(command: _Function) -> _Function:
    """Lets a command take a dataclass. Typer sees its fields as options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        one.name: one.annotation for one in parameters if is_dataclass(one.annotation)
    }
    if not groups:
        return command

    @functools.wraps(command)
    def run(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        return command(**given)

    spread = [one for one in parameters if one.name not in groups]
    spread += (
        one for group in groups.values() for one in inspect.signature(group).parameters.values()
    )
    vars(run)["__signature__"] = inspect.Signature(spread)
    run.__annotations__ = {one.name: one.annotation for one in spread}
    return run


def _reporting(command: _Function) -> _Function:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        context = monitor(arguments["ctx"])
        try:
            with journal_errors(context.home.journal):
                # Only commands that act take a `run`; those that read take any id.
                if arguments.get("run"):
                    refuse_harness_ids(context, arguments["run"])
                status = command(**arguments)
        except Problem as problem:
            status = output.report(problem, as_json=arguments.get("as_json", False))
        sys.stdout.flush()
        sys.exit(status)

    return run
