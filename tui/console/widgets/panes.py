"""The layout of the panes: their sizes, the focus and the zoom."""

from collections.abc import Callable, Iterator

from textual.containers import Horizontal
from textual.widget import Widget

from routedeck.core.views.rows import Kind
from routedeck.core.views.views import Views
from routedeck.tui.console.widgets.detail_pane import DetailPane
from routedeck.tui.console.widgets.row_list import RowList

NAMES: dict[Kind, str] = {
    "routes": "Routes",
    "runs": "Children",
    "reviews": "Reviews",
    "workflows": "Workflows",
}
_BORDERS = 2
_MAX_MIDDLE_ROWS = 8


class Panes:
    def __init__(
        self, views: Views, key_of: Callable[[str], str], show_detail: Callable[[], None]
    ) -> None:
        self.lists = {
            kind: RowList(views, kind, number, name)
            for number, (kind, name) in enumerate(NAMES.items(), 1)
        }
        self.detail = DetailPane(views, key_of)
        self.show_detail = show_detail
        self.current = self.lists["runs"]
        """The list whose selected row the detail pane shows."""
        self.zoomed: Widget | None = None
        self._top = Horizontal(self.lists["routes"], self.lists["runs"], id="top")
        self._lower = self.lists["reviews"], self.lists["workflows"]
        self._middle = Horizontal(*self._lower, id="middle")

    def __iter__(self) -> Iterator[Widget]:
        return iter((self._top, self._middle, self.detail))

    def go(self, pane: Widget) -> None:
        """Focus `pane`. If a pane is zoomed, the zoom moves with the focus."""
        self.current = pane if isinstance(pane, RowList) else self.current
        self.zoom(pane if self.zoomed else None)
        pane.focus()

    def zoom(self, pane: Widget | None) -> None:
        self.zoomed = pane
        kept = pane.ancestors_with_self if pane else []
        for widget in (*self, *self.lists.values()):
            widget.set_class(bool(pane) and widget not in kept, "out-of-zoom")
            widget.set_class(widget in kept, "zoomed")
        self.update_sizes()
        self.show_detail()

    def make_room_to_reply(self, replying: bool) -> None:
        for widget in (self.detail, *self.detail.siblings):
            widget.set_class(replying, "replying")

    def update_sizes(self) -> None:
        """Hide the empty lists, and give reviews and workflows only the lines that they fill."""
        for pane in self.lists.values():
            pane.set_class(not self.is_shown(pane), "empty")
        self._middle.set_class(not any(map(self.is_shown, self._lower)), "empty")
        no_runs = not (self.lists["runs"].max_rows or self.zoomed)
        _limit(self._top, max(self.lists["routes"].max_rows, 1) if no_runs else None)
        reviews, workflows = self.lists["reviews"].max_rows, self.lists["workflows"].max_rows
        self._middle.set_class(bool(reviews), "with-reviews")
        rows = min(max(reviews, workflows, 1), _MAX_MIDDLE_ROWS)
        _limit(self._middle, None if self.zoomed else rows)

    def is_shown(self, pane: RowList) -> bool:
        """An empty list shows only when the user goes to it. The children's always does."""
        return bool(pane.max_rows) or pane in (self.current, self.lists["runs"])


def _limit(row: Widget, lines: int | None) -> None:
    height = lines and lines + _BORDERS
    if height != ((now := row.styles.max_height) and now.value):
        row.styles.max_height = height
