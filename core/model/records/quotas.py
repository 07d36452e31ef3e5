"""What the journal keeps of accounts' quotas."""

from routedeck.core.model.records.base import Record
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Limit, Window


class Quota(Record, frozen=True, kw_only=True):
    """What a backend last reported of a login or a key, or of one model on it."""

    windows: tuple[Window, ...] = ()
    limit: Limit | None = None
    """It stays past its end, until a request is answered."""


def quota_id(route: Route, *, whole_account: bool) -> str:
    account = route.account or route.identity
    return account if whole_account else f"{account}/{route.model or ''}"
