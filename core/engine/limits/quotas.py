"""Records what backends report of quotas, and holds back the requests that a limit covers."""

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from routedeck.core.base.clock import now
from routedeck.core.base.structs import replace
from routedeck.core.config.settings import Limits
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import LimitReached
from routedeck.core.model.records.quotas import Quota, quota_id
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Limit, Window
from routedeck.core.routing.quota import limit_in_force, next_limit, quotas_of

# Timers stand still while a computer sleeps, so a long wait looks at the wall clock this often.
POLL_MS = 2000
_STORED = "SELECT 1 FROM records WHERE kind = 'quota' AND id = ?"


class Limited(LimitReached):
    """A limit that is on record."""

    def __init__(self, route: Route, limit: Limit, said: LimitReached | None = None) -> None:
        message = f"{route.id} is {limit}."
        hint = said.advice if said else None
        super().__init__(f"{said.message} {message}" if said else message, hint)
        self.limit = limit


class Quotas:
    def __init__(self, journal: JournalWriter) -> None:
        self._journal = journal
        self._known: dict[str, Quota] = {}
        self._read: set[str] = set()

    def limit_on(self, route: Route) -> Limit | None:
        return limit_in_force(self._of(route), now())

    async def until_free(self, *routes: Route) -> None:
        """Returns when any of these routes has no limit."""
        while all(limits := [self.limit_on(route) for route in routes]):
            first = min(limit.until for limit in limits if limit)
            await _sleep_until(min(first, now() + POLL_MS))  # A probe may lift a limit early.

    def record_limit(self, route: Route, met: LimitReached, settings: Limits) -> Limit:
        quota = self._one(route, whole_account=met.whole_account)
        limit = next_limit(
            quota.limit, now(), settings, resets_at=met.resets_at, used_up=met.used_up
        )
        limit = replace(limit, whole_account=met.whole_account)
        self._store("quota.limited", replace(quota, limit=limit))
        return self.limit_on(route) or limit

    def record_windows(self, route: Route, given: Sequence[Window], *, whole_account: bool) -> None:
        quota = self._one(route, whole_account=whole_account)
        windows = {window.name: window for window in (*quota.windows, *given)}
        self._store("quota.reported", replace(quota, windows=tuple(windows.values())))

    def lift(self, route: Route, *, ended_by: float) -> None:
        """Drops the limits that end by then, because the route has answered."""
        for quota in self._of(route):
            if quota.limit and quota.limit.until <= ended_by:
                self._store("quota.lifted", replace(quota, limit=None))

    def _of(self, route: Route) -> list[Quota]:
        return [self._one(route, whole_account=whole) for whole in (True, False)]

    def _one(self, route: Route, *, whole_account: bool) -> Quota:
        if (name := quota_id(route, whole_account=whole_account)) not in self._read:
            self._known |= {quota.id: quota for quota in quotas_of(route, self._journal)}
            self._read.add(name)
        return self._known.get(name) or Quota(id=name)

    def _store(self, event: str, changed: Quota) -> None:
        earlier = self._known.get(changed.id)
        if changed == (earlier or Quota(id=changed.id)):
            return
        with self._journal.transaction(durable=False):
            if earlier:
                self._journal.change(event, earlier, changed)
            elif not self._journal.value(_STORED, [changed.id]):  # Otherwise it is damaged.
                self._journal.add(event, changed)
            self._journal.on_rollback(partial(self._forget, changed.id))
            self._known[changed.id] = changed

    def _forget(self, name: str) -> None:
        self._read.discard(name)
        self._known.pop(name, None)


class RouteGate:
    """The engine's `QuotaGate` for one route. It waits out a short limit, and raises any other."""

    def __init__(self, quotas: Quotas, route: Route, settings: Limits) -> None:
        self.quotas, self.route, self._settings = quotas, route, settings
        self.nearly_used: dict[str, Window] = {}

    def report(self, windows: Sequence[Window], *, whole_account: bool) -> None:
        self.quotas.record_windows(self.route, windows, whole_account=whole_account)
        self.nearly_used |= {
            one.name: one for one in windows if one.is_nearly_used and one.used < 1
        }

    def met(self, limit: LimitReached) -> None:
        if not self.can_pause_for((recorded := self.recorded(limit)).limit):
            raise recorded

    async def wait(self) -> None:
        while limit := self.limit_ahead():
            if not self.can_pause_for(limit):
                raise Limited(self.route, limit)
            with self.pausing(limit):
                await _sleep_until(limit.until)

    def recorded(self, met: LimitReached) -> Limited:
        if isinstance(met, Limited):
            return met
        return Limited(self.route, self.quotas.record_limit(self.route, met, self._settings), met)

    def answered(self) -> None:
        self.quotas.lift(self.route, ended_by=now())

    def limit_ahead(self) -> Limit | None:
        return self.quotas.limit_on(self.route)

    def can_pause_for(self, limit: Limit) -> bool:
        return limit.short

    @contextlib.contextmanager
    def pausing(self, limit: Limit) -> Iterator[None]:
        yield


async def _sleep_until(time: int) -> None:
    while (left := time - now()) > 0:  # noqa: ASYNC110 - no event tells of the wall clock
        await asyncio.sleep(min(left, POLL_MS) / 1000)
