"""The command that starts a review."""

from typing import Annotated, Any

from typer import Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.model import requests
from routedeck.core.model.tasks import DataClass
from routedeck.core.model.usage import Budget
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.follow import start
from routedeck.tui.services.context import absolute

commands = Commands("Reviews and changes")


@commands.add(
    "routedeck review rounding --check 'pytest -q'",
    "routedeck review --working-tree --author anthropic",
    "routedeck review --commits main..HEAD",
)
def review(
    ctx: Context,
    start_options: opt.StartOptions,
    goals: opt.GoalOptions,
    review_options: opt.ReviewOptions,
    check_options: opt.CheckOptions,
    reviewer: opt.ReviewerOptions,
    run: Annotated[str | None, opt.id_argument("[RUN]", "The run to review.", "run")] = None,
    working_tree: Annotated[
        bool, Option("--working-tree", help="Review your uncommitted changes.")
    ] = False,
    commits: Annotated[
        str | None, Option(metavar="RANGE", help="Review a commit or a range.")
    ] = None,
    author: Annotated[
        str | None, Option(metavar="PROVIDER", help="Whose model wrote your changes.")
    ] = None,
    data_class: Annotated[DataClass | None, Option(help="The class of your changes.")] = None,
    review_id: opt.NewId = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    allow_masked: opt.AllowMasked = False,
    as_json: opt.Json = False,
) -> int:
    """Have another provider review a run, or your own changes.

    A run's author revises until the reviewer declares it verified or the cycles run out. Your own
    changes get one cycle. The routing options choose the reviewer.
    """
    if sum(map(bool, (run, working_tree, commits))) != 1:
        raise BadInput(
            "INVALID_INPUT", "Name one thing to review: RUN, --working-tree or --commits."
        )
    if run and (author or data_class):
        message = "A run has its author and its data class on record."
        raise BadInput("INVALID_INPUT", message, "Leave out --author and --data-class.")
    if not run and review_options.cycles not in (None, 1):
        message = "Your own changes get one cycle, since no route can revise them."
        raise BadInput("INVALID_INPUT", message, "Leave out --cycles.")
    budget = Budget(usd=budget_usd, tokens=budget_tokens)
    terms: dict[str, Any] = (
        review_options.fields()
        | check_options.fields()
        | goals.fields()
        | reviewer.fields()
        | {"id": review_id, "budget": budget}
    )
    if run:
        of_run = requests.StartReview(subject=run, allow_masked=allow_masked, **terms)
        return start(operator(ctx), of_run, start_options, as_json)
    request = requests.ReviewChanges(
        cwd=absolute("."),
        revisions=commits,
        author=author,
        data_class=data_class or "public",
        terms=requests.ReviewTerms(**terms),
    )
    return start(operator(ctx), request, start_options, as_json)
