"""The `plan` commands that run, retry and accept stages."""

from typing import Annotated, Literal

from typer import Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Hint, option
from routedeck.core.model import requests
from routedeck.core.model.permissions import Permission
from routedeck.core.model.tasks import DataClass
from routedeck.core.model.usage import Budget
from routedeck.tui.commands.plans.common import Name, Seen, our_plan, report
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.follow import start
from routedeck.tui.services.context import OperatorContext, folder_for_tools

commands = Commands()
StageName = Annotated[str, opt.id_argument("STAGE", "The name of one of its stages.", "stage")]


@commands.add(
    "routedeck plan run audit --permission edit --budget-usd 2",
    'routedeck plan run audit --permission edit --worktree --check "pytest -q"',
    "routedeck plan run audit --again --background",
)
def run(
    ctx: Context,
    name: Name,
    start_options: opt.StartOptions,
    permission: Annotated[
        Permission | None,
        Option(help="The highest permission of any stage; readonly if not given."),
    ] = None,
    cwd: Annotated[
        str | None, Option(metavar="FOLDER", help="If not given, where it last ran, or else here.")
    ] = None,
    data_class: Annotated[
        DataClass,
        Option(help="How sensitive the work is. Confidential and restricted need attested routes."),
    ] = "public",
    worktree: Annotated[
        bool | None,
        Option(
            "--worktree/--no-worktree", help="Work in a copy of your files, to land or apply later."
        ),
    ] = None,
    check: Annotated[
        list[str] | None,
        Option(metavar="COMMAND", help="Each writing stage must pass it. Later runs keep it."),
    ] = None,
    no_check: Annotated[
        bool, Option("--no-check", help="Leave out the project's checks and earlier ones.")
    ] = False,
    again: Annotated[bool, Option("--again", help="Also rerun finished stages.")] = False,
    version: Seen = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    as_json: opt.Json = False,
) -> int:
    """Run the stages that are still to do.

    Those that do not depend on each other run side by side.
    """
    context = operator(ctx)
    row = our_plan(context, name)[0]
    # A stage that was meant to write would only read, and still count as done.
    if permission is None and row.permission not in (None, "readonly") and not row.running:
        message = (
            f"{name} last ran with the permission {row.permission}, which is not carried over."
        )
        hint = Hint.of("Add ", option("permission", row.permission), ", or readonly.")
        raise BadInput("INVALID_INPUT", message, hint)
    request = requests.RunPlan(
        id=name,
        cwd=folder_for_tools(cwd or row.cwd or "."),
        permission=permission or "readonly",
        version=version or row.version,
        data_class=data_class,
        budget=Budget(usd=budget_usd, tokens=budget_tokens),
        again=again,
        worktree=worktree,
        checks=tuple(check or ()) if check or no_check else None,
    )
    return start(context, request, start_options, as_json)


@commands.add("routedeck plan retry audit repair")
def retry(ctx: Context, name: Name, stage: StageName, as_json: opt.Json = False) -> None:
    """Repeat a stage when the plan next runs.

    The stages that depend on it are repeated too.
    """
    _decide(operator(ctx), name, stage, "retry", as_json)


@commands.add("routedeck plan accept audit repair")
def accept(ctx: Context, name: Name, stage: StageName, as_json: opt.Json = False) -> None:
    """Accept a stage as done, though it was cut off or not verified."""
    _decide(operator(ctx), name, stage, "accepted", as_json)


def _decide(
    context: OperatorContext,
    name: str,
    stage: str,
    decision: Literal["retry", "accepted"],
    as_json: bool,
) -> None:
    our_plan(context, name)
    context.client.request(requests.DecideStage(id=name, stage=stage, decision=decision))
    report(context, name, as_json)
