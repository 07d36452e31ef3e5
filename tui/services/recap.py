"""Reads what happened on one source since the operator last looked."""

from routedeck.core.model.events import Event
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.spending import Spent, external_spending, journal_spending, total
from routedeck.tui.services.context import ReadOnlyContext


@on_its_host("reads")
def happened(context: ReadOnlyContext, since: int, only: str | None) -> tuple[list[Event], Spent]:
    """Return the events and the spending of this host's sources, or of the one that is named."""
    views = context.views.reconnected()
    views.external = {name: one for name, one in views.external.items() if only in (None, name)}
    ours = only in (None, views.local.name)
    shares = journal_spending(views.local.journal, [since]) if ours else []
    events = views.events(since) if ours else []
    for source in views.external.values():
        shares += external_spending(source.expenses(), [since])
        events += () if ours else source.events(since) or ()
    # Of work that was reviewed or continued several times, only the latest result matters.
    latest = {
        one.run if one.event == "ended" and one.run else one.key: one
        for one in events
        if one.at >= since
    }
    return list(latest.values()), total(shares)
