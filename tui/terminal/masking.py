"""Warns on standard error when output that a program may read has a masked secret."""

import sys

from routedeck.core.model.records.runs import Run
from routedeck.core.text.masks import has_mask
from routedeck.core.views.masking import result_is_masked
from routedeck.core.views.rows import Row
from routedeck.core.views.views import Views
from routedeck.tui.terminal import output


def warn_of_masked_answer(views: Views, row: Row, *, as_json: bool) -> None:
    if (as_json or not sys.stdout.isatty()) and result_is_masked(views, row):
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
