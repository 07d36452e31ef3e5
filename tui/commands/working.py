"""Commands that set children to work and talk to them."""

from typing import Annotated

from typer import Argument, Context, Option, Typer

from routedeck.core import requests
from routedeck.core.records import Scope
from routedeck.core.requests import Pin, Request
from routedeck.core.rules.tasks import Task
from routedeck.tui.commands import options as opt
from routedeck.tui.commands import output
from routedeck.tui.commands.following import see_through
from routedeck.tui.commands.output import reporting
from routedeck.tui.seats import absolute

commands = Typer()
_PANEL = "Work"
RunId = Annotated[str, Argument(metavar="RUN")]


def scope_of(
    cwd: str, permission: opt.PermissionOption, tools: str | None, **rest: object
) -> Scope:
    names = None if tools is None else frozenset(tools.replace(",", " ").split())
    return Scope(cwd=absolute(cwd), permission=permission, tools=names, **rest)  # type: ignore[arg-type]


def _start(ctx: Context, request: Request, *, background: bool, as_json: bool) -> int:
    seat = opt.operator(ctx)
    accepted = seat.client.request(request, output.remark)
    return see_through(seat, accepted, background=background, as_json=as_json)


@commands.command(
    rich_help_panel=_PANEL,
    epilog='routedeck delegate "Fix the rounding in cart.py" --permission full --intent rounding',
)
@reporting
def delegate(
    ctx: Context,
    prompt: opt.Prompt,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    objective: opt.Objective = None,
    background: opt.Background = False,
    no_probe: opt.NoProbe = False,
    as_json: opt.Json = False,
    permission: opt.PermissionOption = "readonly",
    cwd: opt.Cwd = ".",
    tools: opt.Tools = None,
    persona: opt.Persona = None,
    read_key_files: opt.ReadKeyFiles = False,
    max_tokens: opt.MaxTokens = None,
    deadline: opt.Deadline = None,
    role: opt.RoleOption = "standard",
    risk: opt.RiskOption = "low",
    complexity: opt.ComplexityOption = "routine",
    escalate: opt.Escalate = False,
    pool: opt.PoolOption = None,
    data_class: opt.DataClassOption = "public",
    route: opt.RouteOption = None,
    backend: opt.BackendOption = None,
    model: opt.Model = None,
    effort: opt.Effort = None,
) -> int:
    """Give a task to a child with tools. It is read-only unless you allow more."""
    request = requests.Delegate(
        prompt=opt.prompt_text(prompt),
        scope=scope_of(
            cwd,
            permission,
            tools,
            read_key_files=read_key_files,
            max_tokens=max_tokens,
            deadline_seconds=deadline,
        ),
        task=Task(
            role=role,
            risk=risk,
            complexity=complexity,
            escalate=escalate,
            pool=pool,
            data_class=data_class,
        ),
        pin=Pin(route=route, backend=backend, model=model, effort=effort),
        id=run_id,
        intent=intent,
        objective=objective,
        persona=persona,
        probe=not no_probe,
    )
    return _start(ctx, request, background=background, as_json=as_json)


@commands.command(rich_help_panel=_PANEL, epilog="git diff | routedeck ask - --intent summary")
@reporting
def ask(
    ctx: Context,
    prompt: opt.Prompt,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    objective: opt.Objective = None,
    background: opt.Background = False,
    no_probe: opt.NoProbe = False,
    as_json: opt.Json = False,
    cwd: opt.Cwd = ".",
    persona: opt.Persona = None,
    max_tokens: opt.MaxTokens = None,
    deadline: opt.Deadline = None,
    role: opt.RoleOption = "standard",
    risk: opt.RiskOption = "low",
    complexity: opt.ComplexityOption = "routine",
    escalate: opt.Escalate = False,
    pool: opt.PoolOption = None,
    data_class: opt.DataClassOption = "public",
    route: opt.RouteOption = None,
    backend: opt.BackendOption = None,
    model: opt.Model = None,
    effort: opt.Effort = None,
) -> None:
    """Put a question to a model, without tools."""
    delegate(**locals(), tools="")


@commands.command(rich_help_panel=_PANEL)
@reporting
def review(
    ctx: Context,
    run: RunId,
    cycles: Annotated[int, Option(help="Reviews at most. 1 never revises.")] = 3,
    require_independent: Annotated[
        bool, Option("--require-independent", help="Refuse a reviewer of the author's provider.")
    ] = False,
    objective: opt.Objective = None,
    review_id: opt.NewId = None,
    background: opt.Background = False,
    no_probe: opt.NoProbe = False,
    as_json: opt.Json = False,
    route: opt.RouteOption = None,
    backend: opt.BackendOption = None,
    model: opt.Model = None,
    effort: opt.Effort = None,
) -> int:
    """Have another provider review a run, and its author revise, until it is verified."""
    request = requests.StartReview(
        subject=run,
        id=review_id,
        cycles=cycles,
        pin=Pin(route=route, backend=backend, model=model, effort=effort),
        objective=objective,
        require_independent=require_independent,
        probe=not no_probe,
    )
    return _start(ctx, request, background=background, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def send(
    ctx: Context,
    run: RunId,
    prompt: opt.Prompt,
    background: opt.Background = False,
    no_probe: opt.NoProbe = False,
    as_json: opt.Json = False,
) -> int:
    """Send a follow-up. A child that is still working gets it next."""
    request = requests.Send(id=run, prompt=opt.prompt_text(prompt), probe=not no_probe)
    return _start(ctx, request, background=background, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def resume(
    ctx: Context,
    run: RunId,
    background: opt.Background = False,
    no_probe: opt.NoProbe = False,
    as_json: opt.Json = False,
) -> int:
    """Start a run that was still queued when its engine stopped."""
    request = requests.Resume(id=run, probe=not no_probe)
    return _start(ctx, request, background=background, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def wait(
    ctx: Context,
    name: opt.Id,
    timeout: Annotated[float | None, Option(min=0, metavar="SECONDS")] = None,
    as_json: opt.Json = False,
) -> int:
    """Wait for a run or a review, and print its result."""
    return see_through(
        opt.operator(ctx), {"id": name}, as_json=as_json, timeout=timeout, ours=False
    )


@commands.command(rich_help_panel=_PANEL)
@reporting
def cancel(ctx: Context, name: opt.Id, as_json: opt.Json = False) -> None:
    """Stop a run or a review, with every process and run that it started."""
    seat = opt.operator(ctx)
    seat.client.request(requests.Cancel(id=name))
    whole = seat.views.whole(seat.views.find(name))
    if as_json:
        output.print_json(whole)
    else:
        print(f"{name}: {whole['status']}")
        output.remark(whole["hint"] and f"→ {whole['hint']}", "plain")
