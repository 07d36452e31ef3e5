"""Arguments, lookup and output that the `plan` commands share."""

from typing import Annotated

from typer import Option

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.views.rows import Detail, WorkflowRow
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.lookup import find, refuse_harness_ids
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output

Name = Annotated[str, opt.id_argument("PLAN", "A plan; `routedeck workflows` lists them.", "plan")]
Seen = Annotated[int | None, Option(min=1, help="Refuse unless this is still the latest.")]


def find_plan(context: OperatorContext, name: str, owner: str | None) -> tuple[WorkflowRow, Detail]:
    row = find(context, name, owner)
    if not isinstance(row, WorkflowRow):
        raise BadInput("NOT_A_PLAN", f'"{name}" is not a plan.', Fix("workflows"))
    detail = context.views.detail(row)
    if not (detail.versions and detail.versions[-1].spec):
        raise Refusal("PLAN_UNREADABLE", f"The text of {row.id} is forgotten or damaged.")
    return row, detail


def our_plan(context: OperatorContext, name: str) -> tuple[WorkflowRow, Detail]:
    try:
        refuse_harness_ids(context, name)
    except Refusal as refusal:
        copy = Fix("plan_create", None, {"copy": name})
        refusal.hint, refusal.fix = Hint.of("If it is a plan, work on a copy: ", copy)
        raise
    return find_plan(context, name, None)


def report(context: OperatorContext, name: str, as_json: bool) -> None:
    from routedeck.tui.terminal.rows import print_row

    row = context.views.find(name)
    output.print_json(context.views.whole(row)) if as_json else print_row(context.views, row)
