"""The backends and known agents, listed without loading any of their libraries."""

import tomllib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from routedeck.core.config.backends import AcpSettings, ApiSettings, BackendSettings

if TYPE_CHECKING:
    from routedeck.core.backend import Backend


@cache
def known_agents() -> dict[str, AcpSettings]:
    tables = tomllib.loads(Path(__file__).with_name("agents.toml").read_text(encoding="utf-8"))
    return msgspec.convert(tables, dict[str, AcpSettings])


def backend_for(settings: BackendSettings) -> "Backend":
    if isinstance(settings, ApiSettings):
        from routedeck.bridges.api.backend import ApiBackend

        return ApiBackend(settings)
    from routedeck.bridges.acp.backend import AcpBackend

    return AcpBackend(settings)
