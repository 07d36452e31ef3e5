"""The command that reports on other hosts. `--host` is in `tui/link/near.py`."""

from typer import Context

from routedeck.tui.commands.support.command import Commands, operator
from routedeck.tui.commands.support.options import Json
from routedeck.tui.terminal import output, progress

commands = Commands("Set-up")


@commands.add("routedeck hosts", "routedeck hosts --json")
def hosts(ctx: Context, as_json: Json = False) -> None:
    """Connect to each host, and show its state.

    Hosts are set in config.toml. With --host NAME, any command runs on that host.
    """
    from routedeck.tui.display.hosts import NO_HOSTS, describe_hosts
    from routedeck.tui.services.hosts import examine_hosts

    with progress.showing(lambda: "Connecting"):
        found = examine_hosts(operator(ctx))
    if as_json:
        return output.print_json(found)
    return output.print_paragraphs(describe_hosts(found)) if found else output.remark(NO_HOSTS)
