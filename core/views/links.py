"""Where a row leads: a run to its evidence, its reviews and its plan's stage, and each back."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.model.records import Evidence, Run
from routedeck.core.model.sort_key import lineage
from routedeck.core.views.journal_source import JournalSource, json_field
from routedeck.core.views.route_rows import route_row
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.core.views.source import SourceSnapshot

_MAX_RUNS = 20


class Link(NamedTuple):
    relation: str
    row: Row
    stage: int | None = None
    """Of a plan: which of its stages, from 0."""


def our_links(local: JournalSource, row: Row) -> Iterator[Link]:
    named: list[tuple[str, str | None]] = []
    run = None
    match row:
        case RunRow():
            if run := local.journal.get(Run, row.id, skip=BULKY_FIELDS):
                yield from _evidence(local, run)
                named = _relatives(local, run)
        case ReviewRow():
            run = local.journal.get(Run, row.subject or "", skip=BULKY_FIELDS)
            named = _steps(row)
        case WorkflowRow():
            for number, stage in enumerate(row.progress, 1):
                named += [(f"stage {number}", name) for name in (stage.run, *stage.reviews[-1:])]
            named.append(("replaced by", row.superseded_by))
        case RouteRow():
            query = (
                "SELECT id FROM records WHERE kind = 'run' "
                f"AND {json_field('route.id')} = ? ORDER BY rowid DESC LIMIT {_MAX_RUNS}"
            )
            named += [("ran", name) for name in local.journal.column(query, [row.id])]
    found = [Link(relation, one) for relation, name in named if name and (one := local.find(name))]
    reviews = [link for link in found if link.relation == "review"]
    yield from reviews
    if run:
        yield from _stage(local, run)
    yield from (link for link in found if link.relation != "review")


def their_links(snapshot: SourceSnapshot, row: Row) -> Iterator[Link]:
    """The harness's ids mean something only beside their owner's."""
    session = row.owner or row.id
    runs = [run for run in snapshot.runs if session in (run.owner, run.id)]
    named: list[tuple[str, str | None]] = []
    if isinstance(row, RunRow):
        for route in snapshot.routes:
            if row.evidence_id and route.evidence_id == row.evidence_id:
                yield Link("evidence", route)
        for review in snapshot.reviews:
            if review.owner == session and row.id in review.steps:
                yield Link("review", review)
        yield from (Link("plan", plan) for plan in snapshot.workflows if plan.owner == session)
        above = lineage(row.place)[-2:-1]
        parents = (run for run in snapshot.runs if run.place in above and run.id != row.owner)
        yield from (Link("parent", run) for run in parents)
        children = [run for run in snapshot.runs if run.place.startswith(f"{row.place}\x01")]
        yield from (Link("child", run) for run in children[:_MAX_RUNS])
    elif isinstance(row, ReviewRow):
        named = _steps(row)
    elif isinstance(row, RouteRow):
        used = [run.id for run in runs if run.route == row.id]
        named = [("ran", name) for name in used[:_MAX_RUNS]]
    by_id = {run.id: run for run in runs}
    for relation, name in (*named, ("session", row.owner)):
        if name and name in by_id and by_id[name].key != row.key:
            yield Link(relation, by_id[name])


def _steps(review: ReviewRow) -> list[tuple[str, str | None]]:
    return [(f"cycle {cycle}" if cycle else "work", name) for name, cycle in review.steps.items()]


def _evidence(local: JournalSource, run: Run) -> Iterator[Link]:
    """What the run rested on, which may be older than what its route has now."""
    if evidence := local.journal.get(Evidence, run.evidence_id):
        row = route_row(run.route, local.journal, evidence)
        if evidence != local.journal.latest_evidence(run.route.fingerprint):
            row = replace(row, warnings=("The route has been probed again since.",))
        yield Link("evidence", replace(row, key=f"evidence/{evidence.id}"))


def _relatives(local: JournalSource, run: Run) -> list[tuple[str, str | None]]:
    subject = json_field("subject")
    query = f"SELECT id FROM records WHERE kind = 'review' AND {subject} = ? ORDER BY place"
    reviews = [run.review, *local.journal.column(query, [run.id])]
    children = [one.id for one in local.journal.family_of(run.id) if one.under == run.id]
    return [
        *(("review", name) for name in reviews),
        ("parent", run.under),
        ("forked from", run.forked_from),
        *(("child", name) for name in children[:_MAX_RUNS]),
    ]


def _stage(local: JournalSource, run: Run) -> Iterator[Link]:
    if run.workflow and isinstance(plan := local.find(run.workflow), WorkflowRow):
        family = {one.id for one in local.journal.family_of(run.id)}
        stages = (number for number, stage in enumerate(plan.progress) if stage.run in family)
        yield Link("plan", plan, next(stages, None))
