"""Restricts Claude Code to a permission. Its plan mode cannot, since allow rules bypass it."""

from dataclasses import dataclass, field
from typing import Any

from routedeck.bridges.tools.folder_access import private_home
from routedeck.core.model.backend import SessionSpec
from routedeck.core.rules.key_files import PUBLIC_SUFFIXES, SECRET_PATTERNS

_READING = ("Read", "Grep", "Glob")
_ACTING = ("Edit", "Write", "Bash", "WebFetch", "WebSearch")
# These use .gitignore syntax. Claude Code refuses to edit a file that it has not read.
_KEY_FILES = (
    *(f"Read(**/{pattern})" for pattern in SECRET_PATTERNS),
    *(f"Read(!*{suffix})" for suffix in PUBLIC_SUFFIXES),
)
# These tools wait for a person at its own interface, or start unrequested turns.
_UNATTENDED = (
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    *("CronCreate", "ScheduleWakeup", "Monitor", "Workflow"),
)


@dataclass(frozen=True)
class Mode:
    args: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    """Passed on the command line, where they override the user's."""

    @property
    def restricted(self) -> bool:
        return bool(self.settings)


def mode_for(spec: SessionSpec) -> Mode:
    if spec.tools == frozenset():
        return _restricted((), "dontAsk", {})
    if spec.permission == "full":
        # Root cannot use its bypass mode. Any request that it still makes is approved.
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
        # A project's settings can name commands other than hooks, and redirect the key.
        "--setting-sources=user",
        "--strict-mcp-config",
    ]
    settings = {
        # Including the user's, since a hook can answer a request for permission.
        "disableAllHooks": True,
        "autoMemoryEnabled": False,
        "sandbox": {"autoAllowBashIfSandboxed": False},
        "permissions": rules,
    }
    return Mode(args, settings)


def obstacle(mode: Mode, effective: Any) -> str | None:
    """Why the mode would not be enforced under the program's effective settings, or None."""
    if not mode.restricted:
        forbidding = {"permissions": {"disableBypassPermissionsMode": "disable"}}
        return (
            "its settings forbid working without approval"
            if _holds(effective, forbidding)
            else None
        )
    if _holds(effective, {"allowManagedPermissionRulesOnly": True}):
        return "its managed settings let no other rules apply"
    # It silently drops settings that it does not understand.
    return None if _holds(effective, mode.settings) else "it did not apply the settings given to it"


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        given = whole if isinstance(whole, dict) else {}
        return all(_holds(given.get(key), value) for key, value in part.items())
    if isinstance(part, list):
        return isinstance(whole, list) and all(item in whole for item in part)
    return bool(whole == part)
