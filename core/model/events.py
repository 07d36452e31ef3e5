"""What the operator is told of. The `notify` command gets it as JSON."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from routedeck.core.text.free_text import Free

Outcome = Literal["ready", "done", "failed", "waiting", "limited"]


class Event(Struct, frozen=True, kw_only=True):
    event: Literal["needs_you", "ended", "limit"]
    outcome: Outcome
    key: str
    """The same for as long as it is the same event, within one source."""
    at: int
    kind: str
    """run, review, batch, race, trial, plan, route or request."""
    id: str
    summary: str
    """Written by routedeck, without text from users or models other than ids."""
    row: str | None = None
    """The run, review, plan or route that shows it."""
    run: str | None = None
    """The run whose work it is about."""
    reason: str | None = None
    route: str | None = None
    cwd: str | None = None
    until: int | None = None
    """When a limit ends."""
    text: Free[str | None] = None
    """The task's intent or its start, or what is asked."""


ReadEvents = Callable[[int], Sequence[Event]]
"""Returns the events from a time on, with the requests and limits that still hold."""


class NotifyFailure(Struct, frozen=True, kw_only=True):
    """The last time that the `notify` command failed."""

    command: str
    """A digest, since the command may hold a secret."""
    at: int
    why: str
    worked_since: bool = False
