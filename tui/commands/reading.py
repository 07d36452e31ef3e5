"""Commands that only read. They need no engine, and a monitor key may run them."""

import select
import sys
import threading
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, cast

import msgspec
from typer import Context, Option, Typer

from routedeck.core.clock import now
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.views.rows import (
    ACTIVE,
    BatchRow,
    RequestRow,
    ReviewRow,
    RouteRow,
    Row,
    RunRow,
    WorkflowRow,
)
from routedeck.core.views.views import Kind, Views
from routedeck.tui.commands import output
from routedeck.tui.commands.finding import find, with_harness
from routedeck.tui.commands.options import Id, Json, grouped, monitor, utf8
from routedeck.tui.commands.output import reporting
from routedeck.tui.commands.sifting import Sifting
from routedeck.tui.seats import Monitor

if TYPE_CHECKING:
    from routedeck.core.views.sieve import Sieve
    from routedeck.tui.commands.streaming import TranscriptPrinter
    from routedeck.tui.display.columns import Column

commands = Typer()
_PANEL = "The record"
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
    "routes": "No routes. `routedeck init` writes a config to fill in.",
    "runs": 'No runs. `routedeck delegate "…"` starts one.',
    "reviews": "No reviews. `routedeck review RUN` starts one.",
    "workflows": "No workflows. `routedeck plan create FILE` records one.",
}

All = Annotated[bool, Option("--all", help=f"Everything, not only the latest {_LATEST}.")]
Filter = Annotated[
    str, Option("--filter", metavar="WORDS", parser=utf8, help="Only rows with all these words.")
]
Owner = Annotated[
    str | None, Option(metavar="SESSION", parser=utf8, help="The harness session that owns it.")
]


@commands.command(rich_help_panel="Routes")
@reporting
def routes(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List the routes and their evidence."""
    monitor(ctx).load_routes()
    if not as_json:
        return _list(monitor(ctx), "routes", words, everything=True, as_json=False)
    views = with_harness(monitor(ctx))
    listing = views.listing("routes", words)
    rows = listing.rows(0, len(listing))
    return _print_array([[views.whole(row) if row.source == "local" else row for row in rows]])


@commands.command(rich_help_panel=_PANEL)
@reporting
@grouped
def runs(
    ctx: Context,
    sifting: Sifting,
    everything: All = False,
    words: Filter = "",
    as_json: Json = False,
) -> None:
    """List runs, unfinished ones first."""
    sieve = sifting.sieve()
    _list(monitor(ctx), "runs", words, everything=everything, as_json=as_json, sieve=sieve)
    if sifting.data_class and (harness := monitor(ctx).views.foreign) and harness.found:
        output.remark("The harness records no data class, so its runs are left out.")


@commands.command(rich_help_panel=_PANEL)
@reporting
def reviews(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List reviews."""
    _list(monitor(ctx), "reviews", words, everything=True, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def batches(ctx: Context, as_json: Json = False) -> None:
    """List batches, newest first."""
    rows = monitor(ctx).views.batches()
    if as_json:
        return output.print_json(rows)
    for row in rows:
        done = sum(item.state == "COMPLETED" for item in row.tasks)
        forgotten = "  forgotten" * row.forgotten
        print(f"{row.id}  {row.status}  {done} of {len(row.tasks)} complete{forgotten}")
    return output.remark("" if rows else "No batches. `routedeck batch FILE` starts one.")


@commands.command(rich_help_panel=_PANEL)
@reporting
def workflows(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List versioned plans."""
    _list(monitor(ctx), "workflows", words, everything=True, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def requests(ctx: Context, as_json: Json = False) -> None:
    """List what waits for your answer."""
    views = monitor(ctx).views
    if as_json:
        return output.print_json(views.requests())
    for row in views.requests():
        print_row(views, row)
    return output.remark("" if views.requests() else "Nothing waits for you.")


@commands.command(rich_help_panel=_PANEL)
@reporting
def show(ctx: Context, name: Id, owner: Owner = None, as_json: Json = False) -> None:
    """Show one run, review, workflow or route in full."""
    seat = monitor(ctx)
    row = _find(seat, name, owner, as_json=as_json)
    if as_json:
        return output.print_json(seat.views.whole(row))
    print_row(seat.views, row)
    for review in seat.views.find_foreign(name, row.owner):
        if isinstance(row, RunRow) and isinstance(review, ReviewRow):
            print()
            print_row(seat.views, review)
    return None


@commands.command(rich_help_panel=_PANEL)
@reporting
def logs(
    ctx: Context,
    name: Id,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the run ends.")] = False,
    owner: Owner = None,
    as_json: Json = False,
) -> None:
    """Print a run's transcript. With --json and -f, one entry a line."""
    from routedeck.tui.commands.streaming import TranscriptPrinter

    views, row = monitor(ctx).views, _find(monitor(ctx), name, owner, as_json=as_json)
    if not isinstance(row, RunRow):
        raise BadInput("NOT_A_RUN", f'"{name}" is not a run.', f"routedeck show {name}")
    if not (transcript := views.transcript(row, tail=False)):
        raise Refusal("METADATA_ONLY", "This monitor does not show transcripts.")
    output.remark("Its text was forgotten." * row.forgotten)
    if as_json and not follow:
        return _print_array(iter(lambda: transcript.read() or None, None))
    printer = TranscriptPrinter(transcript, sys.stdout, as_json=as_json)
    if follow:
        _follow(monitor(ctx), row, printer)
    return printer.finish()


def print_row(views: Views, row: Row) -> None:
    from routedeck.tui.display import details
    from routedeck.tui.display.batches import batch_lines
    from routedeck.tui.display.proposals import diff_lines, heading, how_to_answer, proposal
    from routedeck.tui.display.text import GAP, Paragraph, Span, paragraphs

    if isinstance(row, BatchRow):
        return output.print_paragraphs(batch_lines(row))
    if isinstance(row, RequestRow) and row.kind != "attestation":
        asked = [Paragraph(heading(row), [Span("! ", "warn")]), *proposal(row)]
        return output.print_paragraphs([*asked, *details.next_step(how_to_answer(row))])
    detail = views.detail(row)
    lines = [Paragraph(details.title(row)), *details.describe(row, detail, now())]
    if isinstance(row, RunRow):
        for name in ("prompt", "output"):
            if text := detail.texts.get(name):
                lines += [GAP, Paragraph([Span(name, "accent")]), *paragraphs(str(text))]
        if diff := detail.texts.get("diff"):
            lines += [GAP, Paragraph([Span("diff", "accent")]), *diff_lines(diff)]
        lines += details.outcome(row, detail)
    return output.print_paragraphs(lines)


def print_table(kind: Kind, rows: list[Row], *, before: Sequence["Column"] = ()) -> None:
    from routedeck.tui.display.columns import lay_out
    from routedeck.tui.display.tables import COLUMNS, ID_COLUMN

    first, *rest = COLUMNS[kind]
    columns = [first, ID_COLUMN, *rest] if kind in ("runs", "reviews") else [first, *rest]
    headings = {column.heading for column in before}
    columns = [*before, *(column for column in columns if column.heading not in headings)]
    natural = lay_out(columns, rows, now(), None, headings=True)
    width = output.width(sys.stdout)
    too_wide = width and sum(len(part.text) for part in natural[0]) > width
    output.print_lines(lay_out(columns, rows, now(), width, headings=True) if too_wide else natural)
    if any(getattr(row, "stand_in", False) for row in rows):
        output.remark("Scripted stand-in agents are among these.")


def _print_array(batches: Iterable[Sequence[object]]) -> None:
    """One JSON array, of which only a batch is ever in memory."""
    output.write_json(b"[")
    for number, batch in enumerate(batches):
        output.write_json(b"," * bool(number) + msgspec.json.encode(batch)[1:-1])
    output.write_json(b"]\n")


def _find(seat: Monitor, name: str, owner: str | None, *, as_json: bool) -> Row:
    try:
        return find(seat, name, owner)
    except BadInput as problem:
        if not as_json:
            _print_choices(cast(list[Row], problem.details.get("matches", [])))
        raise


def _print_choices(rows: list[Row]) -> None:
    from routedeck.tui.display.columns import Column
    from routedeck.tui.display.text import span

    key = Column("KEY", lambda row, _: [span(row.key, "accent")])
    owner = Column("OWNER", lambda row, _: [span(row.owner)], least=17)
    for kind, alike in groupby(rows, type):
        print_table(_KINDS[kind], list(alike), before=[key, owner])


def _follow(seat: Monitor, run: RunRow, printer: "TranscriptPrinter") -> None:
    from routedeck.core.views.changes import Changes

    changed = threading.Event()
    changes = Changes(seat.home.marker, seat.views.foreign, changed.set)
    # A quiet run gives nothing to write, so no failed write would tell that the reader has gone.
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
            run = cast(RunRow, seat.views.find(run.id if run.source == "local" else run.key))
    finally:
        changes.stop()


def _list(
    seat: Monitor,
    kind: Kind,
    words: str,
    *,
    everything: bool,
    as_json: bool,
    sieve: "Sieve | None" = None,
) -> None:
    views = with_harness(seat)
    # One state of the journal throughout, or rows would move between windows.
    with views.local.journal.consistent():
        listing = views.listing(kind, words, sieve)
        total = len(listing)
        shown = total if everything else min(total, _LATEST)
        windows = (listing.rows(at, min(at + _WINDOW, shown)) for at in range(0, shown, _WINDOW))
        if as_json:
            _print_array(windows)
        elif total:
            print_table(kind, [row for rows in windows for row in rows])
        else:
            output.remark("Nothing matches." if words or sieve else _NOTHING[kind])
    if shown < total:
        output.remark(f"The first {shown} of {total:,}. --all lists the rest.")
