"""Merges any number of sources. Everything that is shown or printed comes through here."""

import copy
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import msgspec

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.journal.ids import full_id, only_match
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.model.events import Event
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import ACTIVE, Status
from routedeck.core.text.free_text import without_text
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.hosts.host import Host
from routedeck.core.views.hosts.listing import ListingAcrossHosts
from routedeck.core.views.journal_source import JournalSource
from routedeck.core.views.listing import Listing, R, merge
from routedeck.core.views.query import EVERYTHING, THIS_HOST, Query
from routedeck.core.views.rows import (
    BatchRow,
    Detail,
    Kind,
    RaceRow,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.core.views.source import (
    ExternalSource,
    Filter,
    Link,
    Source,
    Summary,
    Transcript,
)

if TYPE_CHECKING:
    from routedeck.core.views.by_kind.attestations import AttestationRow
    from routedeck.core.views.by_kind.changes import ChangeView
    from routedeck.core.views.filters.status_filter import LabelsOf, Statuses

_Shown = TypeVar("_Shown", bound=msgspec.Struct)


class Views:
    host: Host | None = None
    """Set in the views of another host, whose ids are then the ones that are looked up."""

    def __init__(
        self, home: Home, *, metadata_only: bool = False, labels_of: "LabelsOf" = lambda _: ()
    ) -> None:
        """`labels_of` words a row's status as the front end does, so that filters find it."""
        self._labels_of = labels_of
        self._statuses: dict[Kind, dict[Source, Statuses]] = {}
        self._home = home
        self.metadata_only = metadata_only
        self.local = JournalSource(home)
        """The one source that the operator can act on."""
        self.external: dict[str, ExternalSource] = {}
        self.hosts: dict[str, Host] = {}
        self._ever_added: dict[str, Host] = {}
        """A row of a host that has left the config may still be on the screen."""
        self.reopened = 0
        """How often the journal has been replaced."""
        self._filters: dict[Kind, dict[Source, Filter]] = {}

    def add_source(self, source: ExternalSource) -> None:
        """Add a source, in place of any other with its name."""
        self.external[source.name] = source

    def add_host(self, host: Host) -> None:
        self.hosts[host.name] = self._ever_added[host.name] = host

    def remove_host(self, name: str) -> None:
        del self.hosts[name]

    def host_named(self, name: str) -> Host:
        return self._ever_added[name]

    def host_of(self, row: Row | None = None) -> Host | None:
        return self.host_named(row.host) if row and row.host else self.host

    def hosts_for(self, query: Query) -> list[str | None]:
        """Return the hosts that a query admits. None stands for this machine."""
        names = [None, *self.hosts]
        return [name for name in names if query.admits_host(name or THIS_HOST, self.hosts)]

    def can_act_on(self, host: str | None) -> bool:
        status = self.host_named(host).status if host else None
        return not status or (status.state, status.access) == ("connected", "operator")

    def hides_text(self, row: Row) -> bool:
        host = self.host_of(row)
        return self.metadata_only or bool(host and host.status.access == "metadata-only")

    def openings(self, row: Row) -> int:
        """Count how often the row's source was opened. A transcript lasts for one opening."""
        return host.connections if (host := self.host_of(row)) else self.reopened

    def reconnected(self) -> Self:
        """Return the same views with a new connection to the journal, for another thread."""
        views = copy.copy(self)
        views.local, views._filters, views._statuses = JournalSource(self._home), {}, {}
        views.configured, views.local.folder = self.configured, self.local.folder
        return views

    @property
    def sources(self) -> dict[str, Source]:
        hosts = {f"@{name}": host for name, host in self.hosts.items()}
        return {self.local.name: self.local, **self.external, **hosts}

    def _source_of(self, row: Row) -> Source:
        return self.host_of(row) or self.sources[row.source]

    @property
    def configured(self) -> Sequence[Route] | None:
        """The routes to list. None lists those that the engine last recorded."""
        return self.local.configured

    @configured.setter
    def configured(self, routes: Sequence[Route] | None) -> None:
        self.local.configured = routes

    def reopen_if_replaced(self) -> bool:
        """Reopen the journal if it was restored from a backup or started anew."""
        if replaced := self.local.replaced:
            old, self.local = self.local, JournalSource(self._home)
            self.configured, self.local.folder = old.configured, old.folder
            self.reopened += 1
        return replaced

    def version(self) -> object:
        """Return a value that differs after any commit. Also opens a newly created journal."""
        return self.local.version()

    def rows_version(self) -> dict[str, object]:
        """Return a value for each source that differs after any change to its rows."""
        return {name: source.rows_version() for name, source in self.sources.items()}

    @on_its_host("reads", placeholder=False)
    def engine_alive(self) -> bool:
        return self.local.engine_alive()

    def engine_lost(self) -> bool:
        return self.local.engine_lost()

    @contextmanager
    def consistent(self) -> Iterator[None]:
        """Keep rows from moving between the windows of a listing."""
        with ExitStack() as stack:
            for source in self.sources.values():
                stack.enter_context(source.consistent())
            yield

    def listing(
        self,
        kind: Kind,
        query: Query | str = EVERYTHING,
        *,
        seconds: float = math.inf,
        with_hosts: bool = False,
    ) -> Listing[Row]:
        """Return the matching rows. A search pauses after `seconds`; call again to continue."""
        query = Query.of(query) if isinstance(query, str) else query
        query = query._replace(in_text=not self.metadata_only)
        query.check()
        deadline = time.monotonic() + seconds
        hosts = self.hosts_for(query)
        if not (with_hosts or None in hosts):
            message = "A command lists the rows of one host."
            raise BadInput("INVALID_INPUT", message, "Give --host NAME in place of host:NAME.")
        here: list[Source] = [self.local, *self.external.values()] if None in hosts else []
        sources = [source for source in here if query.admits_source(source.name)]
        kept = self._filters.pop(kind, {})
        if query.narrows:
            kept = {source: old for source, old in kept.items() if old.query == query}
            filters = {
                source: kept.get(source) or self._filter(source, kind, query) for source in sources
            }
            self._filters[kind] = filters
            merged = merge([applied.listing(deadline) for applied in filters.values()])
        else:
            self._statuses.pop(kind, None)
            merged = merge([source.listing(kind) for source in sources])
        merged = _WithoutText(merged) if self.metadata_only else merged
        # A host leaves out hidden text itself, since the link asks for no more than is shown.
        windows = [self.hosts[name].filter(kind, query) for name in hosts if name and with_hosts]
        return ListingAcrossHosts(merged, windows) if windows else merged

    def _filter(self, source: Source, kind: Kind, query: Query) -> Filter:
        if not (query.words or query.states):
            return source.filter(kind, query)
        from routedeck.core.views.filters.status_filter import (
            Statuses,
            StatusFilter,
            StoredStatuses,
        )

        if source not in (kept := self._statuses.setdefault(kind, {})):
            kept[source] = (
                StoredStatuses(self.local, kind, self._labels)
                if source is self.local and kind in ("runs", "reviews")
                else Statuses(source, kind, self._labels)
            )
        return StatusFilter(kept[source], query)

    def _labels(self, row: Row) -> Sequence[str]:
        return self._labels_of(self._shown(row))

    def searching(self, kind: Kind) -> bool:
        """Whether the last listing of this kind may still gain rows."""
        return any(applied.searching for applied in self._filters.get(kind, {}).values())

    def links(self, row: Row) -> list[Link]:
        found = self._source_of(row).links(row)
        return [link._replace(row=self._shown(link.row)) for link in found]

    def export_rows(self, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
        runs, reviews = self._source_of(row).export_rows(row)
        return list(map(self._shown, runs)), list(map(self._shown, reviews))

    def requests(self) -> list[RequestRow]:
        return [self._shown(row) for source in self.sources.values() for row in source.requests()]

    def batches(self) -> list[BatchRow]:
        rows = (self._shown(row) for source in self.sources.values() for row in source.batches())
        return sorted(rows, key=lambda row: -row.created_at)

    def trials(self) -> list[TrialRow]:
        return list(map(self._shown, self.local.trials("1 ORDER BY rowid DESC")))

    @on_its_host("previews")
    def latest_trial(self, folder: str) -> str | None:
        """Return the id of the latest trial in this folder's repository."""
        within = "instr(? || '/', tag || '/') = 1"
        query = f"SELECT id FROM records WHERE kind = 'trial' AND {within} ORDER BY rowid DESC"
        return next(iter(self.local.journal.column(query, [folder])), None)

    def routes(self, routes: Sequence[Route] | None = None) -> list[RouteRow]:
        """Return the rows of these routes of ours, or of all that are in use."""
        return list(map(self._shown, self.local.routes(routes)))

    def attestations(self) -> "list[AttestationRow]":
        from routedeck.core.views.by_kind.attestations import attestation_rows

        rows = attestation_rows(self.local.journal, self.local.routes_in_use())
        return list(map(self._shown, rows))

    def summary(self) -> Summary:
        parts = [source.summary() for source in self.sources.values()]
        return Summary(
            sum((part.unfinished for part in parts), Counter()),
            sum(part.needs_you for part in parts),
            sum(part.cost_usd for part in parts),
            sum(part.unpriced for part in parts),
        )

    def events(self, since: int, only: str | None = None) -> list[Event]:
        """Return the events of this machine's sources, or of the one that is named."""
        here: list[Source] = [self.local, *self.external.values()]
        sources = (source for source in here if only in (None, source.name))
        return [self._shown(one) for source in sources for one in source.events(since) or ()]

    @on_its_host("reads", placeholder=Counter())
    def unfinished(self) -> Counter[Status]:
        """Count the runs that this home's engine has not finished."""
        return self.local.unfinished()

    def works_for(self, run_id: str, record_id: str) -> bool:
        return self.local.works_for(run_id, record_id)

    @on_its_host("reads", placeholder=None)
    def find_work(
        self, name: str
    ) -> RunRow | ReviewRow | BatchRow | RaceRow | TrialRow | WorkflowRow | None:
        """Return a run, review, batch or plan of ours."""
        row = self.local.find(name)
        return row and self._shown(row)

    def named(self, name: str, owner: str | None = None) -> list[Row]:
        """Return every row of this machine with this id."""
        return [*map(self._shown, self.local.named(name, owner)), *self.find_external(name, owner)]

    def find_local(self, name: str) -> Row | None:
        """Return any row of ours, routes and requests included."""
        return next(map(self._shown, self.local.named(name)), None)

    def find_external(self, name: str, owner: str | None = None) -> list[Row]:
        sources = self.external.values()
        return [self._shown(row) for source in sources for row in source.named(name, owner)]

    def full_id(self, name: str, owner: str | None = None, *, or_route: bool = True) -> str:
        """Return the id of this machine that starts with `name`. A whole id or route wins."""
        if any(or_route or not isinstance(row, RouteRow) for row in self.named(name, owner)):
            return name
        snapshots = [source.snapshot for source in self.external.values()]
        rows = (row for one in snapshots for row in (*one.runs, *one.reviews, *one.workflows))
        others = {row.id for row in rows if row.id.startswith(name)}
        if owner is None:
            return full_id(self.local.journal, name, others=others)
        return only_match(name, (one for one in others if self.find_external(one, owner)))

    @on_its_host("reads")
    def find(self, name: str, owner: str | None = None) -> Row:
        """Return the one row with this id. Ours come first; external ids need not be unique."""
        if owner is None and (row := self.find_local(name)):
            return row
        found = self.find_external(name, owner)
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
        return self._shown(self._source_of(row).detail(row, brief=brief))

    @on_its_host("reads", placeholder=None)
    def current_step(self, review: ReviewRow) -> RunRow | None:
        """Return the run that an unfinished review waits for."""
        if review.status not in ACTIVE or not review.cycles:
            return None
        name = review.cycles[-1].revise or review.cycles[-1].review
        steps = self._source_of(review).named(name, review.owner)
        own = (step for step in steps if isinstance(step, RunRow) and step.owner == review.owner)
        return next(map(self._shown, own), None)

    @on_its_host("reads", placeholder=None)
    def latest_work(self, run_id: str | None) -> RunRow | None:
        """Return a run of ours, or the revision that took over its session and its changes."""
        run = self.local.journal.get(Run, run_id or "", skip=BULKY_FIELDS)
        row = run and self.local.find(self.local.journal.latest_of_thread(run))
        return self._shown(row) if isinstance(row, RunRow) else None

    @on_its_host("reads", placeholder=None)
    def changes_of(self, row: Row) -> RunRow | None:
        """Return the latest work behind a writer of ours, or behind a finished review of one."""
        name = row.subject if isinstance(row, ReviewRow) and row.status not in ACTIVE else None
        name = row.id if isinstance(row, RunRow) and row.permission != "readonly" else name
        if isinstance(row, WorkflowRow) and row.work:
            name = row.work.id
        work = self.latest_work(name) if name and row.source == "local" else None
        return work if work and work.permission != "readonly" else None

    def change(self, row: Row) -> "ChangeView | None":
        """Return the whole change that a run made, or that a review is about."""
        return None if self.metadata_only else self._source_of(row).change(row)

    def comparison(self, name: str, against: str, diff: str) -> "ChangeView | None":
        """Return an attempt's work with this diff from another attempt in place of its change."""
        from routedeck.core.journal.full_diffs import FullDiff

        change, other = self.change(self.find(name)), self.latest_work(against)
        label = f"{against} {other.route if other else ''}"
        return change and replace(change, diff=FullDiff(text=diff), review=None, against=label)

    @on_its_host("reads", placeholder=None)
    def review_of(self, row: Row) -> ReviewRow | None:
        """Return the review that a row is, or else the latest review of its work."""
        if isinstance(row, RunRow) and row.last_review and row.source == "local":
            row = self.find(row.last_review)
        return row if isinstance(row, ReviewRow) else None

    def whole(self, row: Row) -> dict[str, Any]:
        """Return the row and its detail as one object."""
        if isinstance(row, RaceRow):
            attempts = []
            for attempt in row.attempts:
                own = msgspec.structs.asdict(attempt) | {"run": attempt.run.id}
                attempts.append(self.whole(attempt.run) | own)
            return msgspec.structs.asdict(row) | {"attempts": attempts}
        detail = self.detail(row)
        versions = {"versions": detail.versions} if detail.versions else {}
        return {**msgspec.structs.asdict(row), **detail.facts, **detail.texts, **versions}

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript | None:
        if self.hides_text(row):
            return None
        return self._source_of(row).transcript(row, tail=tail, from_turn=from_turn)

    def _shown(self, value: _Shown) -> _Shown:
        return without_text(value) if self.metadata_only else value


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
