"""What pages, dialogs and actions may use of the console that shows them.

They import these protocols, never the app, which imports them.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from textual.app import App
from textual.screen import Screen
from textual.signal import Signal

from routedeck.core.base.errors import Problem
from routedeck.core.views.rows import RequestRow, Row
from routedeck.core.views.views import Views
from routedeck.tui.console.navigation import NavigationHistory
from routedeck.tui.console.state.hosts import HostConnections
from routedeck.tui.console.state.keys import Action, Keymap
from routedeck.tui.console.state.preferences import Preferences
from routedeck.tui.console.widgets.panes import Panes
from routedeck.tui.services.context import OperatorContext, ReadOnlyContext

if TYPE_CHECKING:  # Loading these would slow start-up.
    from routedeck.core.model.requests import Request
    from routedeck.tui.console.state.suggested_fix import SuggestedFix
    from routedeck.tui.console.widgets.menu import MenuItem


class ConsoleHost(Protocol):
    """Any console, the read-only monitor included. `app.Console` implements and documents it."""

    ACTIONS: ClassVar[tuple[Action, ...]]
    context: ReadOnlyContext
    views: Views
    panes: Panes
    history: NavigationHistory
    waiting: Sequence[RequestRow]
    keymap: Keymap
    preferences: Preferences
    palette_name: str
    rows_changed: Signal[None]
    hosts: HostConnections
    host_name: str | None

    @property
    def app(self) -> App[Any]: ...
    @property
    def selected(self) -> Row | None: ...
    def on(self, host: str | None) -> Self: ...
    def when_ready(self, action: Callable[[], object]) -> None: ...
    def can(self, action: str) -> bool: ...
    def run_named_action(self, name: str) -> None: ...
    def label_of(self, action: Action) -> str: ...
    def key_of(self, action: str) -> str: ...
    def decisions(self, row: Row) -> "Sequence[MenuItem]": ...
    def push_screen(self, screen: Screen[None]) -> object: ...
    def open_inbox(self, first: RequestRow) -> None: ...
    def drop_held_keys(self) -> None: ...
    def notify_info(self, text: str) -> None: ...
    def warn(self, text: str) -> None: ...
    def use_palette(self, name: str) -> None: ...
    def save_palette(self) -> None: ...


class OperatorHost(ConsoleHost, Protocol):
    """A console that can send requests to the engine: `operator_app.OperatorConsole`."""

    operator: OperatorContext
    folder: Path
    drafts: dict[str, str]
    config_changed: Signal[None]

    @property
    def suggested_fix(self) -> "SuggestedFix | None": ...
    def apply_fix(self, suggested: "SuggestedFix", folder: str | None = None) -> None: ...
    def perform(self, action: str) -> None: ...
    def ask(self, request: "Request") -> None: ...
    def report(self, problem: Problem) -> None: ...
    def refresh_panes(self) -> None: ...
    def reveal(self, record_id: str, then: Callable[[], object] = ...) -> None: ...
    def with_terminal(self, use: Callable[[], object]) -> None: ...
