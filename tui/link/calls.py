"""Runs a call that another host asked for, if its key allows that."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from routedeck.bridges.hosts.values import unpack
from routedeck.bridges.hosts.wire import MAX_REACH, Ask, Extent, RowReference, too_old
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.journal.reader import journal_errors
from routedeck.core.views.hosts.calls import CALLS
from routedeck.core.views.hosts.host import Effect
from routedeck.core.views.query import Query
from routedeck.core.views.rows import Kind, Row
from routedeck.core.views.views import Views
from routedeck.tui import services
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

_SEARCH_SECONDS = 0.1
_OF_A_SOURCE = (
    "named",
    "detail",
    "change",
    "links",
    "export_rows",
    "requests",
    "batches",
    "summary",
    "events",
)


def run_call(context: ReadOnlyContext, host: str, ask: Ask, effects: Collection[Effect]) -> object:
    effect, function = look_up(host, ask.name)
    if effect != "reads" and not isinstance(context, OperatorContext):
        raise Refusal("MONITOR_ONLY", "This key can only monitor.")
    if effect not in effects:
        raise BadInput("INVALID_INPUT", f"{ask.name} {effect}, so it cannot be asked for this way.")
    with journal_errors(context.home.journal):
        first = context.views if ask.name.startswith("Views.") else context
        args, options = arguments_of(context.views, ask), unpack(ask.options)
        try:
            inspect.signature(function).bind(first, *args, **options)
        except TypeError:
            raise too_old(host, f"these arguments of {ask.name}") from None
        return function(first, *args, **options)


def look_up(host: str, name: str) -> tuple[Effect, Callable[..., object]]:
    if name == "window":
        return "reads", lambda context, *args: window(context.views, host, *args)
    if name in (f"Views.{method}" for method in _OF_A_SOURCE):
        return "reads", getattr(Views, name.removeprefix("Views."))
    for module in pkgutil.iter_modules(services.__path__):
        if name not in CALLS:
            importlib.import_module(f"{services.__name__}.{module.name}")
    if name not in CALLS:
        raise too_old(host, f"the call {name:.100}")
    return CALLS[name]


def arguments_of(views: Views, ask: Ask) -> list[Any]:
    """Return the arguments, with each row read here. A row that the near side made is not used."""
    args = unpack(ask.args)
    if any(isinstance(arg, Row) for arg in (*args, *unpack(ask.options).values())):
        raise BadInput("INVALID_INPUT", "A row must be given by its reference.")
    return [_row(views, arg) if isinstance(arg, RowReference) else arg for arg in args]


def window(
    views: Views, host: str, kind: Kind, terms: dict[str, Any], place: str, reach: int
) -> list[Extent | Row]:
    """Return the rows on both sides of a place, after how many are left out."""
    if unknown := terms.keys() - Query._fields:
        raise too_old(host, f"the filter {min(unknown):.100}")
    query = msgspec.convert(list((Query()._asdict() | terms).values()), Query)
    query = query._replace(projects=Query.expanded(query.projects))
    kind, reach = msgspec.convert(kind, Kind), min(max(reach, 1), MAX_REACH)
    with views.consistent():
        listing = views.listing(kind, query, seconds=_SEARCH_SECONDS)
        middle, total = listing.position(place), len(listing)
        start, stop = max(middle - reach, 0), min(middle + reach, total)
        return [Extent(start, total - stop, views.searching(kind)), *listing.rows(start, stop)]


def _row(views: Views, wanted: RowReference) -> Row:
    if wanted.key.startswith(("route/", "evidence/")):
        found: list[Row] = [row for row in views.routes() if row.id == wanted.id]
    else:
        found = views.named(wanted.id if wanted.source == "local" else wanted.key, wanted.owner)
        found = [row for row in found if row.key == wanted.key]
    if not found:
        raise BadInput("UNKNOWN_ID", f'Nothing has the id "{wanted.id:.200}" any more.')
    return found[0]
