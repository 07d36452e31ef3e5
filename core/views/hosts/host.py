"""The protocol of another host: a source whose answers arrive later."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from routedeck.core.base.errors import Problem
from routedeck.core.views.query import Query
from routedeck.core.views.rows import Kind, Row
from routedeck.core.views.source import Filter, Source

Access = Literal["operator", "read-only", "metadata-only"]
Effect = Literal["reads", "previews", "acts", "takes the terminal"]
"""A monitor may make only a call that `reads`, and its answer is kept up to date."""
NO_PLACEHOLDER: Any = object()
# Not a context variable, which the task of a screen that an action opens would inherit.
_thread = threading.local()


class HostStatus(Struct, frozen=True, kw_only=True):
    name: str
    ssh: str
    state: Literal["connecting", "connected", "down"] = "connecting"
    access: Access | None = None
    """Like `version`, as it was when last connected."""
    version: str | None = None
    last_seen: int | None = None
    """When a host that is down was last heard."""
    reason: str | None = None
    message: str | None = None
    hint: str | None = None


class Pending(Problem):
    """The console's thread asked for an answer that has not arrived. It is on its way."""

    def __init__(self, host: str) -> None:
        super().__init__("HOST_PENDING", f"Asking {host}…")


@contextmanager
def placeholders(*, allowed: bool) -> Iterator[None]:
    """Without them a missing answer raises `Pending`, as code that acts on it needs."""
    before, _thread.placeholders = placeholders_allowed(), allowed
    try:
        yield
    finally:
        _thread.placeholders = before


with_placeholders = placeholders(allowed=True)
"""Marks a function that only draws, and so must work in the middle of an action too."""


def placeholders_allowed() -> bool:
    return getattr(_thread, "placeholders", True)


class Call(NamedTuple):
    """A function that runs on a host."""

    name: str
    effect: Effect
    returns: Any
    """The type that the answer is checked against."""
    placeholder: Any = NO_PLACEHOLDER
    """What is drawn until the answer arrives."""


class Window(NamedTuple):
    """The part of a host's list that is held here."""

    rows: Sequence[Row] = ()
    before: int = 0
    after: int = 0
    """How many of the host's rows precede and follow it."""
    loading: bool = False


class HostFilter(Filter, Protocol):
    @property
    def window(self) -> Window: ...

    def move_to(self, place: str, reach: int) -> None:
        """Ask for `reach` rows on each side of a place, and for every later change to them."""


class Host(Source, Protocol):
    """On the console's thread no method waits. On any other thread a call does."""

    @property
    def status(self) -> HostStatus: ...

    @property
    def connections(self) -> int:
        """How often it has connected. A transcript does not outlast a connection."""

    def filter(self, kind: Kind, query: Query) -> HostFilter: ...

    def check_access(self) -> None:
        """Raise the reason why it cannot be acted on now, if there is one."""

    def call(self, call: Call, args: Sequence[object], options: Mapping[str, object]) -> Any: ...
