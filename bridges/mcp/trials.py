"""The tool that asks for a trial, and reads one."""

from typing import Literal

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.results import next_call
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.requests import DEFAULT_TRIAL_TASKS, StartTrial
from routedeck.core.views.by_kind.trials import TrialRow

tools = Tools()


class TrialArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("trial_id",)
    routes: tuple[str, ...] = ()
    commits: int = DEFAULT_TRIAL_TASKS
    permission: Literal["edit", "full"] = "edit"
    trial_id: str | None = None


@tools.add()
def orchestrator_trial(call: ToolCall, given: TrialArguments) -> Json:
    """Ask the operator to try routes on this repository's past commits. `trial_id` reads one."""
    if given.trial_id is None:
        request = StartTrial(
            cwd=call.origin.folder,
            routes=given.routes,
            commits=given.commits,
            permission=given.permission,
        )
        asked = call.request(request)
        return asked | {"next": next_call("orchestrator_trial", trial_id=asked["id"])}
    row = call.find(given.trial_id, TrialRow)
    call.limits.check_scope(Scope(cwd=row.cwd), ())
    row = call.awaited(row) if row.state == "RUNNING" else row
    # Counts alone, so that no text of a stricter data class is given away.
    return {
        "trial_id": row.id,
        "status": row.status,
        "reason": row.reason,
        "tasks": len(row.tasks),
        "routes": row.routes,
        "reviewers": row.reviewers,
        "next": next_call("orchestrator_trial", trial_id=row.id) if row.status in ACTIVE else None,
    }
