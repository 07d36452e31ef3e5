"""Builds the command line, environment and files that start an agent in a mode."""

import json
import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from routedeck.bridges import agents
from routedeck.bridges.acp.modes import merged
from routedeck.bridges.common.launch import echo_command
from routedeck.bridges.common.shells import write_shell_without_login
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.config.backend_settings import AcpSettings, PermissionMode
from routedeck.core.config.discovery import expand
from routedeck.core.model.backend import AttachCommand, SessionSpec

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Launch:
    settings: AcpSettings
    mode: PermissionMode
    argv: list[str]
    env: dict[str, str]
    cwd: Path
    servers: dict[str, list[str]]
    """The command of each MCP server for the agent, by name."""
    record: Path
    """A file with the `cwd` of the last session opened. A fork reads its source's from it."""


def prepare_launch(
    settings: AcpSettings, mode: PermissionMode, spec: SessionSpec, folder: Path, server: list[str]
) -> Launch:
    """`folder` is the run's private folder, and `server` the command of our tool server."""
    values = _values(folder, server)
    env = _environment(settings, mode, spec, values)
    cwd = _outside(settings, spec, folder) if mode.outside else spec.cwd.absolute()
    _create_files(folder, mode, values, {**spec.env, **settings.env})

    argv = list(settings.command)
    if not set(settings.acp_args[:1]) <= set(argv[1:]):
        argv += settings.acp_args
    at = argv.index(settings.args_before) if settings.args_before in argv else len(argv)
    argv[at:at] = [*filled(mode.args, values), *_model_args(settings, spec)]

    servers = {"probe": echo_command(spec.echo)} if spec.echo else {}
    if mode.lent_tools == "acp":
        servers["folder"] = server
    return Launch(settings, mode, argv, env, cwd, servers, folder / "started-in")


def attach_command(
    settings: AcpSettings, mode: PermissionMode, spec: SessionSpec, folder: Path
) -> AttachCommand:
    program = settings.agent_name
    if not (mode.attach_args and spec.resume and spec.resume.session_id):
        why = f"cannot be limited to the permission {spec.permission} in its own interface"
        if not any(other.attach_args for other in settings.modes.values()):
            why = "has no interface that routedeck can open on a session"
        raise Refusal(
            "ATTACH_UNSUPPORTED", f"{program} {why}.", Hint.of("Use `", Fix("send"), "`.")
        )
    values = _values(folder, []) | {"session": spec.resume.session_id}
    _create_files(folder, mode, values, {**spec.env, **settings.env})
    argv = list(settings.command)
    if settings.acp_args and settings.acp_args[0] in argv[1:]:
        del argv[argv.index(settings.acp_args[0], 1) :]
    argv += [*filled(mode.attach_args, values), *_model_args(settings, spec)]
    return AttachCommand(argv, _environment(settings, mode, spec, values))


def filled(texts: Sequence[str], values: Mapping[str, str]) -> list[str]:
    """Replaces each `{name}` in `values`. Other braces stay, since the texts may be JSON."""
    return [_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), text) for text in texts]


def _values(folder: Path, server: list[str]) -> dict[str, str]:
    values = {"folder": str(folder.absolute()), "agents": str(Path(agents.__file__).parent)}
    if server:
        values["server"] = json.dumps({"command": server[0], "args": server[1:]})[1:-1]
    return values


def _model_args(settings: AcpSettings, spec: SessionSpec) -> list[str]:
    return filled(settings.model_args, {"model": spec.model}) if spec.model else []


def _environment(
    settings: AcpSettings, mode: PermissionMode, spec: SessionSpec, values: Mapping[str, str]
) -> dict[str, str]:
    env = {**spec.env, **settings.env}
    env.update(zip(mode.env, filled([*mode.env.values()], values), strict=True))
    if spec.checkout and mode.shell_env:
        env[mode.shell_env] = str(write_shell_without_login(Path(values["folder"]), env))
    if settings.password_env:
        env[settings.password_env] = secrets.token_hex(16)
    for variable, ours in mode.json_env.items():
        env[variable] = json.dumps(merged(_json_object(variable, env.get(variable)), ours))
    return env


def _outside(settings: AcpSettings, spec: SessionSpec, folder: Path) -> Path:
    project, home = spec.cwd.resolve(), Path(spec.env.get("HOME", "/")).resolve()
    # Agents also read settings from parent folders. Those in the home folder are the user's own.
    if folder.resolve().is_relative_to(project) and not home.is_relative_to(project):
        raise Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{settings.agent_name} must start outside the project, but routedeck's own "
            "folder is inside it.",
            "Set ROUTEDECK_HOME to a folder elsewhere.",
        )
    (outside := folder.absolute() / "outside").mkdir(parents=True, exist_ok=True)
    return outside


def _create_files(
    folder: Path, mode: PermissionMode, values: Mapping[str, str], env: Mapping[str, str]
) -> None:
    for name in (*mode.files, *mode.links):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in zip(mode.files, filled([*mode.files.values()], values), strict=True):
        (folder / name).write_text(text, encoding="utf-8")
    for name, place in mode.links.items():
        link, target = folder / name, expand(place, env).absolute()
        if link.is_symlink() or (link.is_file() and target.exists()):
            link.unlink()
        # Make no dangling link, through which the agent would create a file among the user's.
        if target.exists() and not link.exists():
            link.symlink_to(target)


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
