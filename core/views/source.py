"""The seam between the views and a place where work is recorded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from routedeck.core.views.rows import (
    Detail,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    TranscriptEntry,
    WorkflowRow,
)


class Transcript(Protocol):
    """A cursor over one run's entries."""

    @property
    def cut(self) -> bool:
        """Whether it began after the start."""

    def read(self) -> Sequence[TranscriptEntry]:
        """The next batch, of bounded size. Empty means caught up; more may come later."""


@dataclass(frozen=True)
class SourceSnapshot:
    """Every row of a source that is held in memory, each kind sorted by place."""

    routes: Sequence[RouteRow] = ()
    runs: Sequence[RunRow] = ()
    reviews: Sequence[ReviewRow] = ()
    workflows: Sequence[WorkflowRow] = ()

    def folders(self) -> dict[str, str]:
        """By each run's key. A plugin's record has no folder of its own: it has its session's."""
        own = {row.id: row.cwd for row in self.runs if row.cwd}
        return {row.key: row.cwd or own.get(row.owner or "", "") for row in self.runs}


class ExternalSource(Protocol):
    """Another program's files. One thread refreshes while another may read."""

    @property
    def snapshot(self) -> SourceSnapshot:
        """Empty until the first refresh, and replaced whole by each one."""

    @property
    def pending(self) -> bool:
        """Whether the last refresh left reading for the next."""

    @property
    def found(self) -> bool:
        """Whether any of its files exist."""

    @property
    def live(self) -> bool:
        """Whether the program is known to be writing them."""

    def refresh(self, changed: Iterable[Path] | None = None) -> bool:
        """Read what these paths touch, or look at everything. True if the snapshot changed."""

    def read_to_end(self, cache: Path | None) -> None:
        """In place of the first refresh. What it keeps in `cache` may be deleted at any time."""

    def folders(self) -> list[Path]:
        """To watch with all below them."""

    def shallow_folders(self) -> list[Path]:
        """To watch for entries that come and go."""

    def detail(self, row: Row) -> Detail: ...

    def transcript(self, row: RunRow, *, tail: bool) -> Transcript:
        """With `tail`, begin near the end, however long it is."""
