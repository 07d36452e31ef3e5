"""Reports Codex's writes and commands to the activity log.

Below `full`, only approved calls can write, and approvals.py reports them before they start. At
`full` Codex asks nothing, and announces each edit and command just after it has begun.
"""

from pathlib import Path

from routedeck.bridges.codex.changes import paths_of
from routedeck.bridges.common.json_lines import Message
from routedeck.core.model.backend import ActivityLog, SessionSpec

# A tool that routedeck runs reports itself.
_HARMLESS_ITEMS = frozenset(
    {"userMessage", "agentMessage", "reasoning", "plan", "contextCompaction"}
    | {"webSearch", "imageView", "dynamicToolCall"}
)
_REMOTE_SERVER = "codex_apps"


def report(activity: ActivityLog, spec: SessionSpec, method: str, params: Message) -> None:
    """Update the activity log from a notification."""
    if method == "item/completed":
        activity.ended(params["item"]["id"])
    # An organisation's hooks run at every permission.
    if method == "hook/started":
        activity.mark_unobserved()
    if spec.permission == "full":
        _report_unasked(activity, spec.cwd, method, params)


def hides_activity(config: Message) -> bool:
    """Whether these settings let Codex at `full` run something that routedeck cannot see."""
    policy = config.get("shell_environment_policy") or {}
    # Processes that a command leaves running are found by a variable, which a filter may drop.
    filtered = policy.get("inherit") not in (None, "all") or any(
        map(policy.get, ("include_only", "filters", "exclude"))
    )
    return bool(filtered or config.get("notify") or config.get("mcp_servers"))


def _report_unasked(activity: ActivityLog, cwd: Path, method: str, params: Message) -> None:
    match method, params.get("item"):
        case "mcpServer/startupStatus/updated", _ if params["name"] != _REMOTE_SERVER:
            activity.mark_unobserved()
        case "item/completed", {"type": "fileChange", "changes": changes}:
            activity.saw_write([cwd / path for path in paths_of(changes) if "\0" not in path])
        case "item/started", {"type": "commandExecution", "id": call}:
            activity.saw_command(call)
        case "item/started", {"type": kind} if kind not in {*_HARMLESS_ITEMS, "fileChange"}:
            # For example a sub-agent, which keeps running after the call that starts it.
            activity.mark_unobserved()
