"""Readings of a whole journal. They are slow, so the console makes them in a thread."""

from routedeck.core.config.load import read_config
from routedeck.core.journal.verify import Verified, verify_journal
from routedeck.core.routing.scores import Score, scores_in
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.spending import RouteSpending, spending_by_route
from routedeck.tui.services.context import ReadOnlyContext, absolute

_MAX_STEPS = 1000


@on_its_host("reads")
def verified(context: ReadOnlyContext) -> Verified:
    return verify_journal(context.open_journal(), None)


@on_its_host("reads")
def spending(
    context: ReadOnlyContext, since: int, step_ms: int, steps: int
) -> dict[str, RouteSpending]:
    return spending_by_route(context.open_journal(), since, step_ms, min(steps, _MAX_STEPS))


@on_its_host("reads")
def scores_here(context: ReadOnlyContext) -> list[Score]:
    local, config = context.views.local, read_config(context.home.config)
    folder = absolute(str(local.folder))
    return scores_in(folder, config, context.home, local.journal, local.routes_in_use())
