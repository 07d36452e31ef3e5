"""The state of one client's connection, which is kept between calls."""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from routedeck.core.base.home import Home
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.ipc.client import Client
from routedeck.core.model.requests import Request

Json = dict[str, Any]
_REPEAT_SECONDS = 300


@dataclass
class PendingRequest:
    request: Request
    reply: Future[Json]
    left_at: float | None = None
    """When a call last returned without the reply."""

    def is_repeated_by(self, request: Request) -> bool:
        recent = self.left_at and time.monotonic() - self.left_at < _REPEAT_SECONDS
        return bool(recent) and request == self.request


@dataclass
class ClientConnection:
    home: Home
    client: Client
    catalog: Callable[[], RouteCatalog]
    folder: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    unanswered: dict[str, PendingRequest] = field(default_factory=dict)
    """Keyed by their subject. A request that waits for a probe can outlast its call."""
    unanswered_lock: threading.Lock = field(default_factory=threading.Lock)
    workflow: tuple[str, int] | None = None
    """Its latest plan, and the version of it that the client has seen."""
    workflow_lock: threading.Lock = field(default_factory=threading.Lock)
