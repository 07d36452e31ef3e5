"""The commands of the pre-push review."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from routedeck.core.base.errors import Problem
from routedeck.core.model import requests
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.tasks import DataClass
from routedeck.core.rules.gate import DEFAULT_THRESHOLD, Threshold
from routedeck.tui.commands.support.command import INTERRUPTED, Commands, operator
from routedeck.tui.commands.support.follow import gate_status, wait_and_report
from routedeck.tui.commands.support.options import Json, id_option
from routedeck.tui.services.context import OperatorContext, absolute
from routedeck.tui.terminal import output, progress

commands = Commands("Reviews and changes")
hook = commands.add_group(
    "hook",
    "Have your commits reviewed before each `git push`.",
    "routedeck hook install",
    "routedeck hook remove",
)

FailOn = Annotated[
    Threshold,
    Option(metavar="SEVERITY", help="The lowest severity that stops a push."),
]
Reviewer = Annotated[str | None, id_option("route", "The reviewer's route.", "Routing")]
Author = Annotated[
    str | None,
    Option(
        metavar="PROVIDER",
        help="The provider that writes your changes.",
    ),
]
Data = Annotated[DataClass, Option(help="How sensitive your changes are.")]


@hook.add("routedeck hook install", "routedeck hook install --fail-on blocker --author anthropic")
def install(
    ctx: Context,
    fail_on: FailOn = DEFAULT_THRESHOLD,
    route: Reviewer = None,
    author: Author = None,
    data_class: Data = "public",
    as_json: Json = False,
) -> None:
    """Add a pre-push review to this repository.

    Your own hooks keep running, and no tracked file changes. Install again to change the options.
    """
    from routedeck.tui.services.push_hook import install_hook

    script = install_hook(operator(ctx), Path(absolute(".")), fail_on, route, author, data_class)
    if as_json:
        return output.print_json({"installed": True, "path": str(script), "fail_on": fail_on})
    output.remark(f"Installed {script}.", mark="✓")
    return output.remark(
        f"A push now stops for a failed check, no verdict, or a finding at or above {fail_on}."
    )


@hook.add("routedeck hook remove")
def remove(ctx: Context, as_json: Json = False) -> None:
    """Remove the pre-push review, and put your own hooks back as they were."""
    from routedeck.core.changes.push_hook import PushHook

    removed = PushHook(Path(absolute(".")), operator(ctx).env).remove()
    if as_json:
        return output.print_json({"installed": False, "removed": removed})
    return output.remark("Removed the pre-push review." if removed else "It was not installed.")


@hook.add("routedeck hook run --fail-on major")
def run(
    ctx: Context,
    fail_on: FailOn = DEFAULT_THRESHOLD,
    route: Reviewer = None,
    author: Author = None,
    data_class: Data = "public",
    as_json: Json = False,
) -> int:
    """Review the commits of a push. The hook calls this.

    It reads what git gives a pre-push hook on standard input. With --json it prints each review.
    """
    from routedeck.core.changes.push_hook import ranges_to_review

    context, folder = operator(ctx), absolute(".")
    pushed = os.fsdecode(sys.stdin.buffer.read())
    terms = requests.ReviewTerms(pin=RouteOverride(route=route))
    for revisions, ref in ranges_to_review(Path(folder), pushed, context.env).items():
        output.remark(f"routedeck reviews {revisions} for {ref}.")
        request = requests.ReviewChanges(
            cwd=folder,
            revisions=revisions,
            author=author,
            data_class=data_class,
            terms=terms,
            reuse=True,
        )
        if status := _review(context, request, fail_on, as_json=as_json):
            output.hint("To push without a review: git push --no-verify")
            return status
    return 0


def _review(
    context: OperatorContext, request: requests.ReviewChanges, fail_on: Threshold, *, as_json: bool
) -> int:
    try:
        accepted = progress.request(context, request)
    except Problem as problem:
        if problem.reason == "REVIEW_SUBJECT_EMPTY":
            output.remark("These commits change no file.")
            return 0
        return output.report(problem, as_json=as_json)
    name, reused = accepted["id"], accepted["reused"]
    if reused:
        output.remark(f"Reusing {name}, which has the same commits and options.")
    if wait_and_report(context, accepted, as_json=as_json, ours=not reused) == INTERRUPTED:
        return INTERRUPTED
    return gate_status(context, name, fail_on)
