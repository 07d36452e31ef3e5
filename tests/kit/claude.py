"""The real Claude Code, pointed at a model server on the loopback interface."""

import json
import os

from routedeck.bridges.agents import known_agents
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
