"""Makes a host's rows unique among all hosts, and marks those of a host that is down."""

from typing import get_args

from msgspec.structs import asdict, replace

from routedeck.bridges.hosts.wire import RowReference
from routedeck.core import VERSION
from routedeck.core.base.errors import Problem
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.records.trials import Outcome
from routedeck.core.views.by_kind.trials import TrialResult, TrialRow
from routedeck.core.views.hosts.host import HostStatus
from routedeck.core.views.rows import RaceRow, RequestRow, RouteRow, Row, RunRow, WorkflowRow

# It sorts after the separator of a tree's levels, so each host's order and trees stay as they are.
_BEFORE_HOST = "\x02"
_MAX_TEXT = 20_000


def adopted(host: str, row: Row) -> Row:
    root, separator, rest = row.place.partition("\x01")
    place = f"{root}{_BEFORE_HOST}{host}{separator}{rest}"
    # What is to be approved stays whole. Any other text of a row is redrawn too often to be long.
    values = {} if isinstance(row, RequestRow) else asdict(row)
    long = {
        name: text for name, text in values.items() if isinstance(text, str) and text[_MAX_TEXT:]
    }
    changes = {name: f"{text[:_MAX_TEXT]}…" for name, text in long.items()}
    changes |= {"host": host, "key": f"{row.key[:_MAX_TEXT]}@{host}", "place": place[:_MAX_TEXT]}
    return replace(row, **changes, last_seen=None)


def own_place(host: str, place: str) -> str:
    """Return a place as the host knows it."""
    root, separator, rest = place.partition("\x01")
    return f"{root.removesuffix(_BEFORE_HOST + host)}{separator}{rest}"


def reference(row: Row) -> RowReference:
    return RowReference(row.source, row.id, row.key.removesuffix(f"@{row.host}"), row.owner)


def last_seen(row: Row, host: HostStatus) -> Row:
    """Return the row with nothing that claims work is under way."""
    changes: dict[str, object] = {"last_seen": host.last_seen or 0}
    if getattr(row, "status", None) in ACTIVE:
        changes["status"] = "unknown"
        if isinstance(row, RunRow | WorkflowRow):
            changes["known_by"] = f"It was unfinished when {host.name} was last seen."
    if isinstance(row, RunRow):
        changes |= {"actions": (), "landing": False, "tool": None, "session": None}
        if row.check_state == "running":
            changes["check_state"] = None
        if row.review_state == "under-review":
            changes["review_state"] = "not-verified"
    elif isinstance(row, WorkflowRow):
        stages = (
            replace(stage, status="unknown") if stage.status in ACTIVE else stage
            for stage in row.progress
        )
        changes |= {"running": False, "progress": tuple(stages)}
    elif isinstance(row, RaceRow):
        attempts = (replace(one, run=last_seen(one.run, host)) for one in row.attempts)
        changes["attempts"] = tuple(attempts)
    elif isinstance(row, TrialRow):
        changes["tasks"] = tuple(
            replace(task, results=tuple(map(_not_under_way, task.results))) for task in row.tasks
        )
    elif isinstance(row, RouteRow) and row.state == "probing":
        changes["state"] = "unprobed"
    return replace(row, **changes)


def _not_under_way(result: TrialResult) -> TrialResult:
    return result if result.state in get_args(Outcome) else replace(result, state="pending")


def other_version(host: HostStatus) -> Problem:
    message = (
        f"The answer of routedeck {host.version} on {host.name} is not understood by {VERSION}."
    )
    return Problem("HOST_VERSION", message, "Upgrade the older of the two.")
