"""All `plan` commands under one name."""

from routedeck.tui.commands.parsing.declaring import Commands
from routedeck.tui.commands.plans import recording, running

commands = Commands("Work")
_plan = commands.add_group(
    "plan",
    "Record, change, compare and run versioned plans.",
    "routedeck plan create audit.yaml --id audit",
    "routedeck plan run audit --permission edit",
)
for module in (recording, running):
    _plan.add_typer(module.commands)
