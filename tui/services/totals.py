"""Readings of a whole journal. They are slow, so the console makes them in a thread."""

from concurrent.futures import ThreadPoolExecutor

from routedeck.core.base.errors import Problem
from routedeck.core.config.load import read_config
from routedeck.core.journal.verify import Verified, verify_journal
from routedeck.core.routing.scores import Score, scores_in
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.spending import Share, external_spending, journal_spending
from routedeck.core.views.usage_report import Grouping, UsageReport, starts_for, usage_report
from routedeck.tui.services.context import ReadOnlyContext, absolute


@on_its_host("reads")
def verified(context: ReadOnlyContext) -> Verified:
    return verify_journal(context.open_journal(), None)


@on_its_host("reads")
def spending(context: ReadOnlyContext, starts: list[int], *, load: bool = False) -> list[Share]:
    """Return what this host's sources spent. With `load`, it first reads all of the harness."""
    sources = list(context.views.external.values())
    if load:
        sources = [context.harness(context.harness_places())]
        sources[0].read_to_end(context.cache_folder())
        sources[0].read_tokens()
    shares = journal_spending(context.open_journal(), starts)
    for source in sources:
        shares += external_spending(source.expenses(), starts)
    return shares


def usage_everywhere(
    context: ReadOnlyContext, by: Grouping, since: int | None, *, with_hosts: bool
) -> UsageReport:
    """Total this machine and every host, all at once. A host that fails is named."""
    starts, hosts = starts_for(by, since), context.wanted_hosts() if with_hosts else {}

    def of_host(name: str) -> list[Share]:
        from routedeck.tui.services.hosts import HostContext, check_caller, open_host

        check_caller(context)
        host = open_host(context, name, hosts[name])
        try:
            host.session.wait_for("connected", "down")
            shares = spending(HostContext(context, host), starts, load=True)
        finally:
            host.link.close()
        return [share for share in shares if 0 <= share.step < len(starts)]

    with ThreadPoolExecutor(len(hosts) or 1) as pool:
        asked = {name: pool.submit(of_host, name) for name in hosts}
        shares: dict[str | None, list[Share]] = {None: spending(context, starts, load=True)}
    not_counted = {}
    for name, answer in asked.items():
        try:
            shares[name] = answer.result()
        except Problem as problem:
            not_counted[name] = problem.message
    return usage_report(by, since, starts, shares, not_counted)


@on_its_host("reads")
def scores_here(context: ReadOnlyContext) -> list[Score]:
    local, config = context.views.local, read_config(context.home.config)
    folder = absolute(str(local.folder))
    return scores_in(folder, config, context.home, local.journal, local.routes_in_use())
