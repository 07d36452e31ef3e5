"""Commands that set routedeck up and manage its engine."""

from pathlib import Path

from typer import Context

from routedeck.core.model import requests
from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.options import Json
from routedeck.tui.services.context import absolute
from routedeck.tui.terminal import output, progress

commands = Commands("Set-up")
engine = commands.add_group(
    "engine",
    "Inspect or stop the background process that runs the agents.",
    "routedeck engine status",
    "routedeck engine stop",
)


@commands.add("routedeck init")
def init(ctx: Context, as_json: Json = False) -> None:
    """Write config.toml from the agents and API keys that are found.

    It suggests a check for the project here, and runs nothing.
    """
    from routedeck.bridges.agents import known_agents
    from routedeck.core.config.discovery import discover, looked_for
    from routedeck.core.config.project_file import checkout_top
    from routedeck.core.config.suggested_check import suggest_check
    from routedeck.core.config.template import project_table, write_starter

    context = operator(ctx)
    found = discover(context.env, known_agents())
    project = checkout_top(Path(absolute("."))) or Path(absolute("."))
    check = suggest_check(project, context.env)
    table = project_table(project, check) if check else ""
    write_starter(context.home, found, table)
    if as_json:
        written = {"config": str(context.home.config), "routes": list(found.routes)}
        return output.print_json({**written, "suggested_check": check})
    print(f"Wrote {context.home.config}")
    if table:
        print(
            "To check each writer's work here, uncomment these lines in it:\n"
            + terminal_safe(table)
        )
    if found.routes:
        return print(f"Routes: {', '.join(found.routes)}\nNext: routedeck qualify --all")
    return print(
        f"Found no agent or key. Looked for {looked_for(known_agents())}.\n"
        "Next: fill in the example route in that file."
    )


@commands.add("routedeck trust")
def trust(ctx: Context, as_json: Json = False) -> int:
    """Trust this repository's .routedeck.toml, until it changes.

    Its commands will run as you. From a child, this becomes a request that waits.
    """
    result = progress.request(operator(ctx), requests.TrustProject(cwd=absolute(".")))
    trusted = result["state"] == "trusted"
    if as_json:
        output.print_json(result)
    else:
        state = "Trusted, until it changes" if trusted else f"{result['id']} waits for the operator"
        print(terminal_safe(f"{state}: {result['file']}\n{result['settings']}"))
    return 0 if trusted else 3


@commands.add("routedeck backends")
def backends(ctx: Context, as_json: Json = False) -> None:
    """List the agents and endpoints, and what each offers."""
    from routedeck.tui.display.health import describe_backends
    from routedeck.tui.services.doctor import examine_backends

    context = operator(ctx)
    with progress.showing(lambda: "Asking the agents for their versions"):
        found = examine_backends(context, context.catalog())
    output.print_json(found) if as_json else output.print_paragraphs(describe_backends(found))


@commands.add("routedeck roles")
def roles(ctx: Context, as_json: Json = False) -> None:
    """List the roles, including your own."""
    from routedeck.core.roles.library import RoleLibrary
    from routedeck.tui.display.roles import describe_roles

    listed = RoleLibrary(operator(ctx).home).listing()
    output.print_json(listed) if as_json else output.print_paragraphs(describe_roles(listed))


@commands.add("routedeck doctor", "routedeck doctor --json")
def doctor(ctx: Context, as_json: Json = False) -> int:
    """Check the set-up, without calling a model.

    It exits with 1 if something in use cannot work.
    """
    from routedeck.tui.display.health import describe_checks
    from routedeck.tui.services.doctor import examine

    with progress.showing(lambda: "Checking"):
        checks, found = examine(operator(ctx))
    failures = [check for check in checks if check.level == "fail"]
    ok = not failures and all(backend.can_work for backend in found if backend.in_use)
    if as_json:
        output.print_json({"ok": ok, "checks": checks, "backends": found})
    else:
        output.print_paragraphs(describe_checks(checks, found))
    return 0 if ok else 1


@engine.add("routedeck engine status")
def status(ctx: Context, as_json: Json = False) -> None:
    """Say whether an engine runs, and what it holds.

    It starts none.
    """
    facts = operator(ctx).client.request_if_running(requests.Status())
    if as_json:
        output.print_json(facts or {"running": False})
    elif facts:
        held = ("working", "queued", "warm", "reviews", "probes")
        counts = ", ".join(f"{facts[name]} {name}" for name in held)
        print(f"Engine {facts['version']}, pid {facts['pid']}: {counts}")
    else:
        print("The engine is not running. It starts when there is work.")


@engine.add("routedeck engine stop")
def stop(ctx: Context, as_json: Json = False) -> None:
    """Stop the engine.

    Working children are interrupted, and queued ones wait for `resume`.
    """
    context = operator(ctx)
    # Start an engine if a killed one left work behind, since only an engine can clean that up.
    unsettled = context.views.engine_lost()
    send = context.client.request if unsettled else context.client.request_if_running
    with progress.showing(lambda: "Stopping the engine"):
        facts = send(requests.Stop())
    if as_json:
        output.print_json({**(facts or {}), "running": False, "stopped": bool(facts)})
    elif facts:
        print(f"Stopped: {facts['working']} interrupted, {facts['queued']} left to resume.")
    else:
        print("The engine is not running.")
