"""The settings that restrict Codex to a permission, passed only on the command line."""

import contextlib
import functools
import operator
import secrets
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from routedeck.bridges.codex.host_tools import ASKING
from routedeck.bridges.codex.key_files import key_files
from routedeck.bridges.codex.read_rules import read_rules
from routedeck.core.config.backend_settings import CodexSettings
from routedeck.core.config.discovery import expand
from routedeck.core.model.backend import SessionHost, SessionSpec
from routedeck.core.text.redaction import is_secret_variable
from routedeck.core.text.terminal_safe import encodable

# Each of these runs code or acts outside the sandbox, or widens it.
_UNCONFINED_FEATURES = (
    *("hooks", "plugins", "apps", "tool_suggest", "skill_mcp_dependency_install", "memories"),
    *("multi_agent", "multi_agent_v2", "image_generation", "browser_use", "computer_use"),
    *("exec_permission_approvals", "request_permissions_tool", "network_proxy", "shell_snapshot"),
)


@dataclass(frozen=True)
class Launch:
    flags: list[str]
    env: dict[str, str]
    approval_policy: str
    profile: str | None
    """The sandbox's permission profile. Full permission has none."""


def plan_launch(settings: CodexSettings, spec: SessionSpec, host: SessionHost) -> Launch:
    env = {**spec.env, **settings.env}
    # `never` forbids whatever Codex would ask about, so full permission cannot use it.
    policy = "never" if spec.permission == "readonly" else "on-request"
    config: dict[str, Any] = {
        "approval_policy": policy,
        "approvals_reviewer": "user",
        # A goal starts unrequested turns.
        "features.goals": False,
        "features.unbounded_connection_retries": False,
    }
    profile = None
    if spec.permission == "full":
        config["sandbox_mode"] = "danger-full-access"
        if spec.checkout:
            # The user's startup files would put their own environment before the copy's.
            config |= {"allow_login_shell": False, "features.shell_snapshot": False}
    else:
        # Tables are merged, so the user's config could widen a profile with a predictable name.
        profile = f"routedeck-{secrets.token_hex(4)}"
        config |= _confinement(profile, spec, host, env)
    if spec.permission in ASKING:
        # A script that calls tools would return to the model after 30 s, before an approval.
        config["features.code_mode.default_exec_yield_time_ms"] = 2_000_000_000
    if spec.tools is not None:
        config |= {"features.shell_tool": False, "features.view_image": False}
    flags = [part for key, value in config.items() for part in ("-c", f"{key}={toml(value)}")]
    return Launch(flags, env, policy, profile)


def switched_off(servers: Iterable[str]) -> dict[str, Any]:
    return {name: {"enabled": False} for name in servers}


def toml(value: Any) -> str:
    """Encodes a value as one line of TOML. Names go here, as Codex splits a flag's key at dots."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml(key)}={toml(inner)}" for key, inner in value.items()) + "}"
    text: str = tomlkit.item(value).as_string()
    return text


def _confinement(
    profile: str, spec: SessionSpec, host: SessionHost, env: dict[str, str]
) -> dict[str, Any]:
    cwd, codex_home = spec.cwd.resolve(), spec.cwd / expand("${CODEX_HOME:-~/.codex}", env)
    # A command that a rules file allows escapes the sandbox, unless the profile denies some path.
    anchor = host.folder / "codex-denied"
    anchor.touch()
    hidden = [anchor]
    if spec.guards_key_files:
        project = filter(None, [cwd, spec.checkout])
        hidden += key_files(project, Path(env.get("HOME", "/")), codex_home)
    # Any parent folder may be trusted, and a trusted project can run commands at start-up.
    folders = {cwd, *cwd.parents, spec.cwd.absolute(), *spec.cwd.absolute().parents}
    return {
        "default_permissions": profile,
        f"permissions.{profile}.filesystem": read_rules(spec, env, hidden),
        "projects": {str(folder): {"trust_level": "untrusted"} for folder in sorted(folders)},
        "mcp_servers": switched_off(_configured(codex_home, "mcp_servers")),
        "notify": [],
        "agents.enabled": False,
        "web_search": "disabled",
        # Variables that hold secrets are left out or empty, and no login script puts them back.
        "shell_environment_policy.ignore_default_excludes": False,
        "shell_environment_policy.set": _emptied_secrets(env, codex_home),
        "allow_login_shell": False,
        "features.write_stdin_approval": True,
        **{f"features.{feature}": False for feature in _UNCONFINED_FEATURES},
    }


def _emptied_secrets(env: dict[str, str], codex_home: Path) -> dict[str, str]:
    """Give each secret variable an empty value. An `exclude` list would replace the user's own."""
    variables = [*env.items(), *_configured(codex_home, "shell_environment_policy", "set").items()]
    return {
        name: ""
        for name, value in variables
        if name == encodable(name) and is_secret_variable(name, str(value))
    }


def _configured(codex_home: Path, *keys: str) -> dict[str, Any]:
    """Return the table at these keys, merged from Codex's config files."""
    merged: dict[str, Any] = {}
    for folder in Path("/etc/codex"), codex_home:
        # Codex reports errors in its config itself.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            config = tomllib.loads((folder / "config.toml").read_text("utf-8"))
            merged |= functools.reduce(operator.getitem, keys, config)
    return merged
