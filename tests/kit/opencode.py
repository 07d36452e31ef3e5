"""The real opencode, pointed at a model server on the loopback interface."""

import json
import os

import pytest

from routedeck.bridges.agents import known_agents
from tests.kit.acp_agents import add_agent
from tests.kit.manual import agent_config
from tests.kit.real import installed

BACKEND = agent_config("opencode").toml["backends"]["opencode"]
MODEL = "local/test-model"
OTHER_MODEL = "local/other-model"


def ready_settings():
    return known_agents()["opencode"].backend


def provider_config(url, key="dummy"):
    """The part of opencode.json that makes `MODEL`, at `url`, its default."""
    local = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": key},
        "models": {
            "test-model": {"modalities": {"input": ["text", "image"], "output": ["text"]}},
            "other-model": {"variants": {"high": {"reasoningEffort": "high"}}},
        },
    }
    return {"model": MODEL, "enabled_providers": ["local"], "provider": {"local": local}}


def mark_as_installed(folder):
    """Else opencode fetches its plugin library into each config folder, and plugins wait for it."""
    (folder / "node_modules").mkdir(parents=True, exist_ok=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))


class Opencode:
    def __init__(self):
        self.bin = installed("opencode") / "bin"

    def configure(self, home, url=None, key="dummy", **settings):
        """Write the user's opencode.json into `home`. Returns a whole environment to run it in."""
        config = (provider_config(url, key) if url else {}) | settings
        folder = home / ".config" / "opencode"
        mark_as_installed(folder)
        (folder / "opencode.json").write_text(json.dumps(config))
        return {
            "HOME": str(home),
            "PATH": f"{self.bin}{os.pathsep}{os.defpath}",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }


def add_to(sandbox, server, name, provider, **route):
    """A route to opencode, whose model is the scripted server."""
    env = Opencode().configure(sandbox.user, server.url, server.key or "dummy")
    add_agent(sandbox, name, BACKEND, env, provider=provider, **route)


@pytest.fixture
def opencode():
    return Opencode()
