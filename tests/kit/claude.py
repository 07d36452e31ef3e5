"""The real Claude Code, pointed at a model server on the loopback interface."""

import json
import os

from routedeck.bridges.agents import known_agents
from tests.kit.model_server import Reply
from tests.kit.real import installed


def ready_settings():
    return known_agents()["claude"].backend


def endpoint(server, key="dummy"):
    """The variables that send it to the server, and nowhere else."""
    return {
        "ANTHROPIC_BASE_URL": server.origin,
        "ANTHROPIC_API_KEY": key,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }


def environment(home, server, key="dummy"):
    """A whole environment to run it in."""
    (home / "tmp").mkdir(exist_ok=True)
    path = f"{installed('claude') / 'bin'}{os.pathsep}{os.defpath}"
    return {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": path, **endpoint(server, key)}


def add_json(file, **entries):
    """Add to one of its settings files."""
    file.parent.mkdir(parents=True, exist_ok=True)
    earlier = json.loads(file.read_text()) if file.exists() else {}
    file.write_text(json.dumps(earlier | entries))


def add_to(sandbox, server, name, provider, **route):
    """A route to the scripted server, which sees the route's name as the model."""
    command = [str(installed("claude") / "bin" / "claude")]
    backend = {"type": "claude", "command": command, "env": endpoint(server)}
    sandbox.add_route(name, backend, provider=provider, **{"model": name, **route})


def subscribe(sandbox, server, name):
    """Makes the route use a made-up subscription in place of its key."""
    login = {"accessToken": "dummy-login", "expiresAt": 4e12, "subscriptionType": "max"}
    scopes = {"scopes": ["user:inference", "user:profile"]}
    add_json(sandbox.user / ".claude/.credentials.json", claudeAiOauth=login | scopes)
    del sandbox.config["backends"][name]["env"]["ANTHROPIC_API_KEY"]
    sandbox.save()


def windows(used, resets_at, status="allowed_warning"):
    """The headers from which it reads a subscription's state."""
    state = {"status": status, "reset": resets_at, "representative-claim": "five_hour"}
    state |= {"5h-utilization": used, "5h-reset": resets_at}
    state |= {"7d-utilization": 0.4, "7d-reset": resets_at + 86400}
    return {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in state.items()}


def used_up(resets_at):
    return Reply(status=429, headers=windows(1, resets_at, "rejected"))
