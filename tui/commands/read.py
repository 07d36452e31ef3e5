"""Commands that only read. They need no engine, and a monitor key may run them."""

import select
import sys
import threading
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, cast

import msgspec
from typer import Context, Option

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.query import EVERYTHING, Query
from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.tui.commands.support.command import Commands, monitor
from routedeck.tui.commands.support.completion import WORK
from routedeck.tui.commands.support.filter_options import FilterOptions
from routedeck.tui.commands.support.lookup import find, with_harness
from routedeck.tui.commands.support.options import Json, Owner, id_argument, utf8
from routedeck.tui.services.context import ReadOnlyContext
from routedeck.tui.terminal import output, progress
from routedeck.tui.terminal.masking import warn_of_masked_answer

if TYPE_CHECKING:
    from routedeck.tui.terminal.transcript import TranscriptPrinter

commands = Commands("The record")
_LATEST = 30
_WINDOW = 2000
_FOLLOW_SECONDS = 0.5
_KINDS: dict[type, Kind] = {
    RouteRow: "routes",
    RunRow: "runs",
    ReviewRow: "reviews",
    WorkflowRow: "workflows",
}
_NOTHING: dict[Kind, str] = {
    "routes": "No routes. `routedeck doctor` says how to get one.",
    "runs": 'No runs. `routedeck delegate "…"` starts one.',
    "reviews": "No reviews. `routedeck review RUN` starts one.",
    "workflows": "No workflows. `routedeck plan create FILE` records one.",
}

All = Annotated[bool, Option("--all", help=f"List everything, not only the first {_LATEST}.")]
Filter = Annotated[
    str,
    Option(
        "--filter",
        metavar="WORDS",
        parser=utf8,
        help="Words, or terms: state:failed, source:harness, role:deep, project:shop, said:TEXT.",
    ),
]


@commands.add("routedeck routes", "routedeck routes --filter anthropic --json", heading="Routes")
def routes(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List the routes to models, and which have passed a probe."""
    monitor(ctx).load_routes()
    if not as_json:
        return _list(monitor(ctx), "routes", Query.of(words), everything=True, as_json=False)
    views = with_harness(monitor(ctx), tokens=False)
    listing = views.listing("routes", words)
    rows = listing.rows(0, len(listing))
    return _print_array([[views.whole(row) if row.source == "local" else row for row in rows]])


@commands.add(
    "routedeck runs",
    "routedeck runs --filter failed --since 2h",
    "routedeck runs --file src/billing.py --all --json",
)
def runs(
    ctx: Context,
    filters: FilterOptions,
    everything: All = False,
    words: Filter = "",
    as_json: Json = False,
) -> None:
    """List runs, unfinished ones first."""
    _list(monitor(ctx), "runs", filters.query(words), everything=everything, as_json=as_json)
    if filters.data_class and monitor(ctx).views.external["harness"].found:
        output.remark("The harness records no data class, so its runs are left out.")


@commands.add("routedeck reviews", "routedeck reviews --filter rounding")
def reviews(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List reviews."""
    _list(monitor(ctx), "reviews", Query.of(words), everything=True, as_json=as_json)


@commands.add("routedeck batches")
def batches(ctx: Context, as_json: Json = False) -> None:
    """List batches, newest first."""
    rows = with_harness(monitor(ctx), tokens=False).batches()
    if as_json:
        return output.print_json(rows)
    if not rows:
        return output.remark("No batches. `routedeck batch FILE` starts one.")
    from routedeck.tui.terminal.rows import print_batches

    return print_batches(rows)


@commands.add("routedeck workflows")
def workflows(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List versioned plans."""
    _list(monitor(ctx), "workflows", Query.of(words), everything=True, as_json=as_json)


@commands.add("routedeck requests", heading="What waits for you")
def requests(ctx: Context, as_json: Json = False) -> None:
    """List what waits for your answer."""
    views = monitor(ctx).views
    if as_json:
        return output.print_json(views.requests())
    from routedeck.tui.terminal.rows import print_row

    for row in views.requests():
        print_row(views, row)
    return output.remark("" if views.requests() else "Nothing waits for you.")


@commands.add("routedeck show rounding", "routedeck show rounding --json")
def show(
    ctx: Context,
    name: Annotated[
        str, id_argument("ID", "The id of what to show.", *WORK, "route", harness=True)
    ],
    owner: Owner = None,
    as_json: Json = False,
) -> None:
    """Show one run, review, batch, plan or route in full."""
    context = monitor(ctx)
    row = _find(context, name, owner, as_json=as_json)
    warn_of_masked_answer(context.views, row, as_json=as_json)
    if as_json:
        return output.print_json(context.views.whole(row))
    from routedeck.tui.terminal.rows import print_row

    print_row(context.views, row)
    for review in context.views.find_external(name, row.owner):
        if isinstance(row, RunRow) and isinstance(review, ReviewRow):
            print()
            print_row(context.views, review)
    return None


@commands.add("routedeck logs rounding", "routedeck logs rounding --follow --json")
def logs(
    ctx: Context,
    name: Annotated[str, id_argument("RUN", "The run.", "run", harness=True)],
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing until the run ends.")
    ] = False,
    owner: Owner = None,
    as_json: Json = False,
) -> None:
    """Print a run's transcript.

    With --json and --follow, each line is one entry.
    """
    from routedeck.tui.terminal.transcript import TranscriptPrinter

    views, row = monitor(ctx).views, _find(monitor(ctx), name, owner, as_json=as_json)
    if not isinstance(row, RunRow):
        raise BadInput("NOT_A_RUN", f'"{name}" is not a run.', Fix("show", name))
    if not (transcript := views.transcript(row, tail=False)):
        raise Refusal("METADATA_ONLY", "This monitor does not show transcripts.")
    output.remark("Its text was forgotten." if row.forgotten else None)
    output.remark(row.known_by if row.state == "PLANNED" else None)
    if as_json and not follow:
        return _print_array(iter(lambda: transcript.read() or None, None))
    printer = TranscriptPrinter(transcript, as_json=as_json)
    if follow:
        _follow(monitor(ctx), row, printer)
    return printer.finish()


def _print_array(batches: Iterable[Sequence[object]]) -> None:
    """Prints one JSON array, with only one batch in memory at a time."""
    output.write_json(b"[")
    for number, batch in enumerate(batches):
        output.write_json((b"," if number else b"") + msgspec.json.encode(batch)[1:-1])
    output.write_json(b"]\n")


def _find(context: ReadOnlyContext, name: str, owner: str | None, *, as_json: bool) -> Row:
    try:
        return find(context, name, owner)
    except BadInput as problem:
        if not as_json:
            _print_choices(cast(list[Row], problem.details.get("matches", [])))
        raise


def _print_choices(rows: list[Row]) -> None:
    from routedeck.tui.terminal.rows import print_table

    for kind, alike in groupby(rows, type):
        print_table(_KINDS[kind], list(alike), with_keys=True)


def _follow(context: ReadOnlyContext, run: RunRow, printer: "TranscriptPrinter") -> None:
    from routedeck.core.views.watcher import SourceWatcher

    changed = threading.Event()
    changes = SourceWatcher(context.home.marker, context.views.external.values(), changed.set)
    # Poll for a closed pipe, since a quiet run causes no write that could fail.
    reader = select.poll()
    reader.register(sys.stdout, 0)
    changes.start()
    try:
        while run.status in ACTIVE and (run.source, run.state) != ("local", "PLANNED"):
            printer.catch_up()
            changed.wait(_FOLLOW_SECONDS)
            changed.clear()
            if any(events & (select.POLLERR | select.POLLHUP) for _, events in reader.poll(0)):
                sys.exit(1)
            run = cast(RunRow, context.views.find(run.id if run.source == "local" else run.key))
    finally:
        changes.stop()


def _list(
    context: ReadOnlyContext,
    kind: Kind,
    query: Query,
    *,
    everything: bool,
    as_json: bool,
) -> None:
    views = with_harness(context, tokens=query.narrows or (everything and kind == "runs"))
    if kind == "runs" and not query.narrows:
        harness = views.external["harness"]
        harness.read_tokens(harness.snapshot.runs[:_LATEST])
    # Read in one transaction, or rows could move between windows.
    with views.consistent():
        with progress.showing(lambda: f"Searching the {kind}"):
            total = len(listing := views.listing(kind, query))
        shown = total if everything else min(total, _LATEST)
        windows = (listing.rows(at, min(at + _WINDOW, shown)) for at in range(0, shown, _WINDOW))
        if as_json:
            _print_array(windows)
        elif total:
            from routedeck.tui.terminal.rows import print_table

            with progress.showing(lambda: f"Reading {shown:,} {kind}"):
                print_table(kind, [row for rows in windows for row in rows])
        else:
            output.remark("Nothing matches." if query != EVERYTHING else _NOTHING[kind])
    if shown < total:
        output.remark(f"The first {shown} of {total:,}. --all lists the rest.")
