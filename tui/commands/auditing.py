"""Commands that check the record or copy from it. They need no engine, as those of `reading`."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from typer import Context, Option

from routedeck.core.problems import BadInput, Refusal
from routedeck.tui.commands import output, progress
from routedeck.tui.commands.declaring import Commands, monitor
from routedeck.tui.commands.finding import find
from routedeck.tui.commands.options import Json, Owner, named
from routedeck.tui.seats import Monitor, Operator, absolute

commands = Commands("The record")


@commands.add("routedeck verify", "routedeck verify --head d775551c4bac303d")
def verify(
    ctx: Context,
    head: Annotated[
        str | None, Option(metavar="HASH", help="A head noted earlier, which must still be there.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that nothing in the journal was altered.

    It prints the chain's head. Keep that elsewhere, and give it as --head the next time.
    """
    from routedeck.core.journal import verifying
    from routedeck.tui.display.figures import plural

    if head is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", head):
        raise BadInput("INVALID_INPUT", "A head is 64 hex digits; the first 16 will do.")
    journal = monitor(ctx).views.local.journal
    checked = {"events": 0, "records": 0}
    # Rows are numbered as they come, so the last number is their count, at no cost.
    due = {table: journal.value(f"SELECT max(rowid) FROM {table}") or 0 for table in checked}

    def count(table: str) -> None:
        checked[table] += 1

    def so_far() -> str:
        table = "records" if checked["records"] else "events"
        return f"Checked {checked[table]:,} of {due[table]:,} {table}"

    with progress.showing(so_far):
        found = verifying.verify(journal, head and head.lower(), count)
    if as_json:
        return output.print_json(found)
    if found.head is None:
        return print("The journal is empty.")
    counts = f"{plural(found.events, 'event')} and {plural(found.records, 'record')}"
    print(f"Verified {counts}{', and the noted head' * bool(head)}.\nhead {found.head}", flush=True)
    if found.unsealed:
        output.remark(f"A turn is not sealed until it ends: {', '.join(found.unsealed)}.")
    return None


@commands.add(
    "routedeck export rounding --output rounding.md", "routedeck export rev-3f2a91 --format json"
)
def export(
    ctx: Context,
    name: Annotated[str, named("ID", "A run or a review, of either source.", "run", "review")],
    form: Annotated[
        Literal["markdown", "json"] | None,
        Option("--format", help="If not given, Markdown, unless the file ends in .json."),
    ] = None,
    file: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Write it here, not to standard output."),
    ] = None,
    owner: Owner = None,
    as_json: Json = False,
) -> None:
    """Write out a run or a review, with facts and transcripts."""
    from routedeck.core.views.exporting import export_of
    from routedeck.tui.display.markdown import markdown

    seat = monitor(ctx)
    if as_json and form == "markdown":
        raise BadInput("INVALID_INPUT", "Give --json or --format markdown, not both.")
    target = _target(seat, file) if file is not None else None
    row = find(seat, name, owner)
    with progress.showing(lambda: f"Exporting {name}"):
        encoded = msgspec.json.encode(export_of(seat.views, row))
        if as_json or form == "json" or (form is None and target and target.suffix == ".json"):
            document = msgspec.json.format(encoded) + b"\n"
        else:
            lines = markdown(msgspec.json.decode(encoded))
            document = "".join(f"{line}\n" for line in lines).encode()
    if target is None:
        return output.write_json(document)
    try:
        # It holds what the journal does, so it starts out as private.
        with open(target, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(document)
    except OSError as error:
        raise BadInput("INVALID_OUTPUT", f"Cannot write {target}: {error.strerror}.") from None
    return output.remark(f"Wrote {target}.")


@commands.add("routedeck attestations", heading="Routes")
def attestations(ctx: Context, as_json: Json = False) -> None:
    """List attestations, newest first, revoked ones included."""
    from routedeck.tui.display.facts import field, listed
    from routedeck.tui.display.figures import timestamp
    from routedeck.tui.display.text import Paragraph, joined, span

    monitor(ctx).load_routes()
    rows = monitor(ctx).views.attestations()
    if as_json:
        return output.print_json(rows)
    for row in rows:
        state = span(row.state, "ok" if row.applies_to else "dim")
        fit_for = ", ".join([*row.data_classes, *["specialist work"] * row.domain])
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


def _target(seat: Monitor, file: str) -> Path:
    if not isinstance(seat, Operator):
        hint = "Redirect the output on your own side."
        raise Refusal("MONITOR_ONLY", "This key cannot write a file.", hint)
    target = Path(absolute(file))
    if target.resolve().is_relative_to(seat.home.folder):
        raise BadInput("INVALID_OUTPUT", f"{target} is in routedeck's home.", "Write it elsewhere.")
    return target
