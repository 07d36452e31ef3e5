"""What the engine is given from outside the core."""

from collections.abc import Callable
from dataclasses import dataclass

from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.config.catalog import KnownAgents
from routedeck.core.model.backend import Backend


@dataclass(frozen=True)
class EngineDependencies:
    agents: KnownAgents
    backend_for: Callable[[BackendSettings], Backend]
    """Called in a thread, since the first call for a kind loads its libraries."""
