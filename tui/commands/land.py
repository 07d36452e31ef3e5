"""The command that turns runs into commits."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.model import requests
from routedeck.core.model.records.decisions import LandTerms
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.terminal import output, progress

commands = Commands("Reviews and changes")
_SCISSORS = "# ------------------------ >8 ------------------------"


@commands.add(
    "routedeck land rounding",
    "routedeck land rounding coupons --branch checkout --pr",
    'routedeck land rounding -m "Round totals to the cent"',
)
def land(
    ctx: Context,
    runs: Annotated[
        list[str], opt.id_argument("RUN...", "The runs, in order.", "run", "race", "plan")
    ],
    onto: Annotated[
        str | None, Option(metavar="BRANCH", help="Land on this branch, not the current one.")
    ] = None,
    branch: Annotated[
        str | None, Option(metavar="NAME", help="Land on a new branch of this name.")
    ] = None,
    pr: Annotated[
        bool, Option("--pr", help="Make a branch, push it, and open a pull request with gh.")
    ] = False,
    message: Annotated[
        list[str] | None,
        Option("--message", "-m", metavar="TEXT", help="The commit message, once for each run."),
    ] = None,
    edit: Annotated[bool, Option("--edit", "-e", help="Edit each message first.")] = False,
    force: Annotated[
        bool,
        Option(
            "--force", help="Even if its review failed or is stale. The checks must still pass."
        ),
    ] = False,
    as_json: opt.Json = False,
) -> int:
    """Commit each run's change on the branch, once the checks pass there.

    A conflict or a newly failing check goes back to the author. Exits with 1 if any was held back.
    """
    context = operator(ctx)
    if message and len(message) != len(runs):
        raise BadInput("INVALID_INPUT", "Give --message once for each run, or not at all.")
    messages = dict(zip(runs, message or (), strict=False))
    if edit:
        messages = {name: _edited(context, name, messages.get(name)) for name in runs}
    terms = LandTerms(
        ids=tuple(runs), onto=onto, branch=branch, pr=pr, force=force, messages=messages
    )
    result = progress.request(context, requests.Land(terms=terms), "Landing")
    if as_json:
        output.print_json(result)
    elif "landed" in result:
        from routedeck.tui.display.landing import landing_report
        from routedeck.tui.terminal.races import remark_on_others

        output.print_paragraphs(landing_report(result), sys.stdout)
        for run in result["landed"]:
            remark_on_others(context.views, run["id"])
    else:
        print(f"{result['id']}: {result['state']}")
        output.hint(result["hint"])
    return int(bool(result.get("held_back") or result.get("error")))


def _edited(context: OperatorContext, name: str, message: str | None) -> str:
    from routedeck.tui.services.editor import open_in_editor
    from routedeck.tui.services.landing import proposed_message

    note = f"{_SCISSORS}\n# The message for {name}. Trailers are added. Empty it to land nothing."
    with tempfile.TemporaryDirectory(prefix="routedeck-") as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_text(f"{message or proposed_message(context, name)}\n\n{note}\n")
        open_in_editor(file)
        return file.read_text(errors="replace").partition(_SCISSORS)[0]
