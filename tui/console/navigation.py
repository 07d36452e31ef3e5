"""Follows links between rows, and keeps the history for going back."""

from typing import TYPE_CHECKING, NamedTuple

from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.tui.console.widgets.panes import Panes
from routedeck.tui.console.widgets.row_list import RowList

if TYPE_CHECKING:
    from routedeck.core.views.source import Link

_KINDS: dict[type[Row], Kind] = {
    RouteRow: "routes",
    RunRow: "runs",
    ReviewRow: "reviews",
    WorkflowRow: "workflows",
}


class _Position(NamedTuple):
    pane: RowList
    row: Row | None
    filter: str
    zoomed: bool
    link: "Link | None"
    """The link that led to this position."""


class NavigationHistory:
    def __init__(self, panes: Panes) -> None:
        self._panes = panes
        self._earlier: list[_Position] = []
        self._latest: _Position | None = None

    @property
    def leads_back(self) -> bool:
        """Whether "back" should undo a jump. A zoom made since the jump is undone first."""
        return bool(self._earlier) and (self._earlier[-1].zoomed or not self._panes.zoomed)

    @property
    def visited(self) -> Row | None:
        """The evidence that was jumped to. It is in no list, so it replaces its route."""
        link = self._link
        return link.row if link and link.row.key.startswith("evidence/") else None

    @property
    def came_from(self) -> Row | None:
        return self._earlier[-1].row if self._earlier and self._link else None

    @property
    def stage(self) -> str:
        """The name of the stage that was jumped to."""
        link = self._link
        if link and link.stage is not None and isinstance(link.row, WorkflowRow):
            return link.row.progress[link.stage].name or f"stage {link.stage + 1}"
        return ""

    def follow(self, link: "Link") -> None:
        self._earlier.append(self._here(self._link))
        self.point_at(link.row)
        self._latest = self._here(link)
        self._panes.show_detail()

    def back(self) -> None:
        self._latest = position = self._earlier.pop()
        position.pane.select(position.row, position.filter)
        self._enter(position.pane)

    def forget(self) -> None:
        self._earlier, self._latest = [], None

    def point_at(self, row: Row) -> None:
        if kind := _KINDS.get(type(row)):
            pane = self._panes.lists[kind]
            pane.select(row)
            self._enter(pane)

    @property
    def _link(self) -> "Link | None":
        """The link that led to the selected row, until the cursor moves."""
        latest, pane = self._latest, self._panes.current
        if latest and latest.pane is pane and _key(latest.row) == _key(pane.selected):
            return latest.link
        return None

    def _here(self, link: "Link | None") -> _Position:
        pane = self._panes.current
        return _Position(pane, pane.selected, pane.filter, bool(self._panes.zoomed), link)

    def _enter(self, pane: RowList) -> None:
        if self._panes.zoomed is self._panes.detail or self._panes.current is pane:
            self._panes.current = pane
            self._panes.show_detail()
        else:
            self._panes.go(pane)


def _key(row: Row | None) -> str | None:
    return row.key if row else None
