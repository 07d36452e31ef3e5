"""Words a problem for an MCP client: its fixes as tools, and its commands as the operator's."""

from collections.abc import Container
from contextlib import closing

import msgspec

from routedeck.bridges.mcp.connection import Json
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, option
from routedeck.core.base.home import Home
from routedeck.core.views.journal_source import JournalSource
from routedeck.core.views.rows import ReviewRow, RunRow

_TOOLS = {
    "qualify": "orchestrator_qualify",
    "attest": "orchestrator_qualify",
    "review": "orchestrator_iterate",
    "fix": "orchestrator_fix",
    "cancel": "orchestrator_cancel",
    "runs": "orchestrator_list",
    "backends": "orchestrator_inventory",
    "send": "subagent_submit",
    "plan_edit": "adapt_workflow",
}


def refusal_result(problem: Problem, offered: Container[str | None], home: Home) -> Json:
    """The result of a refused call. `fix` names only tools that are offered."""
    unrouted = problem.reason == "NO_QUALIFIED_ROUTE_IN_POOL"
    result: Json = {"status": "UNAVAILABLE" if unrouted else "BRIDGE_REFUSED_OR_FAILED"}
    result |= msgspec.to_builtins(problem.as_dict())
    for rejection in result.get("reasons", ()):
        rejection.pop("fix", None)
    steps = dict.fromkeys((_tool_for(fix, home), fix.target) for fix in problem.fix)
    fixes = [{"tool": tool, "target": target} for tool, target in steps if tool in offered]
    result["fix"] = fixes or None
    if option("allow_masked") in problem.fix:
        result["repeat_with"] = {"allow_masked": True}
    # A model that has a shell must not take a command line as meant for it.
    if any(fix.action != "edit" for fix in problem.fix):
        result["hint_for_operator"] = result.pop("hint")
    return result


def _tool_for(fix: Fix, home: Home) -> str | None:
    if fix.action not in ("wait", "show") or not fix.target:
        return _TOOLS.get(fix.action)
    source = JournalSource(home)
    with closing(source.journal.database):
        readable = isinstance(source.find(fix.target), RunRow | ReviewRow)
    return "orchestrator_delegate_read" if readable else None
