"""Finds the runs that count together, and adds up their usage."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

from routedeck.core.model.records.runs import Run
from routedeck.core.model.usage import Usage


def with_descendants(ids: set[str], runs: Sequence[Run]) -> list[Run]:
    """Those of `runs` that have these ids, or that such a run started, at any depth."""
    while children := {run.id for run in runs if run.parent in ids} - ids:
        ids = ids | children
    return [run for run in runs if run.id in ids]


def total_usage(runs: Iterable[Run]) -> Usage | None:
    """The cost is unknown if a run answered without reporting any."""
    answered = (run for run in runs if run.usage or run.state == "COMPLETED")
    usages = [run.usage or Usage(complete=False) for run in answered]
    return reduce(add, usages) if usages else None
