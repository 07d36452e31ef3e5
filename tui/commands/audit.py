"""Commands that verify, export or total the record. They need no engine."""

import re
from typing import Annotated, Literal

from typer import Context, Option

from routedeck.core.base.errors import BadInput
from routedeck.core.base.times import parse_time
from routedeck.core.views.lookups import last_row_number
from routedeck.tui.commands.support.command import Commands, monitor
from routedeck.tui.commands.support.lookup import find
from routedeck.tui.commands.support.options import Json, Owner, id_argument, utf8
from routedeck.tui.terminal import output, progress
from routedeck.tui.terminal.masking import warn_of_masks

commands = Commands("The record")


@commands.add("routedeck verify", "routedeck verify --head d775551c4bac303d")
def verify(
    ctx: Context,
    head: Annotated[
        str | None,
        Option(
            metavar="HASH",
            help="A hash that `verify` printed earlier, which must still be in the journal.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that nothing in the journal was altered.

    It prints the head, a hash of the whole journal. Keep that elsewhere, and give it as --head
    the next time.
    """
    from routedeck.core.journal.verify import verify_journal
    from routedeck.tui.display.layout.formats import plural

    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise BadInput(
            "INVALID_INPUT", "A head is a hash of 64 hex digits. Give at least the first 16."
        )
    journal = monitor(ctx).journal
    checked = {"events": 0, "records": 0}
    total = {table: last_row_number(journal, table) for table in checked}

    def count(table: str) -> None:
        checked[table] += 1

    def so_far() -> str:
        table = "records" if checked["records"] else "events"
        return f"Checked {checked[table]:,} of {total[table]:,} {table}"

    with progress.showing(so_far):
        found = verify_journal(journal, head and head.lower(), count)
    if as_json:
        return output.print_json(found)
    if found.head is None:
        return print("The journal is empty.")
    counts = f"{plural(found.events, 'event')} and {plural(found.records, 'record')}"
    print(
        f"Verified {counts}{', and the noted head' if head else ''}.\nhead {found.head}", flush=True
    )
    if found.unsealed:
        output.remark(
            f"Still working, so the latest turn is not checked: {', '.join(found.unsealed)}."
        )
    return None


@commands.add(
    "routedeck export rounding --output rounding.md",
    "routedeck export rev-3f2a91 --format json",
    "routedeck export rev-3f2a91 --format sarif",
)
def export(
    ctx: Context,
    name: Annotated[
        str,
        id_argument("ID", "A run or a review.", "run", "review", harness=True),
    ],
    form: Annotated[
        Literal["markdown", "json", "sarif"] | None,
        Option("--format", help="If not given, Markdown, unless the file ends in .json or .sarif."),
    ] = None,
    file: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write it here, not to standard output."),
    ] = None,
    owner: Owner = None,
    as_json: Json = False,
) -> None:
    """Write out a run or a review, with facts and transcripts.

    As SARIF, it writes a review's findings.
    """
    from routedeck.tui.services.export import document_of, export_target, format_of, write_export

    context = monitor(ctx)
    if as_json and form == "markdown":
        raise BadInput("INVALID_INPUT", "Give --json or --format markdown, not both.")
    target = export_target(context, file) if file is not None else None
    row = find(context, name, owner)
    with progress.showing(lambda: f"Exporting {name}"):
        document = document_of(
            context.views, row, form or ("json" if as_json else format_of(target))
        )
    warn_of_masks(document.decode(), f"the export of {row.id}")
    if target is None:
        return output.write_json(document)
    write_export(target, document)
    return output.remark(f"Wrote {target}.")


@commands.add("routedeck usage --since 12h", "routedeck usage --since 7d --by day --json")
def usage(
    ctx: Context,
    since: Annotated[
        str | None,
        Option(metavar="TIME", parser=utf8, help="A date, an ISO 8601 time, or an age such as 2h."),
    ] = None,
    by: Annotated[Literal["route", "project", "day"], Option(help="What to group by.")] = "route",
    as_json: Json = False,
) -> int:
    """Add up the tokens and cost of runs and probes, here and on your hosts.

    Exits with 1 if a host could not be counted.
    """
    from routedeck.tui.display.usage import usage_table
    from routedeck.tui.services.totals import usage_everywhere

    with progress.showing(lambda: "Adding up"):
        report = usage_everywhere(
            monitor(ctx), by, parse_time(since), with_hosts=not output.known_as
        )
    if as_json:
        output.print_json(report.as_json())
    elif report.groups:
        output.print_lines(usage_table(report))
    else:
        output.remark(f"No usage is on record{' for that time' if since else ''}.")
    for host, why in () if as_json else report.not_counted.items():
        output.remark(f"{host} is not counted. {why}", "warn", "▲")
    return int(bool(report.not_counted))


@commands.add("routedeck attestations", heading="Routes")
def attestations(ctx: Context, as_json: Json = False) -> None:
    """List attestations, newest first, revoked ones included."""
    from routedeck.tui.display.layout.fields import field, listed
    from routedeck.tui.display.layout.formats import timestamp
    from routedeck.tui.display.layout.text import Paragraph, joined, span

    monitor(ctx).load_routes()
    rows = monitor(ctx).views.attestations()
    if as_json:
        return output.print_json(rows)
    for row in rows:
        state = span(row.state, "ok" if row.applies_to else "dim")
        fit_for = ", ".join(
            [*row.data_classes, "specialist work"] if row.domain else row.data_classes
        )
        applies = row.state == "attested" and (", ".join(row.applies_to) or "no configured route")
        output.print_paragraphs(
            [
                Paragraph(joined([span(row.id, "strong"), span(row.route), state])),
                *field("  fit for", fit_for),
                *field("  covers", applies),
                *field("  by", listed(row.by, timestamp(row.created_at))),
                *field("  basis", row.basis),
            ]
        )
    return output.remark("" if rows else "No attestations. `routedeck attest ROUTE` makes one.")
