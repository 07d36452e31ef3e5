"""Shell completion of ids. They are read from files, with no engine."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Literal

from typer import Context

from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import journal_errors
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial
from routedeck.core.views.lookups import latest_with_prefix
from routedeck.core.views.rows import Row, WorkflowRow
from routedeck.tui.services.context import OperatorContext

Named = Literal[
    "run",
    "review",
    "batch",
    "race",
    "trial",
    "plan",
    "unfinished",
    "stage",
    "request",
    "attestation",
    "route",
    "backend",
    "role",
]
WORK: tuple[Named, ...] = ("run", "review", "batch", "race", "trial", "plan")
_Offer = tuple[str, str | None]
_RECORDS: dict[str, type[Run | Review | Batch | Race | Trial | Workflow]] = {
    "run": Run,
    "review": Review,
    "batch": Batch,
    "race": Race,
    "trial": Trial,
    "plan": Workflow,
}
_LATEST = 50
_MAX_NOTE = 60
# Models write some of this text, and the script for zsh evaluates what it is given.
_SPECIAL = re.compile(r"[^\w.,@+/-]+")


def completing_ids(
    *kinds: Named, harness: bool = False
) -> Callable[[Context, str], list[tuple[str, str]]]:
    def complete(ctx: Context, incomplete: str) -> list[tuple[str, str]]:
        offers: list[_Offer] = []
        # A message would land in the middle of the line that is being typed.
        with suppress(Problem, OSError), ExitStack() as stack:
            context = OperatorContext(os.environ)
            stack.enter_context(journal_errors(context.home.journal))
            for kind in kinds:
                offers += _offers(context, kind, incomplete, ctx)
            if harness:
                ours = dict(offers)
                offers += (
                    offer
                    for offer in _harness_offers(context, kinds, incomplete)
                    if offer[0] not in ours
                )
        return [
            (name, _SPECIAL.sub(" ", note or "")[:_MAX_NOTE].strip())
            for name, note in offers
            if not _SPECIAL.search(name)
        ]

    return complete


def completing_words(*words: str) -> Callable[[], tuple[str, ...]]:
    return lambda: words


def _offers(context: OperatorContext, kind: Named, start: str, ctx: Context) -> Iterable[_Offer]:
    match kind:
        case "route":
            return ((route.id, route.provider) for route in context.catalog().routes.values())
        case "backend":
            return dict.fromkeys(
                (route.backend, None) for route in context.catalog().routes.values()
            )
        case "role":
            from routedeck.core.roles.library import RoleLibrary

            return (
                (role["id"], role.get("description"))
                for role in RoleLibrary(context.home).listing()
            )
        case "request":
            return ((row.id, row.detail or row.kind) for row in context.views.requests())
        case "attestation":
            attested = (row for row in context.views.attestations() if row.state == "attested")
            return ((row.id, row.route) for row in attested)
        case "stage":
            plan = context.views.find_work(ctx.params.get("name") or "")
            stages = plan.progress if isinstance(plan, WorkflowRow) else ()
            return ((stage.name, stage.state) for stage in stages)
        case "unfinished":
            return (
                offer for work in WORK for offer in _latest(context, work, start, unfinished=True)
            )
    return _latest(context, kind, start)


def _latest(
    context: OperatorContext, kind: Named, start: str, *, unfinished: bool = False
) -> Iterable[_Offer]:
    found = latest_with_prefix(
        context.journal, _RECORDS[kind], start, _LATEST, unfinished=unfinished
    )
    return ((record.id, _note(record, kind)) for record in found)


def _harness_offers(
    context: OperatorContext, kinds: Iterable[Named], start: str
) -> Iterable[_Offer]:
    harness = context.harness(context.harness_places())
    # One refresh finds every id, without reading long logs to their end.
    harness.refresh()
    found = harness.snapshot
    listed: dict[Named, Sequence[Row]] = {
        "run": found.runs,
        "review": found.reviews,
        "plan": found.workflows,
        "route": found.routes,
    }
    offers: dict[str, str] = {}
    for kind in kinds:
        matching = (row for row in listed.get(kind, ()) if row.id.startswith(start))
        for row in islice(matching, _LATEST):
            offers.setdefault(row.id, f"harness {_note(row, kind)}")
    return offers.items()


def _note(work: object, kind: Named) -> str:
    notes = (getattr(work, field, None) for field in ("intent", "excerpt", "subject"))
    return next(filter(None, notes), kind)
