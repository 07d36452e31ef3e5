"""What holds Claude Code to a permission. Its own plan mode does not: allow rules get past it."""

from dataclasses import dataclass, field
from typing import Any

from routedeck.bridges.tools.folder_access import private_home
from routedeck.core.model.backend import SessionSpec
from routedeck.core.rules.key_files import PUBLIC_SUFFIXES, SECRET_PATTERNS

_READING = ("Read", "Grep", "Glob")
_ACTING = ("Edit", "Write", "Bash", "WebFetch", "WebSearch")
# These read as a .gitignore does. An edit of such a file is refused until it has been read.
_KEY_FILES = (
    *(f"Read(**/{pattern})" for pattern in SECRET_PATTERNS),
    *(f"Read(!*{suffix})" for suffix in PUBLIC_SUFFIXES),
)
# These wait for a person at its own interface, or start turns that nobody asked for.
_UNATTENDED = (
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    *("CronCreate", "ScheduleWakeup", "Monitor", "Workflow"),
)


@dataclass(frozen=True)
class Mode:
    args: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    """Given on the command line, where they outrank the user's."""

    @property
    def restricted(self) -> bool:
        return bool(self.settings)


def mode_for(spec: SessionSpec) -> Mode:
    if spec.tools == frozenset():
        return _restricted((), "dontAsk", {})
    if spec.permission == "full":
        # Not its bypass mode, which root cannot use. What it still asks is answered with yes.
        return Mode(["--permission-mode=acceptEdits", f"--disallowedTools={','.join(_UNATTENDED)}"])
    home = private_home(spec)
    ours = [f"{tool}(/{home}/**)" for tool in ("Read", "Edit")] if home else []
    if spec.permission in ("ask", "edit"):
        # An ask rule wins over any allow rule. A search of a folder follows no ask rule for Read.
        asked = [*_ACTING, "Grep", *_KEY_FILES] if spec.guards_key_files else [*_ACTING]
        return _restricted((*_READING, *_ACTING), "manual", {"ask": asked, "deny": ours})
    rules: dict[str, Any] = {"blockReadsOutsideWorkingDirectories": True, "deny": ours}
    if spec.guards_key_files:
        # Grep and Glob follow deny rules too.
        rules["deny"] += _KEY_FILES
    return _restricted(_READING, "dontAsk", rules)


def _restricted(tools: tuple[str, ...], mode: str, rules: dict[str, Any]) -> Mode:
    args = [
        f"--tools={','.join(tools)}",
        f"--permission-mode={mode}",
        # A project's settings can name commands besides hooks, and another endpoint for the key.
        "--setting-sources=user",
        "--strict-mcp-config",
    ]
    settings = {
        # The user's too, since a hook can answer a request for permission.
        "disableAllHooks": True,
        "autoMemoryEnabled": False,
        "sandbox": {"autoAllowBashIfSandboxed": False},
        "permissions": rules,
    }
    return Mode(args, settings)


def obstacle(mode: Mode, effective: Any) -> str | None:
    """Why the mode would not hold, given the settings that the program says are in effect."""
    if not mode.restricted:
        forbidding = {"permissions": {"disableBypassPermissionsMode": "disable"}}
        return "its settings forbid working unasked" if _holds(effective, forbidding) else None
    if _holds(effective, {"allowManagedPermissionRulesOnly": True}):
        return "its managed settings let no other rules apply"
    # It drops settings that it does not understand, without a word.
    return None if _holds(effective, mode.settings) else "it did not apply the settings given to it"


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        given = whole if isinstance(whole, dict) else {}
        return all(_holds(given.get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return isinstance(whole, list) and all(item in whole for item in part)
    return bool(whole == part)
