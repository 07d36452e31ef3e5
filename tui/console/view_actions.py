"""The read-only actions, each named as in `keys`. Their screens are imported at first use."""

from textual.widget import Widget

from routedeck.core.views.rows import RunRow, WorkflowRow
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.state.keys import Action
from routedeck.tui.console.widgets.row_list import RowList


class ViewActions:
    def __init__(self, console: ConsoleHost) -> None:
        self._console, self._panes, self._detail = console, console.panes, console.panes.detail

    def can(self, action: str) -> bool:
        console, row = self._console, self._console.selected
        match action:
            case "open" | "go_to" | "copy":
                return bool(row) and (action != "open" or self._panes.zoomed is not self._detail)
            case "diff":
                work = row.work if isinstance(row, WorkflowRow) else row
                return bool(getattr(work, "changed_files", 0)) and not (
                    row and (console.views.hides_text(row) or row.forgotten)
                )
            case "race":
                return isinstance(row, RunRow) and bool(row.race)
            case "inbox":
                return bool(console.waiting)
            case "versions":
                readable = isinstance(row, WorkflowRow) and not console.views.hides_text(row)
                return readable and (getattr(row, "version", None) or 0) > 1
            case "fold" | "markdown":
                return self._detail.has_transcript
            case "follow":
                return self._detail.streams
            case "search":
                return not console.views.metadata_only
            case "back":
                return bool(
                    self._panes.zoomed or self._panes.current.filter or console.history.leads_back
                )
        return True

    def label_of(self, action: Action) -> str:
        labels = {
            "fold": "fold" if self._detail.unfolded else "unfold",
            "follow": "pause" if self._detail.follows else "follow",
            "markdown": "markdown" if self._detail.as_written else "source",
            "filter": "find" if self._detail.has_focus else "filter",
        }
        return labels.get(action.name, action.label)

    def routes(self) -> None:
        self._enter(self._panes.lists["routes"])

    def children(self) -> None:
        self._enter(self._panes.lists["runs"])

    def reviews(self) -> None:
        self._enter(self._panes.lists["reviews"])

    def workflows(self) -> None:
        self._enter(self._panes.lists["workflows"])

    def detail(self) -> None:
        self._enter(self._detail)

    def next_pane(self, step: int = 1) -> None:
        order: list[Widget] = [
            *filter(self._panes.is_shown, self._panes.lists.values()),
            self._detail,
        ]
        at = order.index(self._console.app.focused or self._panes.current)
        self._enter(order[(at + step) % len(order)])

    def previous_pane(self) -> None:
        self.next_pane(-1)

    def open(self) -> None:
        self._panes.zoom(self._detail)
        self._detail.focus()

    def zoom(self) -> None:
        self._panes.zoom(None if self._panes.zoomed else self._console.app.focused)

    def back(self) -> None:
        console = self._console
        if console.history.leads_back and (self._panes.zoomed or not self._panes.current.filter):
            console.history.back()
            return
        if not self._panes.zoomed:
            self._panes.current.set_filter("")
        self._panes.zoom(None)
        self._panes.current.focus()

    def timeline(self) -> None:
        children = self._panes.lists["runs"]
        children.wants_timeline = not children.has_timeline
        if children.wants_timeline and not children.has_room_for_timeline:
            self._panes.zoom(children)
        self._panes.go(children)
        children.reload()

    def fold(self) -> None:
        self._detail.restyle(unfolded=not self._detail.unfolded)

    def markdown(self) -> None:
        self._detail.restyle(as_written=not self._detail.as_written)

    def follow(self) -> None:
        if self._detail.follows:
            self._detail.pause()
        else:
            self._detail.jump(to_end=True)

    def filter(self, term: str = "") -> None:
        from routedeck.tui.console.widgets.search_boxes import FilterBox, FindBox

        pane = self._panes.current
        if self._detail.has_focus:
            box: Widget = FindBox(self._detail, self._detail)
        else:
            text = pane.filter if term in pane.filter else f"{pane.filter} {term}".lstrip()
            box = FilterBox(pane, text)
        self._console.app.mount(box)
        self._console.app.set_focus(box)

    def search(self) -> None:
        if self._panes.current.kind == "routes" and not self._detail.has_focus:
            self.children()
        self.filter("said:")

    def narrow(self) -> None:
        from routedeck.tui.console.dialogs.menus import narrowing_menu

        self._console.push_screen(narrowing_menu(self._console))

    def go_to(self) -> None:
        from routedeck.tui.console.dialogs.menus import links_menu

        self._console.push_screen(links_menu(self._console))

    def copy(self) -> None:
        from routedeck.tui.console.dialogs.copy import copy_menu

        self._console.push_screen(copy_menu(self._console))

    def theme(self) -> None:
        from routedeck.tui.console.dialogs.menus import theme_menu

        self._console.push_screen(theme_menu(self._console))

    def menu(self) -> None:
        from routedeck.tui.console.dialogs.menus import action_menu

        self._console.push_screen(action_menu(self._console))

    def inbox(self) -> None:
        self._console.open_inbox((self._detail.asks or self._console.waiting)[0])

    def versions(self) -> None:
        from routedeck.tui.console.pages.versions import VersionsPage

        if isinstance(row := self._console.selected, WorkflowRow):
            self._console.push_screen(VersionsPage(self._console, row))

    def diff(self) -> None:
        from routedeck.tui.console.pages.diff import DiffScreen

        DiffScreen.open(self._console)

    def race(self) -> None:
        from routedeck.tui.console.pages.race import RaceScreen

        RaceScreen.open(self._console)

    def usage(self) -> None:
        from routedeck.tui.console.pages.usage import UsagePage

        self._console.push_screen(UsagePage(self._console))

    def scores(self) -> None:
        from routedeck.tui.console.pages.scores import ScoresPage

        self._console.push_screen(ScoresPage(self._console))

    def hosts(self) -> None:
        from routedeck.tui.console.pages.hosts import HostsPage

        self._console.push_screen(HostsPage(self._console))

    def verify(self) -> None:
        from routedeck.tui.console.pages.verify import VerifyPage

        self._console.push_screen(VerifyPage(self._console))

    def help(self) -> None:
        from routedeck.tui.console.pages.help import Help

        self._console.push_screen(Help(self._console))

    def quit(self) -> None:
        self._console.app.exit()

    def _enter(self, pane: Widget) -> None:
        if isinstance(pane, RowList):
            self._console.history.forget()
        self._panes.go(pane)
