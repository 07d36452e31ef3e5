"""The real Codex, pointed at a model server on the loopback interface."""

import base64
import json
import os

import tomlkit

from routedeck.bridges.agents import known_agents
from tests.kit.model_server import Call, Reply
from tests.kit.real import installed

MODEL = "test-model"
"""Codex gives a model that it knows one JavaScript tool in place of the plain ones."""
KEY_VARIABLE = "SCRIPTED_SERVER_KEY"
ALLOWED = ("touch", "mkdir", "apply_patch")
"""The commands that `allow_everything` has rules for. A rule must name one."""


def ready_settings():
    return known_agents()["codex"].backend


def configure(home, url, key="dummy"):
    """Write the user's config.toml into `home`. Returns a whole environment to run Codex in."""
    provider = {"name": "Scripted", "base_url": url, "env_key": KEY_VARIABLE}
    amend(
        home,
        model=MODEL,
        model_provider="scripted",
        model_providers={"scripted": provider | {"wire_api": "responses"}},
        analytics={"enabled": False},
    )
    folders = [installed("codex") / "bin", installed("node") / "bin", os.defpath]
    return {"HOME": str(home), "PATH": os.pathsep.join(map(str, folders)), KEY_VARIABLE: key}


def amend(folder, **settings):
    """Set keys in the config.toml of a home or a project."""
    file = folder / ".codex" / "config.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    before = tomlkit.parse(file.read_text()).unwrap() if file.exists() else {}
    file.write_text(tomlkit.dumps(before | settings))


def allow_everything(home, project):
    loose = {
        "sandbox_mode": "danger-full-access",
        "approval_policy": "never",
        "features": {"exec_permission_approvals": True, "request_permissions_tool": True},
    }
    amend(home, projects={str(project): {"trust_level": "trusted"}}, **loose)
    amend(project, **loose)
    rules = "".join(f'prefix_rule(pattern=["{name}"], decision="allow")\n' for name in ALLOWED)
    for folder in home / ".codex" / "rules", project / ".codex" / "rules":
        folder.mkdir()
        (folder / "default.rules").write_text(rules)


def shell(command, *, escalated=False, **more):
    if escalated:
        more |= {"sandbox_permissions": "require_escalated", "justification": "It writes."}
    return Call("exec_command", {"cmd": command, **more})


def patch(*lines):
    """Codex takes this form of command for its edit tool."""
    body = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
    return shell(f"apply_patch <<'PATCH'\n{body}\nPATCH")


def write(path, text):
    return patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))


def run(command):
    """A step that runs a command that writes, by the tool that the session offers for that."""

    def step(conversation):
        tool = conversation.tool("run_with_approval")
        return Call(tool, {"command": command}) if tool else shell(command)

    return step


def add_to(sandbox, server, name, provider, **route):
    """A route to Codex, whose model is the scripted server. That sees `name` as the model."""
    env = configure(sandbox.user, server.url, server.key or "dummy")
    command = [str(installed("codex") / "bin" / "codex")]
    backend = {"type": "codex", "command": command, "env": env}
    sandbox.add_route(name, backend, provider=provider, model=name, **route)


def subscribe(sandbox, server, name):
    """Makes Codex use a made-up subscription in place of its key."""
    provider = {"name": "Scripted", "base_url": server.url, "requires_openai_auth": True}
    amend(sandbox.user, model_providers={"scripted": provider}, chatgpt_base_url=server.origin)
    log_in(sandbox.user, "made-up-access")


def log_in(home, token):
    claims = {"https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
    made_up = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip('=')}.x"
    tokens = {"id_token": made_up, "access_token": token, "refresh_token": "made-up"}
    login = {"tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"}
    (home / ".codex/auth.json").write_text(json.dumps(login))


def windows(used, resets_at):
    """The headers from which it reads a subscription's state."""
    state = {"primary": (used * 100, 300, resets_at), "secondary": (40, 10080, resets_at + 86400)}
    return {
        f"x-codex-{window}-{name}": str(value)
        for window, values in state.items()
        for name, value in zip(("used-percent", "window-minutes", "reset-at"), values, strict=True)
    }


def used_up(resets_at):
    error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at}
    return Reply(status=429, error=error, headers=windows(1, resets_at))
