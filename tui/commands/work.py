"""Commands that start, continue and stop runs."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.base.structs import replace
from routedeck.core.model import requests
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.usage import Budget
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.tui.commands.support import options as opt
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.completion import WORK
from routedeck.tui.commands.support.follow import start, wait_and_report
from routedeck.tui.commands.support.lookup import harness_row, refuse_harness_ids
from routedeck.tui.commands.support.several import for_each
from routedeck.tui.terminal import output, progress

commands = Commands("Work")
_ANY_WORK = "A run, a review, a batch, a race or a plan."
Plan = Annotated[bool, Option("--plan", help="Choose the route and stop; `resume` starts it.")]


@commands.add(
    'routedeck delegate "Where are prices rounded?"',
    'routedeck delegate "Round totals" --id rounding --permission edit --worktree',
    'routedeck delegate "Round totals" --permission edit --review --check pytest',
    'routedeck delegate "Round totals" --permission edit --review --race 2',
    "routedeck delegate - --role code-review --background < task.md",
)
def delegate(
    ctx: Context,
    prompt: opt.Prompt,
    start_options: opt.StartOptions,
    goals: opt.GoalOptions,
    task_options: opt.TaskOptions,
    race_options: opt.RaceOptions,
    writer_options: opt.WriterOptions,
    review_options: opt.ReviewOptions,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    plan: Plan = False,
    tools: opt.Tools = None,
    read_key_files: opt.ReadKeyFiles = False,
    as_json: opt.Json = False,
) -> int:
    """Give a task to an agent that can use tools.

    It is read-only unless you allow more. A route with no recent probe is probed first.
    """
    if writer_options.review and plan:
        raise BadInput("INVALID_INPUT", "Give --review or --plan, not both.")
    request = task_options.request(
        opt.prompt_text(prompt),
        tools=tools,
        read_key_files=read_key_files,
        id=run_id,
        intent=intent,
        plan_only=plan,
        **writer_options.run_fields(review_options),
        **goals.fields(),
    )
    request = race_options.added_to(request, task_options.route)
    return start(operator(ctx), request, start_options, as_json)


@commands.add(
    'routedeck ask "What does HTTP 422 mean?"',
    'git diff | routedeck ask - --objective "Write a commit message."',
    'routedeck ask "Name three wading birds." --schema birds.json --json',
)
def ask(
    ctx: Context,
    prompt: opt.Prompt,
    start_options: opt.StartOptions,
    goals: opt.GoalOptions,
    task_options: opt.TaskOptions,
    race_options: opt.RaceOptions,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    plan: Plan = False,
    as_json: opt.Json = False,
) -> int:
    """Ask a model a question, without tools."""
    text = opt.prompt_text(prompt)
    request = task_options.request(
        text, tools="", id=run_id, intent=intent, plan_only=plan, **goals.fields()
    )
    request = race_options.added_to(request, task_options.route)
    return start(operator(ctx), request, start_options, as_json)


@commands.add("routedeck batch tasks.yaml", "routedeck batch tasks.yaml --background")
def batch(
    ctx: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="The tasks, in JSON, TOML or YAML.")],
    start_options: opt.StartOptions,
    on_limit: opt.AtLimit = None,
    as_json: opt.Json = False,
) -> int:
    """Run the read-only tasks of a file side by side."""
    from routedeck.tui.services.batch_file import read_batch_file

    request = read_batch_file(operator(ctx), file)
    request = replace(request, on_limit=on_limit or request.on_limit)
    return start(operator(ctx), request, start_options, as_json)


@commands.add(
    'routedeck send rounding "Add a test for it."',
    'routedeck send rounding "Leave cart.py alone." --now',
    "routedeck send rounding --route codex",
)
def send(
    ctx: Context,
    run: opt.RunId,
    start_options: opt.StartOptions,
    prompt: opt.Prompt = "",
    at: Annotated[
        str | None, Option(metavar="FILE:LINE", help="Send it as a comment on this line.")
    ] = None,
    now: Annotated[
        bool, Option("--now", help="Send it at once, in the middle of the current turn.")
    ] = False,
    route: Annotated[
        str | None, opt.id_option("route", "Hand the run over to this route.", "Routing")
    ] = None,
    on_limit: opt.AtLimit = None,
    allow_masked: opt.AllowMasked = False,
    as_json: opt.Json = False,
) -> int:
    """Send a follow-up to a run.

    A run that is still working gets it after its turn, or at once with --now. To hand over
    a run that a limit has stopped, no prompt is needed.
    """
    request = requests.Send(
        id=run,
        prompt=opt.prompt_text(prompt),
        at=at,
        now=now,
        route=route,
        on_limit=on_limit,
        allow_masked=allow_masked,
    )
    return start(operator(ctx), request, start_options, as_json)


@commands.add('routedeck fork survey "Now fix the first one." --permission edit')
def fork(
    ctx: Context,
    run: opt.RunId,
    prompt: opt.Prompt,
    start_options: opt.StartOptions,
    writer_options: opt.WriterOptions,
    run_id: opt.NewId = None,
    intent: opt.Intent = None,
    permission: Annotated[
        Permission | None, Option(help="What it may do, if not the same as the run.")
    ] = None,
    budget_usd: opt.BudgetUsd = None,
    budget_tokens: opt.BudgetTokens = None,
    allow_masked: opt.AllowMasked = False,
    as_json: opt.Json = False,
) -> int:
    """Start a new run from a run's finished turns.

    That run stays as it is.
    """
    request = requests.Fork(
        source=run,
        allow_masked=allow_masked,
        prompt=opt.prompt_text(prompt),
        id=run_id,
        intent=intent,
        permission=permission,
        budget=Budget(usd=budget_usd, tokens=budget_tokens),
        **writer_options.run_fields(opt.ReviewOptions()),
    )
    return start(operator(ctx), request, start_options, as_json)


@commands.add("routedeck resume rounding")
def resume(
    ctx: Context,
    run: opt.RunId,
    start_options: opt.StartOptions,
    allow_masked: opt.AllowMasked = False,
    as_json: opt.Json = False,
) -> int:
    """Start a run that never started, or continue one at a limit's reset.

    A run never started if it was made with --plan, or was still queued when the engine stopped.
    """
    return start(
        operator(ctx), requests.Resume(id=run, allow_masked=allow_masked), start_options, as_json
    )


@commands.add("routedeck attach rounding")
def attach(ctx: Context, run: opt.RunId) -> int:
    """Open a run's session in the agent's own interface.

    It keeps the run's permission.
    """
    from routedeck.tui.services.attach import hand_terminal_to

    context = operator(ctx)
    command = progress.request(context, requests.Attach(id=run))
    status = hand_terminal_to(context, command)
    output.remark(f"{run} is detached. What happened while you were attached is not recorded.")
    return int(status != 0)


@commands.add("routedeck wait rounding", "routedeck wait rounding --timeout 60 --json")
def wait(
    ctx: Context,
    names: Annotated[list[str], opt.id_argument("ID...", _ANY_WORK, *WORK, harness=True)],
    timeout: Annotated[
        float | None,
        Option(min=0, callback=opt.reject_nan, metavar="SECONDS", help="The longest time to wait."),
    ] = None,
    owner: opt.Owner = None,
    as_json: opt.Json = False,
) -> int:
    """Wait for work to end, and print its result.

    Ctrl-C and --timeout stop only the waiting. With several ids, the timeout is for them all.
    """
    context, began = operator(ctx), time.monotonic()

    def wait_for(name: str) -> int:
        left = timeout and max(timeout - (time.monotonic() - began), 0)
        if names[1:] and not as_json:
            print(terminal_safe(f"## {name}"), flush=True)
        if row := harness_row(context, name, owner):
            from routedeck.tui.commands.support.harness_wait import wait_for_harness

            return wait_for_harness(context, row, timeout=left, as_json=as_json)
        return wait_and_report(context, {"id": name}, as_json=as_json, timeout=left, ours=False)

    return for_each(names, wait_for, as_json=as_json)


@commands.add("routedeck cancel rounding")
def cancel(
    ctx: Context,
    name: Annotated[str, opt.id_argument("ID", _ANY_WORK, "unfinished")],
    as_json: opt.Json = False,
) -> None:
    """Stop work, with every process and run that it started."""
    context = operator(ctx)
    refuse_harness_ids(context, name)
    before = context.views.find_work(name)
    progress.request(context, requests.Cancel(id=name), f"Stopping {name}")
    whole = context.views.whole(context.views.find(name))
    if as_json:
        output.print_json(whole)
    else:
        idle = getattr(before, "status", None) == whole["status"] not in ACTIVE
        print(f"{name}: {whole['status']}{', so there was nothing to stop' if idle else ''}")
        output.hint(whole.get("hint"))
