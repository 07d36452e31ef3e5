"""The real harness as an agent, pointed at a model server on the loopback interface."""

from tests.kit.acp_agents import add_agent, environment
from tests.kit.manual import agent_config
from tests.kit.real import installed

CONFIG = agent_config("dsh").toml


def configure(home, server):
    """A whole environment to run it in."""
    return environment(home, "harness") | {
        "DEEPSEEK_API_KEY": server.key or "dummy",
        "DEEPSEEK_BASE_URL": server.origin,
        "DSH_TELEMETRY_MODE": "DISABLED",
        # Else each new home gets its own 81 MB of unpacked libraries.
        "PKG_NATIVE_CACHE_PATH": str(installed("harness") / "user" / ".cache"),
    }


def add_to(sandbox, server, name, provider, **route):
    """A route to the harness, whose model is the scripted server."""
    backend = CONFIG["backends"]["dsh"] | {"command": ["dsh"]}
    route = {key: CONFIG["routes"]["pro"][key] for key in ("model", "effort")} | route
    add_agent(sandbox, name, backend, configure(sandbox.user, server), provider=provider, **route)
