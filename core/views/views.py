"""Both sources as one. Everything that is shown or printed comes through here."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.model.records import Route, Run
from routedeck.core.model.sort_key import FINISHED
from routedeck.core.model.status import ACTIVE, Status
from routedeck.core.text.free_text import without_text
from routedeck.core.views.filters.query import Query
from routedeck.core.views.journal_source import JournalSource
from routedeck.core.views.listing import InMemoryListing, Listing, MergedListing, R
from routedeck.core.views.rows import (
    BatchRow,
    Detail,
    Kind,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.core.views.source import ExternalSource, SourceSnapshot, Transcript

if TYPE_CHECKING:
    from routedeck.core.views.attestation_rows import AttestationRow
    from routedeck.core.views.filters.audit_filter import AuditFilter
    from routedeck.core.views.filters.text_filter import TextFilter
    from routedeck.core.views.links import Link

_Shown = TypeVar("_Shown", bound=msgspec.Struct)


@dataclass(frozen=True)
class Summary:
    unfinished: Counter[Status]
    needs_you: int
    cost_usd: float
    unpriced: int


class Views:
    def __init__(self, home: Home, *, metadata_only: bool = False) -> None:
        self._home = home
        self.local = JournalSource(home)
        self.foreign: ExternalSource | None = None
        self.configured: Sequence[Route] | None = None
        """None shows the routes that the engine recorded."""
        self.metadata_only = metadata_only
        self._narrowers: dict[Kind, TextFilter] = {}

    def reopen_if_replaced(self) -> bool:
        """For a reader that lasts, while the journal is restored from a backup or started anew."""
        if replaced := self.local.replaced:
            self.local, self._narrowers = JournalSource(self._home), {}
        return replaced

    def listing(
        self,
        kind: Kind,
        text: str = "",
        sieve: "AuditFilter | None" = None,
        *,
        seconds: float = math.inf,
    ) -> Listing[Row]:
        """The rows that the filter `text` keeps. A search stops after `seconds`, to go on later."""
        query, routes = Query.of(text), partial(self.local.routes, self.configured)
        ours: Listing[Row]
        theirs: Sequence[Row]
        if query.narrows:
            narrower = self._narrower(kind, query)
            narrower.search_on(self.foreign, seconds)
            ours, theirs = narrower.ours(routes), narrower.theirs(self._snapshot())
        else:
            self._narrowers.pop(kind, None)
            ours = InMemoryListing(routes()) if kind == "routes" else self.local.listing(kind)
            theirs = getattr(self._snapshot(), kind)
        ours = ours if "local" in query.sources else InMemoryListing([])
        theirs = theirs if "harness" in query.sources else []
        if sieve:
            ours = sieve.ours(self.local, ours, in_text=not self.metadata_only)
            theirs = sieve.theirs(self.foreign, theirs) if self.foreign else []
        merged = MergedListing(ours, InMemoryListing(theirs)) if theirs else ours
        return _WithoutText(merged) if self.metadata_only else merged

    def searching(self, kind: Kind) -> bool:
        """Whether the last listing of this kind may still gain rows."""
        search = kind in self._narrowers and self._narrowers[kind].search
        return bool(search and search.pending)

    def links(self, row: Row) -> "list[Link]":
        from routedeck.core.views.links import our_links, their_links

        ours = row.source == "local"
        found = our_links(self.local, row) if ours else their_links(self._snapshot(), row)
        return [link._replace(row=self._shown(link.row)) for link in found]

    def requests(self) -> list[RequestRow]:
        return [self._shown(row) for row in self.local.requests()]

    def batches(self) -> list[BatchRow]:
        return [self._shown(row) for row in self.local.batches()]

    def attestations(self) -> "list[AttestationRow]":
        from routedeck.core.views.attestation_rows import attestation_rows

        rows = attestation_rows(self.local.journal, self.local.routes_in_use(self.configured))
        return [self._shown(row) for row in rows]

    def summary(self) -> Summary:
        # Unfinished trees sort first, so the rest need not be looked at.
        theirs = takewhile(lambda row: row.place < FINISHED, self._snapshot().runs)
        unfinished = self.local.unfinished() + Counter(row.status for row in theirs)
        spent = self.local.journal.spending()
        waiting = self.local.requests()
        asking = {row.requested_by for row in waiting if row.kind in ("edit", "command", "other")}
        unfinished["working"] -= len(asking)
        return Summary(unfinished, len(waiting), spent.cost_usd, spent.unpriced)

    def find_local(self, name: str) -> Row | None:
        if row := self.local.find(name):
            return self._shown(row)
        others: list[Row] = [*self.local.routes(self.configured), *self.local.requests()]
        return next((self._shown(row) for row in others if row.id == name), None)

    def find_foreign(self, name: str, owner: str | None = None) -> list[Row]:
        """By id or key. The start of an owner's name will do, unless it is another's whole name."""
        snapshot = self._snapshot()
        groups: list[Sequence[Row]] = [snapshot.runs, snapshot.reviews, snapshot.workflows]
        found: list[Row] = []
        for rows in (*groups, snapshot.routes):
            found += (self._shown(row) for row in rows if name in (row.id, row.key))
        if owner is None:
            return found
        exact = [row for row in found if row.owner == owner]
        starts = owner, f"session-{owner}"  # lists leave the prefix out
        return exact or [row for row in found if (row.owner or "").startswith(starts)]

    def find(self, name: str, owner: str | None = None) -> Row:
        """Ours come first; the harness's ids are unique only for one owner and kind."""
        if owner is None and (row := self.find_local(name)):
            return row
        found = self.find_foreign(name, owner)
        # A review of one step has the id of the run that made it.
        runs = {row.owner for row in found if isinstance(row, RunRow)}
        found = [row for row in found if not (isinstance(row, ReviewRow) and row.owner in runs)]
        if not found:
            hint = Hint.of(
                "`", Fix("runs"), "`, `reviews`, `workflows` and `routes` list what there is."
            )
            of_owner = f' and the owner "{owner}"' if owner else ""
            raise BadInput("UNKNOWN_ID", f'Nothing has the id "{name}"{of_owner}.', hint)
        if found[1:]:
            message = f'{len(found)} harness records have the id "{name}".'
            hint = Hint.of(
                "Give a key in place of the id, or the start of an owner with ",
                option("owner"),
                ".",
            )
            raise BadInput("AMBIGUOUS_ID", message, hint, {"matches": found})
        return found[0]

    def detail(self, row: Row, *, brief: bool = False) -> Detail:
        """A brief one may leave out the prompt and the output, which the transcript has."""
        if row.source == "harness" and self.foreign:
            return self._shown(self.foreign.detail(row))
        if isinstance(row, RunRow):
            return self._shown(self.local.detail(row, brief=brief))
        if isinstance(row, WorkflowRow):
            return self._shown(self.local.workflow_detail(row))
        if isinstance(row, RouteRow):
            return self.local.route_detail(row, self.configured)
        return Detail()

    def current_step(self, review: ReviewRow) -> RunRow | None:
        """The run that an unfinished review waits for."""
        if review.status not in ACTIVE or not review.cycles:
            return None
        name = review.cycles[-1].revise or review.cycles[-1].review
        if review.source == "local":
            step = self.local.find(name)
        else:
            runs = self._snapshot().runs
            step = next((run for run in runs if (run.id, run.owner) == (name, review.owner)), None)
        return self._shown(step) if isinstance(step, RunRow) else None

    def latest_work(self, run_id: str | None) -> RunRow | None:
        """A run of ours, or the revision that has taken over its session and its changes."""
        run = self.local.journal.get(Run, run_id or "", skip=BULKY_FIELDS)
        row = run and self.local.find(self.local.journal.latest_of_thread(run))
        return self._shown(row) if isinstance(row, RunRow) else None

    def changes_of(self, row: Row) -> RunRow | None:
        """The latest work behind a writer of ours, or behind a finished review of one."""
        name = row.subject if isinstance(row, ReviewRow) and row.status not in ACTIVE else None
        name = row.id if isinstance(row, RunRow) and row.permission != "readonly" else name
        work = self.latest_work(name) if name and row.source == "local" else None
        return work if work and work.permission != "readonly" else None

    def whole(self, row: Row) -> dict[str, Any]:
        """The row and its detail as one object."""
        detail = self.detail(row)
        versions = {"versions": detail.versions} if detail.versions else {}
        return {**msgspec.structs.asdict(row), **detail.facts, **detail.texts, **versions}

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript | None:
        if self.metadata_only:
            return None
        if row.source == "harness" and self.foreign:
            return self.foreign.transcript(row, tail=tail)
        return self.local.transcript(row.id, tail=tail, from_turn=from_turn)

    def _shown(self, value: _Shown) -> _Shown:
        return without_text(value) if self.metadata_only else value

    def _snapshot(self) -> SourceSnapshot:
        return self.foreign.snapshot if self.foreign else SourceSnapshot()

    def _narrower(self, kind: Kind, query: Query) -> "TextFilter":
        from routedeck.core.views.filters.text_filter import TextFilter

        if kind not in self._narrowers or self._narrowers[kind].query != query:
            self._narrowers[kind] = TextFilter(
                self.local, kind, query, in_text=not self.metadata_only
            )
        return self._narrowers[kind]


class _WithoutText(Generic[R]):
    def __init__(self, listing: Listing[R]) -> None:
        self._listing = listing

    def __len__(self) -> int:
        return len(self._listing)

    def rows(self, start: int, stop: int) -> Sequence[R]:
        return [without_text(row) for row in self._listing.rows(start, stop)]

    def places(self, start: int, stop: int) -> Sequence[str]:
        return self._listing.places(start, stop)

    def position(self, place: str) -> int:
        return self._listing.position(place)
