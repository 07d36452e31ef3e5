"""Decides how long a limit holds, and reads which limit and windows apply to a route."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

from routedeck.core.base.clock import HOUR_MS
from routedeck.core.config.settings import Limits
from routedeck.core.journal.reader import JournalDamaged, JournalReader
from routedeck.core.model.records.quotas import Quota, quota_id
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Limit, Window

_MAX_PAUSE_MS = 60_000
_RECHECK_MS = 15 * 60_000
"""How long a limit with no known end holds, before one request may find out."""
_LONGEST_MS = 32 * 24 * HOUR_MS


def next_limit(
    earlier: Limit | None, now: int, settings: Limits, *, resets_at: int | None, used_up: bool
) -> Limit:
    """Return the limit after a refused request. Refusals in a row double the pause."""
    in_force = earlier is not None and earlier.until > now
    if earlier and in_force and not (used_up and earlier.short):
        # The request was sent before that limit was known. It may still tell a better end.
        replaces_estimate = resets_at and used_up and earlier.estimated
        if (resets_at or 0) <= earlier.until and not replaces_estimate:
            return earlier
    since, refusals = now, 1
    if earlier and earlier.short and now - earlier.until <= _MAX_PAUSE_MS:
        since, refusals = earlier.since, earlier.refusals + (not in_force)
    pause = min(_MAX_PAUSE_MS, settings.retry_pause_seconds * 1000 * 2 ** min(refusals - 1, 20))
    until = min(max(resets_at or 0, now + math.ceil(pause)), now + _LONGEST_MS)
    if earlier and in_force and not earlier.short:
        used_up = True  # A later refusal does not turn it into a pause.
    short = not used_up and until - since <= settings.retry_seconds * 1000
    # A reset that has only just passed is still the backend's: the two clocks differ.
    estimated = resets_at is None or resets_at < now - _MAX_PAUSE_MS
    if estimated and not short:
        until = now + _RECHECK_MS
    return Limit(until=until, since=since, short=short, estimated=estimated, refusals=refusals)


def quotas_of(route: Route, journal: JournalReader) -> Iterator[Quota]:
    for whole_account in (True, False):
        # `verify` reports a damaged record. The backend tells of its limit again.
        with suppress(JournalDamaged):
            if quota := journal.get(Quota, quota_id(route, whole_account=whole_account)):
                yield quota


def limit_in_force(quotas: Iterable[Quota], now: int) -> Limit | None:
    """Return the limit that ends last, if one has not ended."""
    limits = (quota.limit for quota in quotas if quota.limit and quota.limit.until > now)
    return max(limits, key=lambda limit: limit.until, default=None)


def current_windows(quotas: Iterable[Quota], now: int) -> tuple[Window, ...]:
    """Return the windows that have not reset since they were reported."""
    windows = (window for quota in quotas for window in quota.windows)
    return tuple(window for window in windows if (window.resets_at or math.inf) > now)
