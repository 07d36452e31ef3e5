"""Commands that take something back from the record: its text, or an attestation."""

import sys
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer, confirm

from routedeck.core import requests
from routedeck.core.problems import BadInput, Refusal
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output
from routedeck.tui.commands.finding import refuse_harness_ids
from routedeck.tui.commands.output import reporting
from routedeck.tui.seats import Operator

commands = Typer()


@commands.command(rich_help_panel="The record")
@reporting
def forget(
    ctx: Context,
    run: Annotated[str | None, Argument(metavar="ID", parser=opt.utf8)] = None,
    qualifications: Annotated[
        Literal["expired", "all"] | None, Option(help="Forget evidence in place of work.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also its reviews and forks.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Delete the text of a run, review, batch or plan from the disk, for good."""
    from routedeck.tui.display.figures import plural

    if (run is None) == (qualifications is None):
        raise BadInput("SPECIFY_EXACTLY_ONE_TARGET", "Give an id or --qualifications, not both.")
    seat = opt.operator(ctx)
    request = requests.Forget(id=run, qualifications=qualifications, force=force)
    if not yes and sys.stdin.isatty() and sys.stderr.isatty():
        _confirm(seat, request)
    result = seat.client.request(request)
    if as_json:
        return output.print_json(result)
    names = result["forgotten"]
    print(f"Forgot {', '.join(names) if run else plural(len(names), 'probe result')}.", flush=True)
    if result["copies"]:
        places = (f"  {copy['where']}" for copy in result["copies"])
        output.remark("\n".join(["Copies may remain in:", *places]), "plain")
    return None


@commands.command(rich_help_panel="Routes")
@reporting
def revoke(
    ctx: Context,
    name: Annotated[str, Argument(metavar="ID|ROUTE", parser=opt.utf8)],
    as_json: opt.Json = False,
) -> None:
    """Withdraw an attestation, or all of a route's. Queued work and follow-ups are bound too."""
    seat = opt.operator(ctx)
    refuse_harness_ids(seat, name)
    result = seat.client.request(requests.Revoke(id=name))
    if as_json:
        return output.print_json(result)
    print(f"Revoked {', '.join(result['revoked'])}.", flush=True)
    for run in result["still_running"]:
        output.remark(f"{run} is in a turn that rests on it. → routedeck cancel {run}", "warn")
    return None


def _confirm(seat: Operator, request: requests.Forget) -> None:
    from routedeck.tui.forgetting import what_goes

    if request.id is None:
        told = f"This forgets {request.qualifications} evidence. Routes must be probed again."
    else:
        if seat.views.local.left_unsettled():
            seat.client.request(requests.Status())
        _, told = what_goes(seat, request.id, force=request.force)
    output.remark(told, "warn")
    if not confirm("Forget for good?", err=True):
        raise Refusal("NOT_CONFIRMED", "Nothing was forgotten.")
