"""Says on standard error when a result that a program may read is not the original."""

import sys

from routedeck.core.records import Run
from routedeck.core.text.masks import has_mask
from routedeck.core.views.rows import Row, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.commands.showing import output


def warn_of_masked_answer(views: Views, row: Row, *, as_json: bool) -> None:
    if sys.stdout.isatty() and not as_json:
        return
    if isinstance(row, RunRow) and row.source == "local":
        run = views.local.journal.get(Run, row.id, skip=("prompt", "pending", "diff"))
        masked = bool(run and run.is_masked("output")) and not views.metadata_only
    else:
        masked = has_mask(views.whole(row))
    if masked:
        _warn(f"the result of {row.id}")


def warn_of_masked_diff(run: Run, *, as_json: bool) -> None:
    if (as_json or not sys.stdout.isatty()) and run.is_masked("diff"):
        _warn("this diff")
        output.hint(None if run.kind == "changes" else f"routedeck diff {run.id} --patch is exact")


def warn_of_masks(result: object, what: str) -> None:
    if has_mask(result):
        _warn(what)


def _warn(what: str) -> None:
    output.remark(f"A secret was masked in {what}: look for [REDACTED:…].", "warn", "▲")
