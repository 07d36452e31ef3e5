"""The command that starts a review."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.config.project_file import checkout_top
from routedeck.core.model import requests
from routedeck.core.model.tasks import DataClass
from routedeck.core.model.usage import Budget
from routedeck.core.rules.gate import Threshold
from routedeck.core.views.rows import Row, RunRow
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Command, Commands, operator
from routedeck.tui.commands.support.follow import start
from routedeck.tui.commands.support.lookup import harness_row
from routedeck.tui.services.context import absolute

commands = Commands("Reviews and changes")


class _ReviewCommand(Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reads `--branch=BASE` as `--branch BASE`. Typer has no options with optional values."""
        split = (word.split("=", 1) if word.startswith("--branch=") else [word] for word in args)
        rest = super().parse_args(ctx, [word for words in split for word in words])
        if ctx.params.get("branch") and ctx.params.get("run"):
            ctx.params["run"] = str(ctx.params["run"])  # A base is not the start of an id.
        return rest


@commands.add(
    "routedeck review rounding --check 'pytest -q'",
    "routedeck review --working-tree --author anthropic",
    "routedeck review --commits main..HEAD",
    "routedeck review --branch --fail-on major",
    cls=_ReviewCommand,
)
def review(
    ctx: Context,
    start_options: opt.StartOptions,
    goals: opt.GoalOptions,
    review_options: opt.ReviewOptions,
    check_options: opt.CheckOptions,
    reviewer: opt.ReviewerOptions,
    run: Annotated[
        str | None,
        opt.id_argument(
            "[RUN]", "The run to review, or the BASE of --branch.", "run", harness=True
        ),
    ] = None,
    working_tree: Annotated[
        bool, Option("--working-tree", help="Review your uncommitted changes.")
    ] = False,
    staged: Annotated[bool, Option("--staged", help="Review what you have staged.")] = False,
    branch: Annotated[
        bool, Option("--branch", help="Review this branch since it left BASE, or the default one.")
    ] = False,
    commits: Annotated[
        str | None, Option(metavar="RANGE", help="Review a commit or a range.")
    ] = None,
    author: Annotated[
        str | None,
        Option(
            metavar="PROVIDER",
            help="The provider that wrote your changes.",
        ),
    ] = None,
    data_class: Annotated[
        DataClass | None, Option(help="Of your changes, or of the harness's work.")
    ] = None,
    fail_on: Annotated[
        Threshold | None,
        Option(
            metavar="SEVERITY",
            help="Exit 1 only for a failed check, no verdict, or an open finding this severe.",
        ),
    ] = None,
    owner: opt.Owner = None,
    review_id: opt.NewId = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    allow_masked: opt.AllowMasked = False,
    as_json: opt.Json = False,
) -> int:
    """Have another provider review a run, or your own changes.

    A run's author revises until the reviewer passes the work or the cycles run out. Your own
    changes and the harness's work get one cycle. The routing options choose the reviewer.
    """
    run, base = (None, run or "") if branch else (run, None)
    if sum(map(bool, (run, working_tree, staged, branch, commits))) != 1:
        message = "Name one thing to review: RUN, --working-tree, --staged, --branch or --commits."
        raise BadInput("INVALID_INPUT", message)
    if fail_on and start_options.background:
        message = "--fail-on needs the review's result."
        raise BadInput("INVALID_INPUT", message, "Leave out --background.")
    if owner and not run:
        raise BadInput("INVALID_INPUT", "--owner is for a run of the harness.", "Leave it out.")
    if external := harness_row(operator(ctx), run, owner) if run else None:
        _check_external(external, author, review_options.cycles)
    elif run and (author or data_class):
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
    if external:
        copy = requests.ReviewExternal(
            subject=external.key, data_class=data_class or "public", **terms
        )
        return start(operator(ctx), copy, start_options, as_json, fail_on)
    if run:
        of_run = requests.StartReview(subject=run, allow_masked=allow_masked, **terms)
        return start(operator(ctx), of_run, start_options, as_json, fail_on)
    operator(ctx).require_chosen()
    index = operator(ctx).env.get("GIT_INDEX_FILE")
    request = requests.ReviewChanges(
        cwd=absolute("."),
        revisions=commits,
        branch=base,
        staged=staged,
        index_file=absolute(index, checkout_top(Path.cwd()) or Path())
        if staged and index
        else None,
        author=author,
        data_class=data_class or "public",
        terms=requests.ReviewTerms(**terms),
    )
    return start(operator(ctx), request, start_options, as_json, fail_on)


def _check_external(row: Row, author: str | None, cycles: int | None) -> None:
    if not isinstance(row, RunRow):
        raise BadInput("NOT_A_RUN", f'"{row.id}" is not a run.', Fix("show", row.id))
    if author:
        raise BadInput(
            "INVALID_INPUT", "The harness has its author on record.", "Leave out --author."
        )
    if cycles not in (None, 1):
        message = "The harness's work gets one cycle, since no route can revise it."
        raise BadInput("INVALID_INPUT", message, "Leave out --cycles.")
