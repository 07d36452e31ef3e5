"""Writes out a run or a review, for `export` and the console."""

import os
from pathlib import Path

import msgspec

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.views.export import export_of
from routedeck.core.views.rows import Row
from routedeck.core.views.views import Views
from routedeck.tui.display.export_markdown import markdown
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext, absolute


def document_of(views: Views, row: Row, *, as_json: bool) -> bytes:
    encoded = msgspec.json.encode(export_of(views, row))
    if as_json:
        return msgspec.json.format(encoded) + b"\n"
    return "".join(f"{line}\n" for line in markdown(msgspec.json.decode(encoded))).encode()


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
