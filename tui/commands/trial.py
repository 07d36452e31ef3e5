"""The commands that set past commits as tasks, and list such trials."""

from typing import Annotated, Literal

import msgspec
from typer import Context, Option, confirm

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.model.requests import DEFAULT_TRIAL_TASKS, MAX_TRIAL_TASKS, StartTrial
from routedeck.core.model.usage import Budget
from routedeck.core.rules.trial_estimate import TrialEstimate
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, monitor, operator
from routedeck.tui.commands.support.follow import wait_and_report
from routedeck.tui.services.context import folder_for_tools
from routedeck.tui.terminal import output, progress

commands = Commands("Routes")


@commands.add(
    "routedeck trial",
    "routedeck trial --route claude --route codex --commits 20 --permission full",
    "routedeck trial --check 'pytest -q {tests}' --budget-usd 5 --yes",
)
def trial(
    ctx: Context,
    start_options: opt.StartOptions,
    route: Annotated[list[str] | None, opt.id_option("route", "Try this route, not all.")] = None,
    commits: Annotated[
        int,
        Option(min=1, max=MAX_TRIAL_TASKS, metavar="N", help="How many commits to use as tasks."),
    ] = DEFAULT_TRIAL_TASKS,
    permission: Annotated[
        Literal["edit", "full"], Option(help="With full, attempts can run commands.")
    ] = "edit",
    check: Annotated[
        list[str] | None,
        Option(
            metavar="COMMAND",
            help="Judge with this, not the project's checks. {tests} is the commit's test files.",
        ),
    ] = None,
    reviewer: Annotated[list[str] | None, opt.id_option("route", "Try this reviewer.")] = None,
    no_review: Annotated[bool, Option("--no-review", help="Try no reviewers.")] = False,
    jobs: Annotated[
        int | None, Option(min=1, max=64, metavar="N", help="How many checks may run at once.")
    ] = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    cwd: Annotated[str, Option(metavar="FOLDER", help="The project, if not here.")] = ".",
    resume: Annotated[str | None, opt.id_option("trial", "Continue this trial.")] = None,
    again: Annotated[
        bool, Option("--again", help="Start a new trial, even if the same trial is unfinished.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only print the estimate.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Start without asking.")] = False,
    as_json: opt.Json = False,
) -> int:
    """Use past commits as tasks, to see which routes solve them and which reviewers are right.

    It shows the number of runs and their likely cost, and asks first. The same command continues a
    trial that was stopped. A finished trial exits with 0, whatever the scores.
    """
    if reviewer and no_review:
        raise BadInput("INVALID_INPUT", "Give --reviewer or --no-review, not both.")
    context = operator(ctx)
    request = StartTrial(
        cwd=folder_for_tools(cwd),
        routes=tuple(route or ()),
        reviewers=() if no_review else tuple(reviewer) if reviewer else None,
        commits=commits,
        permission=permission,
        checks=tuple(check or ()),
        jobs=jobs,
        budget=Budget(usd=budget_usd, tokens=budget_tokens),
        resume=resume,
        again=again,
        probe=not start_options.no_probe,
    )
    asks = dry_run or not yes
    result = progress.request(context, replace(request, estimate_only=asks), "Reading the history")
    estimate = msgspec.convert(result["estimate"], TrialEstimate)
    if dry_run and as_json:
        output.print_json(result["estimate"])
        return 0
    for sentence in estimate.sentences():
        output.remark(sentence, "plain")
    if dry_run:
        return 0
    if asks:
        if not (output.can_ask() and confirm("Start?", err=True)):
            hint = None if output.can_ask() else Hint.of("To start it, add ", option("yes"), ".")
            raise Refusal("NOT_CONFIRMED", "The trial was not started.", hint, dict(result))
        result = progress.request(context, request)
    if result["state"] == "requested":
        output.print_json(result) if as_json else print(f"{result['id']}: {result['state']}")
        output.hint(result["hint"])
        return 0
    return wait_and_report(context, result, background=start_options.background, as_json=as_json)


@commands.add("routedeck trials")
def trials(ctx: Context, as_json: opt.Json = False) -> None:
    """List trials, newest first."""
    rows = monitor(ctx).views.trials()
    if as_json:
        return output.print_json(rows)
    if not rows:
        return output.remark("No trials. `routedeck trial` starts one.")
    from routedeck.core.base.clock import now
    from routedeck.tui.display.trials import summary_line

    return output.print_paragraphs([summary_line(row, now()) for row in rows])
