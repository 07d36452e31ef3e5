"""Commands that set children to work and talk to them."""

from typing import Annotated

from msgspec.structs import replace
from typer import Argument, Context, Option, Typer

from routedeck.core import requests
from routedeck.core.requests import Request
from routedeck.core.rules.permissions import Permission
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output
from routedeck.tui.commands.finding import refuse_harness_ids
from routedeck.tui.commands.following import see_through
from routedeck.tui.commands.output import reporting

commands = Typer()
_PANEL = "Work"
RunId = Annotated[str, Argument(metavar="RUN", parser=opt.utf8)]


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
    work: opt.Work,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    objective: opt.Objective = None,
    tools: opt.Tools = None,
    read_key_files: opt.ReadKeyFiles = False,
    as_json: opt.Json = False,
) -> int:
    """Give a task to a child with tools. It is read-only unless you allow more."""
    labels = {"id": run_id, "intent": intent, "objective": objective}
    request = work.request(
        opt.prompt_text(prompt), tools=tools, read_key_files=read_key_files, **labels
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL, epilog="git diff | routedeck ask - --intent summary")
@reporting
@opt.grouped
def ask(
    ctx: Context,
    prompt: opt.Prompt,
    how: opt.Starting,
    work: opt.Work,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    objective: opt.Objective = None,
    as_json: opt.Json = False,
) -> int:
    """Put a question to a model, without tools."""
    request = work.request(
        opt.prompt_text(prompt), tools="", id=run_id, intent=intent, objective=objective
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def review(
    ctx: Context,
    run: RunId,
    how: opt.Starting,
    reviewer: opt.Pinning,
    cycles: Annotated[int, Option(help="Reviews at most. 1 never revises.")] = 3,
    require_independent: Annotated[
        bool, Option("--require-independent", help="Refuse a reviewer of the author's provider.")
    ] = False,
    objective: opt.Objective = None,
    review_id: opt.NewId = None,
    as_json: opt.Json = False,
) -> int:
    """Have another provider review a run, and its author revise, until it is verified."""
    refuse_harness_ids(opt.operator(ctx), run)
    request = requests.StartReview(
        subject=run,
        id=review_id,
        cycles=cycles,
        pin=reviewer.pin(),
        objective=objective,
        require_independent=require_independent,
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def send(
    ctx: Context, run: RunId, prompt: opt.Prompt, how: opt.Starting, as_json: opt.Json = False
) -> int:
    """Send a follow-up. A child that is still working gets it next."""
    refuse_harness_ids(opt.operator(ctx), run)
    return _start(ctx, requests.Send(id=run, prompt=opt.prompt_text(prompt)), how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def fork(
    ctx: Context,
    run: RunId,
    prompt: opt.Prompt,
    how: opt.Starting,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    permission: Annotated[Permission | None, Option(help="If not the run's own.")] = None,
    as_json: opt.Json = False,
) -> int:
    """Start a new child from a run's finished turns, and leave that run as it is."""
    refuse_harness_ids(opt.operator(ctx), run)
    request = requests.Fork(
        source=run, prompt=opt.prompt_text(prompt), id=run_id, intent=intent, permission=permission
    )
    return _start(ctx, request, how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
@opt.grouped
def resume(ctx: Context, run: RunId, how: opt.Starting, as_json: opt.Json = False) -> int:
    """Start a run that was still queued when its engine stopped."""
    refuse_harness_ids(opt.operator(ctx), run)
    return _start(ctx, requests.Resume(id=run), how, as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def attach(ctx: Context, run: RunId) -> int:
    """Open a run's session in the agent's own interface, with the run's permission."""
    from routedeck.tui.attaching import hand_terminal_to

    seat = opt.operator(ctx)
    refuse_harness_ids(seat, run)
    handover = seat.client.request(requests.Attach(id=run), output.remark)
    status = hand_terminal_to(seat, run, handover)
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
    timeout: Annotated[float | None, Option(min=0, metavar="SECONDS")] = None,
    as_json: opt.Json = False,
) -> int:
    """Wait for a run or a review, and print its result."""
    refuse_harness_ids(opt.operator(ctx), name)
    return see_through(
        opt.operator(ctx), {"id": name}, as_json=as_json, timeout=timeout, ours=False
    )


@commands.command(rich_help_panel=_PANEL)
@reporting
def cancel(ctx: Context, name: opt.Id, as_json: opt.Json = False) -> None:
    """Stop a run or a review, with every process and run that it started."""
    seat = opt.operator(ctx)
    refuse_harness_ids(seat, name)
    seat.client.request(requests.Cancel(id=name))
    whole = seat.views.whole(seat.views.find(name))
    if as_json:
        output.print_json(whole)
    else:
        print(f"{name}: {whole['status']}")
        output.remark(whole["hint"] and f"→ {whole['hint']}", "plain")
