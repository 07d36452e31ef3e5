"""The real Qwen Code, pointed at a model server on the loopback interface."""

from tests.kit.acp_agents import add_agent, environment
from tests.kit.files import put
from tests.kit.manual import agent_config

BACKEND = agent_config("qwen").toml["backends"]["qwen"]


def configure(home, server, **settings):
    """Write the user's settings.json into `home`. Returns a whole environment to run it in."""
    quiet = {
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"generationConfig": {"modalities": {"image": True}}},
    }
    # It rewrites a file that has no version.
    put(home, {".qwen/settings.json": {"$version": 4, **quiet, **settings}})
    return environment(home, "qwen", "node") | {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": server.key or "dummy",
        "OPENAI_MODEL": "test-model",
    }


def add_to(sandbox, server, name, provider, **route):
    """A route to Qwen Code, whose model is the scripted server."""
    add_agent(sandbox, name, BACKEND, configure(sandbox.user, server), provider=provider, **route)
