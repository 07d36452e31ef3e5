"""What `doctor`, `backends`, `roles` and `capacity` print, a tab each."""

from collections.abc import Callable, Iterable

from textual import events

from routedeck.core.roles.library import RoleLibrary
from routedeck.core.routing.route_query import capacity
from routedeck.tui.console.background import run_in_thread
from routedeck.tui.console.host import OperatorHost
from routedeck.tui.console.pages.page import TabbedPage
from routedeck.tui.console.widgets.bars import key_hint
from routedeck.tui.display.details import problem_notes
from routedeck.tui.display.health import describe_backends, describe_checks
from routedeck.tui.display.layout.text import Paragraph, paragraphs
from routedeck.tui.display.roles import describe_roles
from routedeck.tui.display.routing import capacities
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.doctor import examine, examine_backends

_TABS: dict[str, Callable[[OperatorContext], Iterable[Paragraph]]] = {
    "doctor": lambda context: describe_checks(*examine(context)),
    "backends": lambda context: describe_backends(examine_backends(context, context.catalog())),
    "roles": lambda context: describe_roles(RoleLibrary(context.home).listing()),
    "capacity": lambda context: capacities(capacity(context.catalog(), context.journal)),
}


class SetupPage(TabbedPage):
    def __init__(self, console: OperatorHost) -> None:
        edit = key_hint(console.key_of("configure"), "configure", self._configure)
        super().__init__("Set-up", list(_TABS), [edit])
        self._host = console
        self._latest = object()

    def on_mount(self) -> None:
        self._host.config_changed.subscribe(self, lambda _: self.show_tab())

    def on_key(self, event: events.Key) -> None:
        if self._host.keymap.action_of(event.key, event.character) == "configure":
            event.stop()
            self._configure()

    def show_tab(self) -> None:
        read, env = _TABS[self.tab], self._host.context.env
        self._latest = asked = object()

        def show(lines: list[Paragraph]) -> None:
            if asked is self._latest and self.is_active:
                self.body.show(lines)

        self.body.show(paragraphs("Checking, without calling a model…", "dim"))
        run_in_thread(
            self._host,
            lambda _: list(read(OperatorContext(env))),
            on_done=show,
            on_problem=lambda problem: show(problem_notes(problem)),
        )

    def _configure(self) -> None:
        self._host.perform("configure")
