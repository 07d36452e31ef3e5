"""Finds the rows that a row leads to, such as a run's evidence, reviews and plan."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.records.runs import Run
from routedeck.core.model.sort_key import lineage
from routedeck.core.views.by_kind.routes import route_row
from routedeck.core.views.lookups import json_field
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.core.views.source import Link, SourceSnapshot

_MAX_RUNS = 20


_Find = Callable[[str], Row | None]


def journal_links(journal: JournalReader, find: _Find, row: Row) -> Iterator[Link]:
    named: list[tuple[str, str | None]] = []
    run = None
    match row:
        case RunRow():
            if run := journal.get(Run, row.id, skip=BULKY_FIELDS):
                yield from _evidence(journal, run)
                named = _relatives(journal, run)
        case ReviewRow():
            run = journal.get(Run, row.subject or "", skip=BULKY_FIELDS)
            named = _steps(row)
        case WorkflowRow():
            for number, stage in enumerate(row.progress, 1):
                named += [(f"stage {number}", name) for name in (stage.run, *stage.reviews[-1:])]
            named += [
                ("work", row.work.id if row.work else None),
                ("replaced by", row.superseded_by),
            ]
        case RouteRow():
            query = (
                "SELECT id FROM records WHERE kind = 'run' "
                f"AND {json_field('route.id')} = ? ORDER BY rowid DESC LIMIT {_MAX_RUNS}"
            )
            named += [("ran", name) for name in journal.column(query, [row.id])]
    found = [Link(relation, to) for relation, name in named if name and (to := find(name))]
    reviews = [link for link in found if link.relation == "review"]
    yield from reviews
    if run:
        yield from _stage(journal, find, run)
    yield from (link for link in found if link.relation != "review")


def snapshot_links(snapshot: SourceSnapshot, row: Row) -> Iterator[Link]:
    """Yield an external row's links. Its ids are unique only within one owner."""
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


def _evidence(journal: JournalReader, run: Run) -> Iterator[Link]:
    """Yield the evidence that the run used, which may be older than its route's current one."""
    if evidence := journal.get(Evidence, run.evidence_id):
        row = route_row(run.route, journal, evidence)
        if evidence != journal.latest_evidence(run.route.fingerprint):
            row = replace(row, warnings=("The route has been probed again since.",))
        yield Link("evidence", replace(row, key=f"evidence/{evidence.id}"))


def _relatives(journal: JournalReader, run: Run) -> list[tuple[str, str | None]]:
    subject = json_field("subject")
    query = f"SELECT id FROM records WHERE kind = 'review' AND {subject} = ? ORDER BY place"
    reviews = [run.review, *journal.column(query, [run.id])]
    children = [member.id for member in journal.family_of(run.id) if member.under == run.id]
    return [
        *(("review", name) for name in reviews),
        ("parent", run.under),
        ("forked from", run.forked_from),
        *(("child", name) for name in children[:_MAX_RUNS]),
    ]


def _stage(journal: JournalReader, find: _Find, run: Run) -> Iterator[Link]:
    if run.workflow and isinstance(plan := find(run.workflow), WorkflowRow):
        family = {member.id for member in journal.family_of(run.id)}
        stages = (number for number, stage in enumerate(plan.progress) if stage.run in family)
        yield Link("plan", plan, next(stages, None))
