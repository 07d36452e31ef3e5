"""Keeps line comments until they are sent, beside the run's changes, which `forget` deletes."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from routedeck.core.base.files import replace_file
from routedeck.core.rules.line_comments import LineComment
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext


def _file(context: OperatorContext, thread: str) -> Path:
    return context.home.changes_folder(thread) / "comments.json"


@on_its_host("previews", placeholder=[])
def saved_comments(context: OperatorContext, thread: str) -> list[LineComment]:
    try:
        return msgspec.json.decode(_file(context, thread).read_bytes(), type=list[LineComment])
    except (OSError, msgspec.DecodeError):
        return []


@on_its_host("acts")
def change_comments(
    context: OperatorContext, thread: str, drop: Sequence[LineComment], add: Sequence[LineComment]
) -> None:
    """Reads them anew first, since another console may have added some."""
    file, kept = _file(context, thread), saved_comments(context, thread)
    comments = [*(comment for comment in kept if comment not in drop), *add]
    try:
        if comments:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            replace_file(file, msgspec.json.encode(comments))
        else:
            file.unlink(missing_ok=True)
    except OSError as error:
        raise context.home.unwritable(error) from None
