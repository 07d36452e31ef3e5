"""Writes out a run or a review, for `export` and the console."""

import os
from pathlib import Path
from typing import Literal

import msgspec

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.views.export import export_of
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.rows import Row
from routedeck.core.views.sarif import sarif_of
from routedeck.core.views.views import Views
from routedeck.tui.display.export_markdown import markdown
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext, absolute

Format = Literal["markdown", "json", "sarif"]


def format_of(file: Path | None) -> Format:
    """The format that a file's name asks for."""
    name = file.name if file else ""
    if name.endswith((".sarif", ".sarif.json")):
        return "sarif"
    return "json" if name.endswith(".json") else "markdown"


def document_of(views: Views, row: Row, form: Format) -> bytes:
    if form == "sarif" and views.metadata_only:
        raise Refusal("MONITOR_ONLY", "This key cannot read findings.")
    encoded = msgspec.json.encode(sarif_of(row) if form == "sarif" else export_of(views, row))
    if form != "markdown":
        return msgspec.json.format(encoded) + b"\n"
    return "".join(f"{line}\n" for line in markdown(msgspec.json.decode(encoded))).encode()


@on_its_host("reads")
def document_text(context: ReadOnlyContext, row: Row, form: Format) -> str:
    return document_of(context.views, row, form).decode()


def export_target(context: ReadOnlyContext, file: str, base: Path = Path()) -> Path:
    if not isinstance(context, OperatorContext):
        hint = "Redirect the output on your own side."
        raise Refusal("MONITOR_ONLY", "This key cannot write a file.", hint)
    target = Path(absolute(file, base))
    if Path(os.path.realpath(target)).is_relative_to(context.home.folder):
        raise BadInput("INVALID_OUTPUT", f"{target} is in routedeck's home.", "Write it elsewhere.")
    return target


def write_export(target: Path, document: bytes, *, replace: bool = True) -> None:
    try:
        # It holds the journal's text, so only the user may read it.
        mode = "wb" if replace else "xb"
        with open(target, mode, opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(document)
    except OSError as error:
        raise BadInput("INVALID_OUTPUT", f"Cannot write {target}: {error.strerror}.") from None
