"""Finds the mode that restricts an agent to a session's permission, or refuses the session."""

import glob
import re
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from routedeck.bridges.common.launch import refuse_unsupported
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.config.backend_settings import AcpSettings, PermissionMode
from routedeck.core.config.discovery import expand
from routedeck.core.model.backend import SessionSpec

_SETTINGS_BYTES = 1 << 20


def mode_for(settings: AcpSettings, spec: SessionSpec) -> PermissionMode:
    program = settings.agent_name
    refuse_unsupported(program, settings, spec)
    without_tools = spec.tools == frozenset() and settings.mode("no-tools")
    own = without_tools or settings.mode(spec.permission) or PermissionMode()
    common = settings.modes.get("all", PermissionMode())
    layers = [msgspec.to_builtins(layer) for layer in (common, own)]
    mode = msgspec.convert(merged(*layers) | {"args": common.args + own.args}, PermissionMode)
    _refuse_project_code(program, mode, spec.cwd, spec.env.get("HOME"))
    return mode


def uses_only_provided_tools(settings: AcpSettings, spec: SessionSpec) -> bool:
    """Whether the agent has no tools or hooks of its own, which ACP does not reliably report."""
    mode = settings.mode(spec.permission)
    if not (mode and mode.lent_tools):
        return False
    env = {name: glob.escape(value) for name, value in {**spec.env, **settings.env}.items()}
    return not any(
        _may_match(Path(file), expression)
        for pattern, expression in settings.hook_files.items()
        for file in glob.iglob(str(expand(pattern, env)))  # noqa: PTH207
    )


def merged(theirs: Any, ours: Any) -> Any:
    if not (isinstance(theirs, dict) and isinstance(ours, dict)):
        return ours
    # Ours go last and keep their order: in a table of rules, the last match wins.
    kept = {key: value for key, value in theirs.items() if key not in ours}
    return kept | {key: merged(theirs.get(key), value) for key, value in ours.items()}


def _refuse_project_code(program: str, mode: PermissionMode, cwd: Path, home: str | None) -> None:
    # Agents also read settings from parent folders. Those in the home folder are the user's own.
    start, own = cwd.resolve(), home and Path(home).resolve()
    folders = [folder for folder in (start, *start.parents) if folder != own]
    for folder, (pattern, expression) in product(folders, mode.refused_files.items()):
        for file in folder.glob(pattern):
            if _may_match(file, expression):
                raise Refusal(
                    "PERMISSION_NOT_SUPPORTED",
                    f"{program} would run the project's own code, from {file}, so it cannot be "
                    "kept from writing here.",
                    Hint.of(
                        "Choose another route, or use `",
                        option("permission", "full"),
                        "` if you trust that code.",
                    ),
                )


def _may_match(file: Path, expression: str) -> bool:
    if not file.is_file() or file.stat().st_size > _SETTINGS_BYTES:
        return True
    try:
        return bool(re.search(expression, file.read_text("utf-8", "replace")))
    except OSError:
        return True
