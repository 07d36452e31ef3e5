"""Commands that set children to work and talk to them."""

from dataclasses import replace as replace_fields
from pathlib import Path
from typing import Annotated, Any

from msgspec.structs import replace
from typer import Argument, Context, Option, Typer

from routedeck.core import requests
from routedeck.core.problems import BadInput
from routedeck.core.requests import Request
from routedeck.core.rules.permissions import Permission
from routedeck.core.rules.tasks import DataClass
from routedeck.core.usage import Budget
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output
from routedeck.tui.commands.finding import refuse_harness_ids
from routedeck.tui.commands.following import see_through
from routedeck.tui.commands.output import reporting
from routedeck.tui.seats import absolute

commands = Typer()
_PANEL = "Work"
Plan = Annotated[bool, Option("--plan", help="Choose the route and stop; `resume` starts it.")]


def _start(ctx: Context, request: Request, how: opt.Starting, as_json: bool) -> int:
    seat = opt.operator(ctx)
    accepted = seat.client.request(replace(request, probe=not how.no_probe), output.remark)
    return see_through(seat, accepted, background=how.background, as_json=as_json)


@commands.command(
    rich_help_panel=_PANEL,
    epilog='routedeck delegate "Fix the rounding in cart.py" --permission edit --intent rounding',
)
@reporting
@opt.grouped
def delegate(
    ctx: Context,
    prompt: opt.Prompt,
    how: opt.Starting,
    aims: opt.Aims,
    work: opt.Work,
    reviewing: opt.Reviewing,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    review: Annotated[bool, Option("--review", help="Have it reviewed, too.")] = False,
    worktree: Annotated[
        bool, Option("--worktree", help="Write in a copy, to apply later.")
    ] = False,
    plan: Plan = False,
    tools: opt.Tools = None,
    read_key_files: opt.ReadKeyFiles = False,
    as_json: opt.Json = False,
) -> int:
    """Give a task to a child with tools. It is read-only unless you allow more."""
    if (reviewing != opt.Reviewing() and not review) or (review and plan):
        raise BadInput(
            "INVALID_INPUT", "Review options need --review, and that needs the run to start."
        )
    request = work.request(
        opt.prompt_text(prompt),
        tools=tools,
        read_key_files=read_key_files,
        id=run_id,
        intent=intent,
        worktree=worktree,
        plan_only=plan,
        review=requests.ReviewTerms(**reviewing.fields()) if review else None,
        **aims.fields(),
    )
    return _start(ctx, request, replace_fields(how, background=how.background or plan), as_json)


@commands.command(rich_help_panel=_PANEL, epilog="git diff | routedeck ask - --intent summary")
@reporting
@opt.grouped
def ask(
    ctx: Context,
    prompt: opt.Prompt,
    how: opt.Starting,
    aims: opt.Aims,
    work: opt.Work,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    plan: Plan = False,
    as_json: opt.Json = False,
) -> int:
    """Put a question to a model, without tools."""
    text = opt.prompt_text(prompt)
    request = work.request(
        text, tools="", id=run_id, intent=intent, plan_only=plan, **aims.fields()
    )
    return _start(ctx, request, replace_fields(how, background=how.background or plan), as_json)


@commands.command(rich_help_panel=_PANEL, epilog="routedeck review rounding --check 'pytest -q'")
@reporting
@opt.grouped
def review(
    ctx: Context,
    how: opt.Starting,
    aims: opt.Aims,
    reviewing: opt.Reviewing,
    reviewer: opt.Pinning,
    run: Annotated[str | None, Argument(metavar="[RUN]", parser=opt.utf8)] = None,
    working_tree: Annotated[
        bool, Option("--working-tree", help="Your uncommitted changes.")
    ] = False,
    commits: Annotated[str | None, Option(metavar="RANGE", help="A commit or a range.")] = None,
    author: Annotated[str | None, Option(metavar="PROVIDER", help="Who wrote those two.")] = None,
    data_class: Annotated[DataClass | None, Option(help="Of those two.")] = None,
    review_id: opt.NewId = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    as_json: opt.Json = False,
) -> int:
    """Have another provider review a run, and its author revise. Or review your own changes."""
    if sum(map(bool, (run, working_tree, commits))) != 1:
        raise BadInput(
            "INVALID_INPUT", "Name one thing to review: RUN, --working-tree or --commits."
        )
    if (author or data_class) if run else reviewing.cycles not in (None, 1):
        message = "A run has its author and data class on record, and only a run can be revised."
        raise BadInput("INVALID_INPUT", message)
    budget = Budget(usd=budget_usd, tokens=budget_tokens)
    terms: dict[str, Any] = (
        reviewing.fields()
        | aims.fields()
        | {"id": review_id, "pin": reviewer.pin(), "budget": budget}
    )
    if run:
        return _start(ctx, requests.StartReview(subject=run, **terms), how, as_json)
    request = requests.ReviewChanges(
        cwd=absolute("."),
        revisions=commits,
        author=author,
        data_class=data_class or "public",
        terms=requests.ReviewTerms(**terms),
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def answer(
    ctx: Context,
    name: Annotated[str, Argument(metavar="REVIEW", parser=opt.utf8)],
    text: Annotated[str, Argument(metavar="ANSWER")],
    background: opt.Background = False,
    as_json: opt.Json = False,
) -> int:
    """Answer a reviewer's question, so that the review goes on."""
    seat = opt.operator(ctx)
    accepted = seat.client.request(requests.Clarify(id=name, answer=opt.prompt_text(text)))
    return see_through(seat, accepted, background=background, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def batch(
    ctx: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="JSON, TOML or YAML.")],
    how: opt.Starting,
    as_json: opt.Json = False,
) -> int:
    """Run the read-only tasks of a file side by side."""
    from routedeck.core.documents import read_document, shaped

    document = {"cwd": ".", **read_document(file, "INVALID_BATCH")}
    request = shaped(document, requests.StartBatch, file, "INVALID_BATCH")
    return _start(ctx, replace(request, cwd=absolute(request.cwd)), how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def send(
    ctx: Context, run: opt.RunId, prompt: opt.Prompt, how: opt.Starting, as_json: opt.Json = False
) -> int:
    """Send a follow-up. A child that is still working gets it next."""
    return _start(ctx, requests.Send(id=run, prompt=opt.prompt_text(prompt)), how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def fork(
    ctx: Context,
    run: opt.RunId,
    prompt: opt.Prompt,
    how: opt.Starting,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    permission: Annotated[Permission | None, Option(help="If not the run's own.")] = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    as_json: opt.Json = False,
) -> int:
    """Start a new child from a run's finished turns, and leave that run as it is."""
    request = requests.Fork(
        source=run,
        prompt=opt.prompt_text(prompt),
        id=run_id,
        intent=intent,
        permission=permission,
        budget=Budget(usd=budget_usd, tokens=budget_tokens),
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def resume(ctx: Context, run: opt.RunId, how: opt.Starting, as_json: opt.Json = False) -> int:
    """Start a run that was planned, or left unstarted when its engine stopped."""
    return _start(ctx, requests.Resume(id=run), how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def attach(ctx: Context, run: opt.RunId) -> int:
    """Open a run's session in the agent's own interface, with the run's permission."""
    from routedeck.tui.attaching import hand_terminal_to

    seat = opt.operator(ctx)
    handover = seat.client.request(requests.Attach(id=run), output.remark)
    status = hand_terminal_to(seat, handover)
    output.remark(f"{run} is back. The time away is on record as unobserved.")
    return int(status != 0)


@commands.command(rich_help_panel=_PANEL)
@reporting
def roles(ctx: Context, as_json: opt.Json = False) -> None:
    """List the roles, yours from the home's roles/ folder among them."""
    from routedeck.core.roles.library import Library
    from routedeck.tui.display.text import Paragraph, joined, span

    listed = Library(opt.operator(ctx).home).listing()
    if as_json:
        return output.print_json(listed)
    width = max(len(role["id"]) for role in listed) + 2
    lines = []
    for role in listed:
        adds = (span(role.get(name), "dim") for name in ("backend", "permission", "file"))
        said = span(role["error"], "bad") if "error" in role else span(role["description"])
        lines.append(Paragraph(joined([said, *adds]), [span(role["id"].ljust(width), "strong")]))
    return output.print_paragraphs(lines)


@commands.command(rich_help_panel=_PANEL)
@reporting
def wait(
    ctx: Context,
    name: opt.Id,
    timeout: Annotated[
        float | None, Option(min=0, callback=opt.a_number, metavar="SECONDS")
    ] = None,
    as_json: opt.Json = False,
) -> int:
    """Wait for a run, a review, a batch or a plan, and print its result."""
    refuse_harness_ids(opt.operator(ctx), name)
    return see_through(
        opt.operator(ctx), {"id": name}, as_json=as_json, timeout=timeout, ours=False
    )


@commands.command(rich_help_panel=_PANEL)
@reporting
def cancel(ctx: Context, name: opt.Id, as_json: opt.Json = False) -> None:
    """Stop a run, review, batch or plan, with every process and run that it started."""
    seat = opt.operator(ctx)
    refuse_harness_ids(seat, name)
    seat.client.request(requests.Cancel(id=name))
    whole = seat.views.whole(seat.views.find(name))
    if as_json:
        output.print_json(whole)
    else:
        print(f"{name}: {whole['status']}")
        output.remark((whole.get("hint") and f"→ {whole['hint']}") or "", "plain")
