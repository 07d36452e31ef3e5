"""The totals that `usage` prints, by route, project or day."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from routedeck.core.base.clock import now
from routedeck.core.views.spending import Share, Spent, grouped, total

Grouping = Literal["route", "project", "day"]
_FIRST_DAY = date(2020, 1, 1)


class UsageGroup(Struct, frozen=True):
    name: str | None
    """None for what has no project, such as probes."""
    host: str | None
    spent: Spent


class UsageReport(Struct, frozen=True):
    since: int | None
    by: Grouping
    groups: list[UsageGroup]
    total: Spent
    not_counted: dict[str, str]
    """Each host that did not answer, and why."""

    def as_json(self) -> dict[str, Any]:
        groups = [{self.by: one.name, "host": one.host, **_json(one.spent)} for one in self.groups]
        whole = _json(self.total, complete=not self.not_counted)
        return asdict(self) | {"groups": groups, "total": whole}


def starts_for(by: Grouping, since: int | None) -> list[int]:
    """Return the steps to sum over: one in all, or one for each day of the local clock."""
    first = max(since or 0, 0)
    if by != "day" or first > now():
        return [first]
    day = max(_day_of(first), _FIRST_DAY)
    days = (day + timedelta(n + 1) for n in range((_day_of(now()) - day).days))
    return [first, *(int(datetime.combine(one, time.min).timestamp() * 1000) for one in days)]


def usage_report(
    by: Grouping,
    since: int | None,
    starts: Sequence[int],
    shares: Mapping[str | None, Sequence[Share]],
    not_counted: Mapping[str, str] | None = None,
) -> UsageReport:
    """`shares` are by host. Days come in order, and other groups with the most tokens first."""
    everything = [share for own in shares.values() for share in own]
    if by == "day":
        days = sorted(grouped(everything, lambda share: share.step).items())
        groups = [UsageGroup(str(_day_of(starts[step])), None, spent) for step, spent in days]
    else:
        groups = [
            UsageGroup(name, host, spent)
            for host, own in shares.items()
            for name, spent in grouped(
                own, lambda one: one.route if by == "route" else one.repository or one.folder
            ).items()
        ]
        groups.sort(key=lambda group: (-group.spent.tokens, group.name or ""))
    return UsageReport(since, by, groups, total(everything), dict(not_counted or {}))


def _day_of(at: int) -> date:
    return date.fromtimestamp(at / 1000)


def _json(spent: Spent, *, complete: bool = True) -> dict[str, Any]:
    cost = spent.cost_usd and round(spent.cost_usd, 9)
    return asdict(spent) | {"cost_usd": cost, "complete": complete and spent.cost_is_complete}
