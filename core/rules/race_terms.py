"""Decides which options a race takes."""

from collections.abc import Sequence

from routedeck.core.base.errors import BadInput
from routedeck.core.base.structs import replace
from routedeck.core.model.requests import MAX_ATTEMPTS, Delegate, RaceTerms


def as_race(request: Delegate, routes: Sequence[str], size: int | None, *, first: bool) -> Delegate:
    """Return the request as a race. One route with a size gets that many attempts."""
    if len(routes) == 1 and size and 0 < size <= MAX_ATTEMPTS:
        routes = [*routes] * size
    terms = RaceTerms(routes=tuple(routes), size=size, first=first)
    return replace(request, race=terms, pin=replace(request.pin, route=None))


def check_race(request: Delegate, *, writes: bool) -> None:
    terms, pin = request.race, request.pin
    assert terms
    size = len(terms.routes) or terms.size or 0
    rules = {
        f"A race has 2 to {MAX_ATTEMPTS} attempts.": 2 <= size <= MAX_ATTEMPTS,
        f"A race of {terms.size} cannot have {size} routes.": terms.size in (None, size),
        "For a race, name only its routes, without a backend or a model.": not (
            pin.route or (len({*terms.routes}) > 1 and (pin.backend or pin.model))
        ),
        "Each attempt keeps its route, so a race takes no failover, handover or spread.": not (
            request.failover or request.spread or request.on_limit == "handover"
        ),
        "A race starts at once, and cannot be planned for later.": not request.plan_only,
        "Each writer in a race needs its own worktree.": not (writes and request.worktree is False),
    }
    for message, holds in rules.items():
        if not holds:
            raise BadInput("INVALID_INPUT", message)
