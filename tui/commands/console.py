"""Commands that open the console, and the door for a monitor-only SSH key."""

import resource
import shlex
from typing import Annotated, cast

from typer import Context, Option
from typer.core import TyperGroup
from typer.main import get_command

from routedeck.core.base.errors import Refusal
from routedeck.tui.commands import audit, read
from routedeck.tui.commands.support.command import Commands, monitor
from routedeck.tui.services.context import ReadOnlyContext

commands = Commands("Console")


@commands.add("routedeck demo")
def demo(ctx: Context) -> int:
    """Try the console with scripted stand-in agents.

    It needs no key and no network, and its home is deleted when you quit.
    """
    from routedeck.tui.console.demo import run_demo

    return run_demo(monitor(ctx).env)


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

    It cannot act, start a program or write a file.
    """
    env = monitor(ctx).env
    # At a terminal, Ctrl-\ would otherwise leave a core file.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    asked = _asked_over_ssh(env.get("SSH_ORIGINAL_COMMAND", "")) if ssh else []
    if asked in ([], ["watch"], ["watch", "--metadata-only"]):
        from routedeck.tui.console.launch import launch

        return launch(
            ReadOnlyContext(env, metadata_only=metadata_only or "--metadata-only" in asked)
        )
    # An app of its own, which has no acting command and no option that installs completions.
    door = Commands(add_completion=False)
    door.add_typer(read.commands)
    door.add_typer(audit.commands)
    group = cast(TyperGroup, get_command(door))
    if asked[0] not in group.commands:
        hint = f"It may run: watch, {', '.join(group.commands)}."
        raise Refusal("MONITOR_ONLY", "This key can only monitor.", hint)
    context = ReadOnlyContext(env, metadata_only=metadata_only)
    return int(group(asked, prog_name="routedeck", obj=context))


def _asked_over_ssh(command: str) -> list[str]:
    """Split as a shell would, but never given to one."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Refusal("MONITOR_ONLY", f"That command cannot be read: {error}.") from None
    return words[1:] if words and words[0].rpartition("/")[2] == "routedeck" else words
