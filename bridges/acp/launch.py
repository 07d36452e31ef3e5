"""The command line and environment that hold an agent to a session's permission."""

import json
import re
import secrets
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from routedeck.core.backend import SessionSpec
from routedeck.core.config.backends import AcpSettings, Mode, Option
from routedeck.core.problems import Refusal

_SETTINGS_BYTES = 1 << 20


@dataclass(frozen=True)
class Launch:
    program: str
    argv: list[str]
    env: dict[str, str]
    session_mode: str | None
    servers: dict[str, list[str]]
    """The command of each MCP server to give it, by name."""


def plan_launch(settings: AcpSettings, spec: SessionSpec) -> Launch:
    program = settings.agent or Path(settings.command[0]).name
    _refuse_unsupported(program, settings, spec)
    modes = {str(name): mode for name, mode in settings.modes.items()}
    without_tools = spec.tools == frozenset() and "no-tools" in modes
    held = "ask" if spec.permission == "edit" else spec.permission
    mode = modes.get("no-tools" if without_tools else held, Mode())
    env = {**spec.env, **settings.env, **mode.env}
    _refuse_project_code(program, mode, spec.cwd, env.get("HOME"))
    if settings.password_env:
        env[settings.password_env] = secrets.token_hex(16)
    for variable, ours in mode.json_env.items():
        env[variable] = json.dumps(_merged(_json_object(variable, env.get(variable)), ours))
    argv = [*settings.command, *mode.args]
    return Launch(program, argv, env, mode.session_mode, _servers(mode, spec))


def _servers(mode: Mode, spec: SessionSpec) -> dict[str, list[str]]:
    # -P: the agent starts these in the working folder, whose modules must not shadow ours.
    module = [sys.executable, "-P", "-m"]
    servers = {}
    if spec.echo:
        servers["probe"] = [*module, "routedeck.bridges.echo_server", str(spec.echo.log.absolute())]
    if mode.reading_tools:
        arguments = [str(spec.cwd.absolute()), *(["--key-files"] if spec.read_key_files else [])]
        servers["folder"] = [*module, "routedeck.bridges.acp.reading_server", *arguments]
    return servers


def _refuse_unsupported(program: str, settings: AcpSettings, spec: SessionSpec) -> None:
    if spec.permission not in settings.permissions:
        raise Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{program} cannot be held to the permission {spec.permission}.",
            f"Use {' or '.join(settings.permissions)}, or another route.",
        )
    asked: dict[Option, object] = {
        "a persona": spec.persona,
        "a tool filter": spec.tools,
        "a token limit": spec.max_tokens,
        "key file access": spec.read_key_files,
    }
    for option, value in asked.items():
        if value and option not in settings.options:
            raise Refusal(
                "UNSUPPORTED_OPTION",
                f"{program} does not support {option}.",
                "Leave it out, or choose a route on an `api` backend.",
            )


def _refuse_project_code(program: str, mode: Mode, cwd: Path, home: str | None) -> None:
    # Agents look in the folders above too. What lies in the home folder is the user's own.
    start, own = cwd.resolve(), home and Path(home).resolve()
    folders = [folder for folder in (start, *start.parents) if folder != own]
    for folder, (glob, mark) in product(folders, mode.refused_files.items()):
        for file in folder.glob(glob):
            if _may_hold(file, mark):
                raise Refusal(
                    "PERMISSION_NOT_SUPPORTED",
                    f"{program} would run the project's own code, from {file}, so it cannot be "
                    "kept from writing here.",
                    "Choose another route, or use `--permission full` if you trust that code.",
                )


def _may_hold(file: Path, mark: str) -> bool:
    if not file.is_file() or file.stat().st_size > _SETTINGS_BYTES:
        return True
    try:
        return bool(re.search(mark, file.read_text("utf-8", "replace")))
    except OSError:
        return True


def _json_object(variable: str, text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise Refusal(
            "BAD_ENVIRONMENT",
            f"${variable} is not a plain JSON object, so the permission cannot be added to it.",
            "Remove its comments and trailing commas, or move it to the agent's config file.",
        )
    return value


def _merged(theirs: Any, ours: Any) -> Any:
    if not (isinstance(theirs, dict) and isinstance(ours, dict)):
        return ours
    # Ours go last and in their own order: in a table of rules, the last match wins.
    kept = {key: value for key, value in theirs.items() if key not in ours}
    return kept | {key: _merged(theirs.get(key), value) for key, value in ours.items()}
