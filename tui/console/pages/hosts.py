"""Each host's state, with what is wrong and how to fix it."""

from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.display.hosts import NO_HOSTS, describe_hosts
from routedeck.tui.display.layout.text import GAP, Span, paragraphs


class HostsPage(PageScreen):
    def __init__(self, console: ConsoleHost) -> None:
        super().__init__()
        self._host = console

    def on_mount(self) -> None:
        self.set_title([Span("Hosts", "accent")])
        self._host.rows_changed.subscribe(self, lambda _: self._show())
        self._host.hosts.retry_now()
        self._show()

    def _show(self) -> None:
        hosts = self._host.hosts.statuses
        how = (
            f"{self._host.key_of('narrow')} keeps one host's rows, and new work then starts there."
        )
        if any(host.state == "down" for host in hosts):
            how = f"Opening this page tries the hosts that are down again. {how}"
        lines = [*describe_hosts(hosts), GAP, *paragraphs(how, "dim")]
        self.body.show(lines if hosts else paragraphs(NO_HOSTS, "dim"))
