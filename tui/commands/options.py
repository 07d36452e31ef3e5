"""Arguments and options that several commands take."""

import sys
from typing import Annotated

from typer import Argument, Context, Option

from routedeck.core.problems import BadInput
from routedeck.core.requests import LONGEST_PROMPT
from routedeck.core.rules.permissions import Permission
from routedeck.core.rules.tasks import Complexity, DataClass, Pool, Risk, Role
from routedeck.tui.seats import Monitor, Operator

_ROUTING, _CHILD = "Routing", "The child"

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Id = Annotated[str, Argument(metavar="ID")]
Prompt = Annotated[str, Argument(metavar="PROMPT", help="The task. - reads standard input.")]
NewId = Annotated[str | None, Option("--id", help="An id of your choice.")]
Intent = Annotated[str | None, Option(help="A short label for lists.")]
Objective = Annotated[str | None, Option(help="What the work must achieve; reviewers get it too.")]
Background = Annotated[bool, Option("--background", "-b", help="Print the id and return at once.")]
NoProbe = Annotated[bool, Option("--no-probe", help="Refuse rather than probe a route first.")]

RoleOption = Annotated[Role, Option(help="The kind of work.", rich_help_panel=_ROUTING)]
RiskOption = Annotated[Risk, Option(rich_help_panel=_ROUTING)]
ComplexityOption = Annotated[Complexity, Option(rich_help_panel=_ROUTING)]
Escalate = Annotated[
    bool, Option("--escalate", help="Use the long-horizon pool.", rich_help_panel=_ROUTING)
]
PoolOption = Annotated[Pool | None, Option(help="Use this pool.", rich_help_panel=_ROUTING)]
DataClassOption = Annotated[
    DataClass, Option(help="Past internal, only attested routes.", rich_help_panel=_ROUTING)
]
RouteOption = Annotated[str | None, Option(help="Use this route.", rich_help_panel=_ROUTING)]
BackendOption = Annotated[
    str | None, Option(help="Use a route on this backend.", rich_help_panel=_ROUTING)
]
Model = Annotated[str | None, Option(help="Use this model.", rich_help_panel=_ROUTING)]
Effort = Annotated[str | None, Option(help="Use this reasoning effort.", rich_help_panel=_ROUTING)]

PermissionOption = Annotated[Permission, Option(help="What it may do.", rich_help_panel=_CHILD)]
Cwd = Annotated[str, Option(metavar="FOLDER", help="Where it works.", rich_help_panel=_CHILD)]
Tools = Annotated[
    str | None, Option(metavar="A,B", help="Only these tools.", rich_help_panel=_CHILD)
]
Persona = Annotated[str | None, Option(help="Standing instructions.", rich_help_panel=_CHILD)]
ReadKeyFiles = Annotated[
    bool, Option("--read-key-files", help="Let it read .env and the like.", rich_help_panel=_CHILD)
]
MaxTokens = Annotated[
    int | None, Option(min=1, help="Output tokens for each reply.", rich_help_panel=_CHILD)
]
Deadline = Annotated[
    float | None, Option(min=0.1, metavar="SECONDS", help="For each turn.", rich_help_panel=_CHILD)
]


def monitor(ctx: Context) -> Monitor:
    assert isinstance(ctx.obj, Monitor)
    return ctx.obj


def operator(ctx: Context) -> Operator:
    assert isinstance(ctx.obj, Operator)
    return ctx.obj


def prompt_text(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stream:
            return stream.read(LONGEST_PROMPT + 1)
    except UnicodeDecodeError:
        raise BadInput("INVALID_PROMPT", "Standard input is not UTF-8 text.") from None
