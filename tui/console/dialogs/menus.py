"""The menus of actions, of places to go, of filter terms and of themes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from routedeck.core.views.hosts.host import with_placeholders
from routedeck.core.views.query import SOURCES, THIS_HOST, with_term
from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, RunRow, WorkflowRow
from routedeck.core.views.source import Link
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.widgets.menu import Menu, MenuItem
from routedeck.tui.display.details import title
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Span, blank, joined, span
from routedeck.tui.display.readiness import row_mark
from routedeck.tui.display.tables import run_label, verdicts

_UNFINISHED = "working,quiet,queued,waiting"
_STATES: dict[Kind, tuple[str, ...]] = {
    "routes": ("qualified", "text-only", "failed", "expired", "unprobed"),
    "runs": (_UNFINISHED, "waiting", "done", "partial", "failed", "cancelled", "lost,unknown"),
    "reviews": ("working", "waiting", "verified", "partial", "failed"),
    "workflows": ("active", "working", "waiting", "completed", "superseded"),
}
_LATEST_RUNS = 300
_MAX_PROJECTS = 20


def row_menu(console: ConsoleHost, heading: str, entries: Sequence[MenuItem]) -> Menu:
    """Return a menu about the selected row. It closes if another row takes its place."""

    def identity() -> object:
        return console.selected and (console.selected.key, console.selected.forgotten)

    console.panes.current.hold()
    if not (row := console.selected):
        return Menu(heading, entries)
    opened_on = identity()
    named = f"{heading} · {title(row)[0].text[:50]}"
    return Menu(named, entries, is_valid=lambda: identity() == opened_on)


@with_placeholders
def action_menu(console: ConsoleHost) -> Menu:
    entries = [
        MenuItem(
            console.label_of(action),
            [Span(action.does, "dim")],
            partial(console.run_named_action, action.name),
            console.keymap.shown(action.name),
        )
        for action in console.ACTIONS
        if action.name != "menu" and console.can(action.name)
    ]
    return row_menu(console, "Actions", entries)


def links_menu(console: ConsoleHost) -> Menu:
    row, history = console.selected, console.history
    assert row
    links = console.views.links(row)
    if isinstance(row, RouteRow) and isinstance(run := history.came_from, RunRow):
        # From a run's evidence, also link to that run's review and plan.
        onward = (link for link in console.views.links(run) if link.relation != "evidence")
        links = [*onward, Link("run", run)]
    entries = [
        MenuItem(link.relation, _about(link), partial(history.follow, link)) for link in links
    ]
    return row_menu(console, "Go to", [*entries, *console.decisions(row)])


def narrowing_menu(console: ConsoleHost) -> Menu:
    pane = console.panes.current

    def terms(field: str, values: Iterable[str]) -> Iterator[MenuItem]:
        for value in values:
            narrowed = with_term(pane.filter, field, value)
            yield MenuItem(
                field, [span(value.replace(",", ", "))], partial(pane.set_filter, narrowed)
            )

    hosts = console.views.hosts
    runs = [console.selected, *(pane.rows_in_view if hosts else ())]
    runs += console.views.listing("runs").rows(0, _LATEST_RUNS)
    folders = dict.fromkeys(filter(None, (getattr(run, "cwd", None) for run in runs)))
    entries = [
        *terms("state", _STATES[pane.kind]),
        *terms("host", [THIS_HOST, *hosts] if hosts else []),
        *terms("source", SOURCES),
        *terms("project", (f"{formats.short_path(path)}/" for path in [*folders][:_MAX_PROJECTS])),
    ]
    clear = MenuItem("clear", [span(pane.filter, "dim")], partial(pane.set_filter, ""))
    return Menu("Keep only", [clear, *entries] if pane.filter else entries)


def theme_menu(console: ConsoleHost) -> Menu:
    names, before = list(console.preferences.palettes()), console.palette_name

    def apply(name: str) -> None:
        # console.toml may have been edited while the menu is open.
        if name in console.preferences.palettes():
            console.use_palette(name)

    def save(name: str) -> None:
        apply(name)
        console.save_palette()

    sample = [
        span(f"{glyphs.STATUS[status].text} {status}  ", glyphs.STATUS[status].tone)
        for status in ("working", "waiting", "done", "failed")
    ]
    entries = [
        MenuItem(name, sample, partial(save, name), preview=partial(apply, name)) for name in names
    ]
    return Menu("Theme", entries, first=names.index(before), on_cancel=partial(apply, before))


def _about(link: Link) -> Line:
    match row := link.row:
        case RouteRow():
            evidence = span((row.evidence_id or "")[:8], "dim")
            when = span(formats.timestamp(row.issued_at), "dim")
            return joined([span(row.id), evidence, when])
        case RunRow():
            parts = [span(run_label(row)[:40]), span(row.route, "dim"), span(row.id, "dim")]
            return [row_mark(row), blank(1), *joined(parts)]
        case ReviewRow():
            return [row_mark(row), blank(1), *verdicts(row), span(f" · {row.id}", "dim")]
    assert isinstance(row, WorkflowRow)
    stage = "" if link.stage is None else f"stage {row.progress[link.stage].name or link.stage + 1}"
    return [glyphs.STATUS[row.status], blank(1), *joined([span(row.id), span(stage)])]
