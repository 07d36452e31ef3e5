"""What the engine is given from outside the core."""

from collections.abc import Callable
from dataclasses import dataclass

from routedeck.core.base.home import Home
from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.config.catalog import KnownAgents
from routedeck.core.model.backend import Backend
from routedeck.core.model.events import ReadEvents


@dataclass(frozen=True)
class EngineDependencies:
    agents: KnownAgents
    backend_for: Callable[[BackendSettings], Backend]
    """Called in a thread, since the first call for a kind loads its libraries."""
    open_events: Callable[[Home], ReadEvents] | None = None
    """Opens the journal as a source of events. Its result is called in the same thread."""
