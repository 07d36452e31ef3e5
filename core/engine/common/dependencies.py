"""What the engine is given from outside the core."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from routedeck.core.base.home import Home
from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.config.catalog import KnownAgents
from routedeck.core.config.settings import HarnessSettings
from routedeck.core.model.backend import Backend
from routedeck.core.model.events import ReadEvents
from routedeck.core.model.external import ExternalAnswer

ReadAnswer = Callable[[Mapping[str, str], HarnessSettings, str], ExternalAnswer]
"""Reads the answer of the harness's run with this key, given the caller's environment."""


@dataclass(frozen=True)
class EngineDependencies:
    agents: KnownAgents
    backend_for: Callable[[BackendSettings], Backend]
    """Called in a thread, since the first call for a kind loads its libraries."""
    read_answer: ReadAnswer
    open_events: Callable[[Home], ReadEvents] | None = None
    """Opens the journal as a source of events. Its result is called in the same thread."""
