"""Reads the commit message that a run would get, for the operator to edit."""

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.journal.repairs import first_run_to_land
from routedeck.core.model.records import Run
from routedeck.core.rules.commit_message import default_message
from routedeck.tui.services.context import OperatorContext


def proposed_message(context: OperatorContext, name: str) -> str:
    context.views.version()
    if run := context.journal.get(Run, context.journal.changes_named(name)):
        return default_message(first_run_to_land(context.journal, run))
    raise Refusal("UNKNOWN_ASSIGNMENT", f'routedeck has no run "{name}" of its own.', Fix("runs"))
