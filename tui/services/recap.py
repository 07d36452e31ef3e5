"""Reads what happened on one source since the operator last looked."""

from routedeck.core.model.events import Event
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.spending import Spent, external_spending, journal_spending, total
from routedeck.tui.services.context import ReadOnlyContext


@on_its_host("reads")
def happened(context: ReadOnlyContext, since: int, only: str | None) -> tuple[list[Event], Spent]:
    """Return the events and the spending of this host's sources, or of the one that is named."""
    views = context.views.reconnected()
    shares = journal_spending(views.local.journal, [since]) if only in (None, "local") else []
    for source in views.external.values():
        if only in (None, source.name):
            shares += external_spending(source.expenses(), [since])
    # Of work that was reviewed or continued several times, only the latest result matters.
    latest = {
        one.run if one.event == "ended" and one.run else one.key: one
        for one in views.events(since, only)
        if one.at >= since
    }
    return list(latest.values()), total(shares)
