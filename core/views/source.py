"""The protocol of a place where work is recorded: our journal, the harness's files, a host."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from routedeck.core.model.events import Event
from routedeck.core.model.external import ExternalAnswer
from routedeck.core.model.records.status import Status
from routedeck.core.model.usage import Usage
from routedeck.core.views.listing import Listing
from routedeck.core.views.query import Query
from routedeck.core.views.rows import (
    BatchRow,
    Detail,
    Kind,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    TranscriptEntry,
    WorkflowRow,
)

if TYPE_CHECKING:
    from routedeck.core.views.by_kind.changes import ChangeView


class Transcript(Protocol):
    """A cursor over one run's entries."""

    @property
    def cut(self) -> bool:
        """Whether it began after the start."""

    def read(self) -> Sequence[TranscriptEntry]:
        """Return the next batch, of bounded size. Empty means caught up; more may come later."""


def entries_of(transcript: Transcript) -> Iterator[TranscriptEntry]:
    """Yield every entry that the transcript has now."""
    while batch := transcript.read():
        yield from batch


@dataclass(frozen=True)
class SourceSnapshot:
    """Every row of a source that is held in memory, each kind sorted by place."""

    routes: Sequence[RouteRow] = ()
    runs: Sequence[RunRow] = ()
    reviews: Sequence[ReviewRow] = ()
    workflows: Sequence[WorkflowRow] = ()

    def folders(self) -> dict[str, str]:
        """Return each run's folder by its key. A plugin's record takes its session's folder."""
        own = {row.id: row.cwd for row in self.runs if row.cwd}
        return {row.key: row.cwd or own.get(row.owner or "", "") for row in self.runs}


class Link(NamedTuple):
    """A row that another row leads to."""

    relation: str
    row: Row
    stage: int | None = None
    """The index of a plan's stage."""


@dataclass(frozen=True)
class Summary:
    """The totals that the console's header shows."""

    unfinished: Counter[Status] = field(default_factory=Counter)
    needs_you: int = 0
    cost_usd: float = 0
    unpriced: int = 0


class Expense(NamedTuple):
    """Tokens that another program spent. One that is not `complete` stands for a whole run."""

    route: str
    folder: str
    at: int
    usage: Usage


class Filter(Protocol):
    """One query on one list of a source. It is kept while the query stays, and may cache."""

    query: Query

    @property
    def searching(self) -> bool:
        """Whether the next listing continues a paused search."""

    def listing(self, deadline: float) -> Listing[Row]:
        """Return the matching rows. A search pauses at the monotonic `deadline`."""


class Source(Protocol):
    """What `Views` needs in order to draw. A row's `source` is the name of the one that made it."""

    @property
    def name(self) -> str: ...

    def rows_version(self) -> object:
        """Return a value that differs after any change to its rows. Streamed text is none."""

    def consistent(self) -> AbstractContextManager[None]:
        """Keep rows from moving between the windows of a listing."""

    def listing(self, kind: Kind) -> Listing[Row]: ...

    def filter(self, kind: Kind, query: Query) -> Filter: ...

    def named(self, name: str, owner: str | None = None) -> list[Row]:
        """Return the rows with this id."""

    def detail(self, row: Row, *, brief: bool = False) -> Detail:
        """A brief one may leave out the prompt and the output, which the transcript has."""

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript:
        """With `tail`, begin near the end, however long it is."""

    def change(self, row: Row) -> "ChangeView | None":
        """Return the change that a run made, or that a review is about."""

    def links(self, row: Row) -> Iterable[Link]: ...

    def export_rows(self, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
        """Return the runs and the reviews that belong to the row."""

    def requests(self) -> list[RequestRow]: ...

    def batches(self) -> list[BatchRow]: ...

    def summary(self) -> Summary: ...

    def events(self, since: int) -> Sequence[Event] | None:
        """Return what ended from then on, and what waits or is limited. None until it is known."""


class ExternalSource(Source, Protocol):
    """A source that follows another program's files. One thread refreshes while others read."""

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
        """Read every row, in place of the first refresh. `cache` may be deleted at any time."""

    def read_tokens(self, rows: Iterable[Row] | None = None) -> None:
        """Read what `read_to_end` leaves out of these runs, or of all: tokens and folders."""

    def expenses(self) -> Iterable[Expense]: ...

    def answer(self, row: RunRow) -> ExternalAnswer:
        """Return a finished run's task and answer, not masked. Refuses a run without any."""

    def folders(self) -> list[Path]:
        """Return the folders to watch recursively."""

    def shallow_folders(self) -> list[Path]:
        """Return the folders to watch only for added and removed entries."""
