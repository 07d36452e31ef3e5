"""The real Gemini CLI, pointed at a model server on the loopback interface."""

from tests.kit.acp_agents import add_agent, environment
from tests.kit.files import put
from tests.kit.manual import agent_config

BACKEND = agent_config("gemini").toml["backends"]["gemini"]


def configure(home, server, **settings):
    """Write the user's settings.json into `home`. Returns a whole environment to run it in."""
    security = {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}}
    privacy = {"usageStatisticsEnabled": False}
    put(home, {".gemini/settings.json": {"security": security, "privacy": privacy, **settings}})
    return environment(home, "gemini", "node") | {
        "GOOGLE_GEMINI_BASE_URL": server.origin,
        "GEMINI_API_KEY": server.key or "dummy",
        "GEMINI_MODEL": "test-model",
    }


def add_to(sandbox, server, name, provider, **route):
    """A route to Gemini CLI, whose model is the scripted server."""
    add_agent(sandbox, name, BACKEND, configure(sandbox.user, server), provider=provider, **route)
