"""Commands that act on a review's findings."""

from typing import Annotated

from typer import Context, Option

from routedeck.core.model import requests
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.follow import start
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.terminal import output

commands = Commands("Reviews and changes")


@commands.add("routedeck fix rev-3f2a91", "routedeck fix rev-3f2a91 --route claude --worktree")
def fix(
    ctx: Context,
    name: Annotated[
        str,
        opt.id_argument(
            "REVIEW", "A review, or a run whose latest review is meant.", "review", "run"
        ),
    ],
    start_options: opt.StartOptions,
    writer: opt.RouteOptions,
    worktree: Annotated[
        bool | None,
        Option(
            "--worktree/--no-worktree", help="Work in a copy of your files, to land or apply later."
        ),
    ] = None,
    cycles: Annotated[
        int, Option(help="How many times the fix may be reviewed.")
    ] = requests.DEFAULT_CYCLES,
    review_id: opt.NewId = None,
    as_json: opt.Json = False,
) -> int:
    """Have a writer fix a review's open findings, and review again.

    A run is fixed by its author. Your own changes get a new writer, which the routing options
    choose, and are then reviewed together with its fix.
    """
    refuse_harness_ids(operator(ctx), name)
    request = requests.FixFindings(
        review=name, id=review_id, cycles=cycles, pin=writer.pin(), worktree=worktree
    )
    return start(operator(ctx), request, start_options, as_json)


@commands.add('routedeck dismiss rev-3f2a91.2 --reason "The caller checks it."')
def dismiss(
    ctx: Context,
    finding: Annotated[str, opt.id_argument("FINDING", "A finding's id, as `show` prints it.")],
    reason: Annotated[str, Option(metavar="TEXT", parser=opt.utf8, help="Why it needs no change.")],
    as_json: opt.Json = False,
) -> None:
    """Decline a finding permanently. Later reviewers of that code are told why."""
    result = operator(ctx).client.request(requests.Dismiss(finding=finding, reason=reason))
    if as_json:
        output.print_json(result)
    elif result["state"] == "requested":
        print(f"{finding}: the operator was asked to dismiss it, in {result['id']}")
    else:
        print(f"{finding}: dismissed")
