"""All `plan` commands under one name."""

from routedeck.tui.commands.plans import run, versions
from routedeck.tui.commands.support.command import Commands

commands = Commands("Work")
_plan = commands.add_group(
    "plan",
    "Record, change, compare and run versioned plans.",
    "routedeck plan create audit.yaml --id audit",
    "routedeck plan run audit --permission edit",
)
for module in (versions, run):
    _plan.add_typer(module.commands)
