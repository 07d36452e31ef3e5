"""The common form of parsed assignments, batches and direct tasks."""

from msgspec import Struct

from routedeck.bridges.harness.journal.routes import Claim
from routedeck.core.model.verdicts import Verdict
from routedeck.core.views.rows import RunRow

ENDED = "The record holds its end."
UNFINISHED = "No end is on record and the deadline has not passed. The plugin has no heartbeat."


class Step(Struct, frozen=True, gc=False):
    """An assignment that reviews, revises or compacts another one."""

    subject: str | None
    in_loop: bool
    """False when the record shows that a caller, not a loop, chose the id."""
    independent: bool
    verdict: Verdict | None
    objective: str | None


class WorkItem(Struct, frozen=True, gc=False):
    row: RunRow
    """From the record alone, without the inferred status."""
    deadline: int | None = None
    claim: Claim | None = None
    children: tuple[str | None, ...] = ()
    """The id of each round's session. None for a round that has not got one."""
    step: Step | None = None
    items: tuple[RunRow, ...] = ()
