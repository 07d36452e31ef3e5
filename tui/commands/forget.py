"""Commands that remove something: the text of work, old snapshots, or an attestation."""

import sys
from typing import Annotated, Literal

from typer import Context, Option, confirm

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.model import requests
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.completion import WORK
from routedeck.tui.commands.support.lookup import refuse_harness_ids
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output, progress

commands = Commands("The record")


@commands.add("routedeck forget rounding --force", "routedeck forget --qualifications expired")
def forget(
    ctx: Context,
    run: Annotated[
        str | None, opt.id_argument("[ID]", "A run, a review, a batch or a plan.", *WORK)
    ] = None,
    qualifications: Annotated[
        Literal["expired", "all"] | None,
        Option(metavar="WHICH", help="Forget probe results, not work."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Also forget its reviews and forks.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Delete the text of some work from the disk, permanently.

    Who ran what, where and on which evidence stays on record.
    """
    from routedeck.tui.display.layout.formats import plural

    if (run is None) == (qualifications is None):
        raise BadInput("SPECIFY_EXACTLY_ONE_TARGET", "Give either an id or --qualifications.")
    context = operator(ctx)
    request = requests.Forget(id=run, qualifications=qualifications, force=force)
    if not yes and output.can_ask():
        _confirm(context, request)
    result = progress.request(context, request, "Rewriting the journal")
    if as_json:
        return output.print_json(result)
    names = result["forgotten"]
    print(f"Forgot {', '.join(names) if run else plural(len(names), 'probe result')}.", flush=True)
    if result["copies"]:
        places = (f"  {copy['where']}" for copy in result["copies"])
        output.remark("\n".join(["Copies may remain in:", *places]), "plain")
    return None


@commands.add("routedeck clean", "routedeck clean --dry-run", "routedeck clean --days 0 --yes")
def clean(
    ctx: Context,
    days: Annotated[
        int, Option(min=0, help="Keep what undo needs for runs that ended this recently.")
    ] = requests.KEPT_DAYS,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what takes space.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Also remove unapplied work.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Show what takes space, and free leftover worktrees and old snapshots.

    It asks before it removes unapplied work. Every diff stays on record.
    """
    from routedeck.core.base.clock import now
    from routedeck.tui.display import space

    context = operator(ctx)
    result = progress.request(context, requests.Clean(days=days, dry_run=True), "Measuring")
    unapplied = tuple(item.id or "" for item in space.items_in(result, "unapplied"))
    if asks := bool(unapplied and output.can_ask() and not (yes or dry_run)):
        output.print_paragraphs(space.describe_space(result, now(), planned=True), sys.stderr)
        yes = confirm("Also remove the work that was never applied?", err=True)
    if not dry_run:
        request = requests.Clean(days=days, unapplied=unapplied if yes else ())
        result = progress.request(context, request, "Cleaning")
    if as_json:
        return output.print_json(result)
    if not asks:
        output.print_paragraphs(space.describe_space(result, now(), planned=dry_run))
    if not dry_run:
        print(space.total(result), flush=True)
    if unapplied and not (yes or asks):
        output.hint("Unapplied work stays. To remove it too: routedeck clean --yes")
    return None


@commands.add("routedeck revoke opus", heading="Routes")
def revoke(
    ctx: Context,
    name: Annotated[
        str,
        opt.id_argument(
            "ID|ROUTE",
            "An attestation, or a route to revoke all of its attestations.",
            "attestation",
            "route",
        ),
    ],
    as_json: opt.Json = False,
) -> None:
    """Withdraw an attestation.

    This also applies to queued work and follow-ups. A turn that has begun continues.
    """
    context = operator(ctx)
    refuse_harness_ids(context, name)
    result = context.client.request(requests.Revoke(id=name))
    if as_json:
        return output.print_json(result)
    print(f"Revoked {', '.join(result['revoked'])}.", flush=True)
    for run in result["still_running"]:
        output.remark(f"{run} is still working under it.", "warn")
        output.hint(f"routedeck cancel {run}")
    return None


def _confirm(context: OperatorContext, request: requests.Forget) -> None:
    from routedeck.tui.services.forget import forget_preview

    if request.id is None:
        summary = f"This forgets {request.qualifications} evidence. Routes must be probed again."
    else:
        if context.views.engine_lost():
            context.client.request(requests.Status())
        _, summary = forget_preview(context, request.id, force=request.force)
    output.remark(summary, "warn")
    if not confirm("Delete permanently?", err=True):
        raise Refusal("NOT_CONFIRMED", "Nothing was forgotten.")
