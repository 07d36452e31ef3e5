"""Commands that open the console, and the commands that a monitor-only SSH key may run."""

import resource
import shlex
from collections.abc import Mapping
from functools import partial
from typing import Annotated, cast

from typer import Context, Option
from typer.core import TyperGroup
from typer.main import get_command

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.tui.commands import audit, read
from routedeck.tui.commands.support.command import Commands, monitor
from routedeck.tui.services.context import ReadOnlyContext

_MAX_PACE = 10

commands = Commands("Console")


@commands.add("routedeck demo", "routedeck demo --pace 2")
def demo(
    ctx: Context,
    pace: Annotated[
        float, Option(metavar="FACTOR", help="Stretch the pauses: 2 is slower, and 0 has none.")
    ] = 1,
) -> int:
    """Watch a one-minute tour with scripted stand-in agents.

    It needs git, but no login and no network. Any key takes over. Quitting deletes its files.
    """
    if not 0 <= pace <= _MAX_PACE:
        raise BadInput("INVALID_INPUT", f"--pace takes a number from 0 to {_MAX_PACE}.")
    from routedeck.tui.console.demo.app import run_demo

    return run_demo(monitor(ctx).env, pace)


@commands.add("routedeck watch", "routedeck watch --metadata-only")
def watch(
    ctx: Context,
    metadata_only: Annotated[
        bool, Option("--metadata-only", help="Hide prompts, answers and transcripts.")
    ] = False,
    ssh: Annotated[
        bool, Option("--ssh", help="As a forced command: also allow the read commands.")
    ] = False,
) -> int:
    """Open the console read-only.

    It cannot act or write a file. It starts no program but ssh, for the hosts of config.toml.
    """
    env = monitor(ctx).env
    # At a terminal, Ctrl-\ would otherwise leave a core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    arguments = _ssh_arguments(env.get("SSH_ORIGINAL_COMMAND", "")) if ssh else []
    run = partial(_run_as_monitor, env, metadata_only=metadata_only, reaches_hosts=not ssh)
    if arguments[:1] == ["link"]:
        from routedeck.tui.link.far import serve_link

        return serve_link(arguments[1:], "metadata-only" if metadata_only else "read-only", run)
    return run(arguments)


def _run_as_monitor(
    env: Mapping[str, str], arguments: list[str], *, metadata_only: bool, reaches_hosts: bool
) -> int:
    if arguments in ([], ["watch"], ["watch", "--metadata-only"]):
        from routedeck.tui.console.launch import launch

        hidden = metadata_only or "--metadata-only" in arguments
        return launch(ReadOnlyContext(env, metadata_only=hidden, reaches_hosts=reaches_hosts))
    # A separate app, with only the read commands and no option that installs completions.
    monitor_app = Commands(add_completion=False)
    monitor_app.add_typer(read.commands)
    monitor_app.add_typer(audit.commands)
    group = cast(TyperGroup, get_command(monitor_app))
    if arguments[0] not in group.commands:
        hint = f"It may run: watch, {', '.join(group.commands)}."
        raise Refusal("MONITOR_ONLY", "This key can only monitor.", hint)
    context = ReadOnlyContext(env, metadata_only=metadata_only, reaches_hosts=False)
    return int(group(arguments, prog_name="routedeck", obj=context))


def _ssh_arguments(command: str) -> list[str]:
    """Splits the command as a shell would, without running a shell."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Refusal("MONITOR_ONLY", f"That command cannot be read: {error}.") from None
    if words[:2] == ["sh", "-c"] and words[3:5] == ["routedeck", "link"]:
        return words[4:]  # Another host's script, which only finds the program.
    return words[1:] if words and words[0].rpartition("/")[2] == "routedeck" else words
