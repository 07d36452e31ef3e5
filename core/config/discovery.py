"""Discovers routes from agent programs on PATH and API keys in the environment.

Discovery runs nothing and sends nothing.
"""

import contextlib
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from routedeck.core.config.backend_settings import ApiSettings, BackendSettings, KnownAgent
from routedeck.core.config.settings import Config, RouteSettings
from routedeck.core.config.tilde import expand_tilde
from routedeck.core.model.tasks import Pool


class Vendor(NamedTuple):
    provider: str
    key_variable: str
    url_variable: str
    base_url: str
    models: Mapping[Pool, str]


VENDORS = (
    Vendor(
        "anthropic",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        {"balanced": "claude-sonnet-5-6", "advanced": "claude-opus-5-6"},
    ),
    Vendor(
        "openai",
        "OPENAI_API_KEY",
        "OPENAI_BASE_URL",
        "https://api.openai.com/v1",
        {"balanced": "gpt-6.1-terra", "advanced": "gpt-6.2-sol"},
    ),
    Vendor(
        "deepseek",
        "DEEPSEEK_API_KEY",
        "DEEPSEEK_BASE_URL",
        "https://api.deepseek.com",
        {"balanced": "deepseek-flash", "advanced": "deepseek-v4-pro"},
    ),
    Vendor(
        "moonshot",
        "MOONSHOT_API_KEY",
        "MOONSHOT_BASE_URL",
        "https://api.moonshot.ai/v1",
        {"balanced": "kimi-k3.2-flash", "advanced": "kimi-k3.1-pro"},
    ),
)


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    # Skip relative entries, which would let the working folder supply the agent program.
    folders = [folder for folder in env.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which(name, path=":".join(folders))


def discover(env: Mapping[str, str], agents: Mapping[str, KnownAgent]) -> Config:
    backends: dict[str, BackendSettings] = {}
    routes: dict[str, RouteSettings] = {}
    pools: dict[Pool, tuple[str, ...]] = {"balanced": (), "advanced": ()}
    for name, agent in agents.items():
        if find_program(agent.backend.command[0], env):
            backends[name] = type(agent.backend)(command=agent.backend.command)
            provider = None if _uses_other_endpoint(agent, env) else agent.provider
            routes[name] = RouteSettings(backend=name, provider=provider)
            pools = {pool: (*members, name) for pool, members in pools.items()}
    for vendor in VENDORS:
        if not env.get(vendor.key_variable):
            continue
        # A gateway's key must not go to the vendor, and a gateway may serve any provider's model
        # under a familiar name.
        base_url = (env.get(vendor.url_variable) or vendor.base_url).rstrip("/")
        official = base_url.removesuffix("/v1") == vendor.base_url.removesuffix("/v1")
        backends[vendor.provider] = ApiSettings(
            protocol="anthropic" if vendor.provider == "anthropic" else "openai",
            base_url=base_url,
            api_key_env=vendor.key_variable,
        )
        for pool, model in vendor.models.items():
            provider = vendor.provider if official else None
            routes[model] = RouteSettings(backend=vendor.provider, provider=provider, model=model)
            pools[pool] += (model,)
    return Config(backends=backends, routes=routes, pools=pools)


def expand(path: str, env: Mapping[str, str]) -> Path:
    """Expands `${NAME:-default}` and `~` from the caller's environment, not this process's."""
    path = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda found: env.get(found[1]) or found[2], path)
    return Path(expand_tilde(path, env))


def file_matches(path: str, pattern: str, env: Mapping[str, str]) -> bool:
    """Whether the file at the expanded path matches. An unreadable file counts as empty."""
    return bool(re.search(pattern, _text_of(path, env)))


def default_model_settings(agent: KnownAgent, env: Mapping[str, str]) -> list[str]:
    """What the user has set that chooses the agent's model, if a route names none."""
    found = [f"{name}={env[name]}" for name in agent.model_env if env.get(name)]
    for path, pattern in agent.model_files.items():
        found += (match[0] for match in re.finditer(pattern, _text_of(path, env)))
    return found


def _text_of(path: str, env: Mapping[str, str]) -> str:
    with contextlib.suppress(OSError):
        return expand(path, env).read_text("utf-8", "replace")
    return ""


def _uses_other_endpoint(agent: KnownAgent, env: Mapping[str, str]) -> bool:
    """Whether the agent uses another endpoint, which makes its model's provider unknown."""
    in_files = (file_matches(path, pattern, env) for path, pattern in agent.elsewhere_files.items())
    return any(in_files) or any(map(env.get, agent.elsewhere_env))


def looked_for(agents: Mapping[str, KnownAgent]) -> str:
    programs = ", ".join(agent.backend.command[0] for agent in agents.values())
    keys = ", ".join(vendor.key_variable for vendor in VENDORS)
    return f"{programs} on PATH, and for the keys {keys}"
