"""The real Grok, pointed at a model server on the loopback interface."""

import tomlkit

from tests.kit.acp_agents import add_agent, environment
from tests.kit.files import put
from tests.kit.manual import agent_config

BACKEND = agent_config("grok").toml["backends"]["grok"] | {"command": ["grok"]}


def configure(home, server, **settings):
    """Write the user's config.toml into `home`. Returns a whole environment to run it in."""
    endpoint = {"base_url": server.url, "env_key": "LOCAL_KEY"}
    efforts = {"supports_reasoning_effort": True}
    models = {
        "local": {"model": "test-model", **endpoint},
        "other": {"model": "other-model", **endpoint, **efforts},
    }
    config = {"models": {"default": "local"}, "model": models, **settings}
    # Grok adds this at its first start, as it has for anyone who logged in.
    config["marketplace"] = {"default_skills_installs_purged": True}
    put(home, {".grok/config.toml": tomlkit.dumps(config)})
    return environment(home, "grok") | {"LOCAL_KEY": server.key or "dummy"}


def add_to(sandbox, server, name, provider, **route):
    """A route to Grok, whose model is the scripted server."""
    add_agent(sandbox, name, BACKEND, configure(sandbox.user, server), provider=provider, **route)
