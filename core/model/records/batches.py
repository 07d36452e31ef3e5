"""A batch of tasks."""

from typing import Literal

from routedeck.core.model.records.base import Origin, Record
from routedeck.core.text.free_text import Free


class Batch(Record, frozen=True, kw_only=True):
    created_at: int
    state: Literal["RUNNING", "COMPLETED", "INCOMPLETE", "INTERRUPTED_UNKNOWN"]
    items: dict[str, str]
    """Each item's id and state."""
    runs: dict[str, str] = {}
    """The run of each item that got one."""
    brief: Free[str] = ""
    refusals: Free[dict[str, str]] = {}
    parent: str | None = None
    origin: Origin | None = None
    finished_at: int | None = None

    @property
    def active(self) -> bool:
        return self.state == "RUNNING"
