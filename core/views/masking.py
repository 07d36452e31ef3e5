"""Tells whether a result that a program may read differs from the original."""

from routedeck.core.model.records.runs import Run
from routedeck.core.text.masks import has_mask
from routedeck.core.views.rows import Row, RunRow
from routedeck.core.views.views import Views


def result_is_masked(views: Views, row: Row) -> bool:
    """Whether a run's answer, or any text of another row, has a masked secret."""
    if isinstance(row, RunRow) and row.source == "local":
        run = views.local.journal.get(Run, row.id, skip=("prompt", "pending", "diff"))
        return bool(run and run.is_masked("output")) and not views.metadata_only
    return has_mask(views.whole(row))
