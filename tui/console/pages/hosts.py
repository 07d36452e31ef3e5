"""Each host's state, with what is wrong and how to fix it."""

from functools import partial

from textual.binding import Binding

from routedeck.core.views.query import THIS_HOST, with_term
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.console.widgets.bars import key_hint
from routedeck.tui.console.widgets.menu import Menu, MenuItem
from routedeck.tui.display.hosts import NO_HOSTS, describe_hosts, state_of
from routedeck.tui.display.layout.text import Span, paragraphs, span


class HostsPage(PageScreen):
    BINDINGS = [Binding("enter", "choose", show=False), Binding("r", "retry", show=False)]

    def __init__(self, console: ConsoleHost) -> None:
        super().__init__()
        self._host = console

    def on_mount(self) -> None:
        self.set_title([Span("Hosts", "accent")])
        self._host.rows_changed.subscribe(self, lambda _: self._show())
        self._show()

    def action_retry(self) -> None:
        self._host.hosts.retry_now()
        self._host.notify_info("Trying the hosts that are down again.")

    def action_choose(self) -> None:
        if not (hosts := self._host.hosts.statuses):
            return
        names = {host.name: state_of(host) for host in hosts} | {THIS_HOST: "this machine"}
        entries = [
            MenuItem(name, [span(about, "dim")], partial(self._keep_only, name))
            for name, about in names.items()
        ]
        self.action_close()
        self._host.push_screen(Menu("Show and start work on", entries))

    def _keep_only(self, name: str) -> None:
        pane = self._host.panes.current
        pane.set_filter(with_term(pane.filter, "host", name))

    def _show(self) -> None:
        hosts = self._host.hosts.statuses
        self.body.show(describe_hosts(hosts) or paragraphs(NO_HOSTS, "dim"))
        buttons = [key_hint("enter", "choose one", self.action_choose)] if hosts else []
        if any(host.state == "down" for host in hosts):
            buttons.append(key_hint("r", "try again now", self.action_retry))
        self.show_buttons(buttons)
