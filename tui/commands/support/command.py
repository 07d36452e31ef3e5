"""Registers functions as commands, with their help heading, examples and exit status."""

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
from routedeck.tui.commands.support.lookup import refuse_harness_ids, with_full_ids
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext
from routedeck.tui.terminal import output

INTERRUPTED = 130
_Function = Callable[..., Any]


class _CustomHelp:
    def format_help(self, ctx: Any, formatter: Any) -> None:
        from routedeck.tui.commands.support.help import help_text

        formatter.write(help_text(ctx))


class Command(_CustomHelp, TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # One option cannot repeat or swallow another.
        if sum(word.startswith("-") for word in args) > 1 and not ctx.resilient_parsing:
            from routedeck.tui.commands.support.usage_errors import check_options

            check_options(ctx, args)
        return super().parse_args(ctx, args)


class Group(_CustomHelp, TyperGroup):
    def main(self, args: Sequence[str] | None = None, *more: Any, **settings: Any) -> Any:
        """Runs a command. A usage error is reported like any other problem."""
        words = sys.argv[1:] if args is None else args
        settings |= {"standalone_mode": False, "help_option_names": ["-h", "--help"]}
        try:
            sys.exit(super().main(words, *more, **settings))
        except Abort:
            output.remark("\nNothing was done.")
            sys.exit(INTERRUPTED)
        except TyperException as error:
            from routedeck.tui.commands.support.usage_errors import report_usage_error

            sys.exit(report_usage_error(error, words))


class Commands(Typer):
    """Commands that the help lists under one heading."""

    def __init__(
        self, heading: str = "Commands", cls: type[Group] = Group, **settings: Any
    ) -> None:
        super().__init__(cls=cls, pretty_exceptions_enable=False, **settings)
        self._heading = heading

    def add(
        self, *examples: str, heading: str | None = None, cls: type[Command] = Command
    ) -> Callable[[_Function], _Function]:
        """Registers a function, which returns an exit status or raises a `Problem`."""
        register = self.command(
            cls=cls, epilog="\n".join(examples), rich_help_panel=heading or self._heading
        )
        return lambda function: register(_with_error_report(_with_option_groups(function)))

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


def _with_option_groups(command: _Function) -> _Function:
    """Lets a command take a dataclass. Typer sees its fields as options."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation
        for parameter in parameters
        if is_dataclass(parameter.annotation)
    }
    if not groups:
        return command

    @functools.wraps(command)
    def run(**given: Any) -> Any:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        return command(**given)

    flattened = [parameter for parameter in parameters if parameter.name not in groups]
    flattened += (
        option
        for group in groups.values()
        for option in inspect.signature(group).parameters.values()
    )
    vars(run)["__signature__"] = inspect.Signature(flattened)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flattened}
    return run


def _with_error_report(command: _Function) -> _Function:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        context = monitor(arguments["ctx"])
        try:
            with journal_errors(context.home.journal):
                for name, value in arguments.items():
                    arguments[name] = with_full_ids(context, value, arguments.get("owner"))
                # Only commands that act take a `run`; those that read take any id.
                # One with an `owner` also acts on the harness's work.
                if arguments.get("run") and "owner" not in arguments:
                    refuse_harness_ids(context, arguments["run"])
                status = command(**arguments)
        except Problem as problem:
            status = output.report(problem, as_json=arguments.get("as_json", False))
        sys.stdout.flush()
        sys.exit(status)

    return run
