"""Commands that only read. They need no engine, and a monitor key may run them."""

import sys
import time
from typing import Annotated

import msgspec
from typer import Context, Option, Typer

from routedeck.core.clock import now
from routedeck.core.config.tables import HarnessPlaces
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.views.rows import ACTIVE, Row, RunRow
from routedeck.core.views.views import Kind, Views
from routedeck.tui.commands import output
from routedeck.tui.commands.options import Id, Json, monitor
from routedeck.tui.commands.output import reporting
from routedeck.tui.seats import Monitor

commands = Typer()
_PANEL = "The record"
_LATEST = 30
_WINDOW = 2000
_FOLLOW_SECONDS = 0.1
_NOTHING: dict[Kind, str] = {
    "routes": "No routes. `routedeck init` writes a config to fill in.",
    "runs": 'No runs. `routedeck delegate "…"` starts one.',
    "reviews": "No reviews. `routedeck review RUN` starts one.",
    "workflows": "No workflows.",
}

All = Annotated[bool, Option("--all", help=f"Everything, not only the latest {_LATEST}.")]
Filter = Annotated[str, Option("--filter", metavar="WORDS", help="Only rows with all these words.")]
Owner = Annotated[str | None, Option(help="The harness session that owns it.")]


@commands.command(rich_help_panel="Routes")
@reporting
def routes(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List the routes and their evidence."""
    monitor(ctx).load_routes()
    _list(monitor(ctx), "routes", words, everything=True, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def runs(ctx: Context, everything: All = False, words: Filter = "", as_json: Json = False) -> None:
    """List runs, unfinished ones first."""
    _list(monitor(ctx), "runs", words, everything=everything, as_json=as_json)


@commands.command(rich_help_panel=_PANEL)
@reporting
def reviews(ctx: Context, words: Filter = "", as_json: Json = False) -> None:
    """List reviews."""
    _list(monitor(ctx), "reviews", words, everything=True, as_json=as_json)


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
    row = _find(seat, name, owner)
    if as_json:
        output.print_json(seat.views.whole(row))
    else:
        print_row(seat.views, row)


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
    from routedeck.tui.commands.following import TranscriptPrinter

    views, row = monitor(ctx).views, _find(monitor(ctx), name, owner)
    if not isinstance(row, RunRow):
        raise BadInput("NOT_A_RUN", f'"{name}" is not a run.', f"routedeck show {name}")
    if not (transcript := views.transcript(row, tail=False)):
        raise Refusal("METADATA_ONLY", "This monitor does not show transcripts.")
    if as_json and not follow:
        return output.print_json([entry for batch in iter(transcript.read, []) for entry in batch])
    printer = TranscriptPrinter(transcript, sys.stdout, as_json=as_json)
    while follow and isinstance(row, RunRow) and row.status in ACTIVE and row.state != "PLANNED":
        printer.catch_up()
        time.sleep(_FOLLOW_SECONDS)
        if views.foreign:
            views.foreign.refresh()
        row = views.find(row.id if row.source == "local" else row.key)
    return printer.finish()


def print_row(views: Views, row: Row) -> None:
    from routedeck.tui.display import details
    from routedeck.tui.display.text import GAP, Paragraph, Span, paragraphs

    detail = views.detail(row)
    lines = [Paragraph(details.title(row)), *details.describe(row, detail, now())]
    if isinstance(row, RunRow):
        for name in ("prompt", "output"):
            if text := detail.texts.get(name):
                lines += [GAP, Paragraph([Span(name, "accent")]), *paragraphs(str(text))]
        lines += details.outcome(row, detail)
    output.print_paragraphs(lines)


def print_table(kind: Kind, rows: list[Row]) -> None:
    from routedeck.tui.display.columns import lay_out
    from routedeck.tui.display.tables import COLUMNS, ID_COLUMN

    first, *rest = COLUMNS[kind]
    columns = [first, ID_COLUMN, *rest] if kind in ("runs", "reviews") else [first, *rest]
    natural = lay_out(columns, rows, now(), None, headings=True)
    width = output.width(sys.stdout)
    too_wide = width and sum(len(part.text) for part in natural[0]) > width
    output.print_lines(lay_out(columns, rows, now(), width, headings=True) if too_wide else natural)
    if any(getattr(row, "stand_in", False) for row in rows):
        output.remark("Scripted stand-in agents are among these.")


def _with_harness(seat: Monitor) -> Views:
    try:
        places = seat.harness_places()
    except BadInput as problem:
        # The record stays readable while the config is being mended.
        output.print_problem(problem)
        places = HarnessPlaces()
    seat.views.foreign = harness = seat.harness(places)
    harness.refresh()
    while harness.pending:
        harness.refresh(())
    return seat.views


def _find(seat: Monitor, name: str, owner: str | None) -> Row:
    if owner is None and (row := seat.views.local.find(name)):
        return seat.views.find(row.id)
    seat.load_routes()
    return _with_harness(seat).find(name, owner)


def _list(seat: Monitor, kind: Kind, words: str, *, everything: bool, as_json: bool) -> None:
    views = _with_harness(seat)
    # One state of the journal throughout, or rows would move between windows.
    with views.local.journal.consistent():
        listing = views.listing(kind, words)
        total = len(listing)
        shown = total if everything else min(total, _LATEST)
        windows = (listing.rows(at, min(at + _WINDOW, shown)) for at in range(0, shown, _WINDOW))
        if as_json:
            output.write_json(b"[")
            for number, rows in enumerate(windows):
                output.write_json(b"," * bool(number) + msgspec.json.encode(rows)[1:-1])
            output.write_json(b"]\n")
        elif total:
            print_table(kind, [row for rows in windows for row in rows])
        else:
            output.remark("Nothing matches." if words else _NOTHING[kind])
    if shown < total:
        output.remark(f"The first {shown} of {total:,}. --all lists the rest.")
