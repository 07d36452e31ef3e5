"""The copy menu. It uses the terminal's clipboard, so it also works over SSH."""

from functools import partial

from routedeck.core.text.terminal_safe import terminal_safe
from routedeck.core.views.rows import RunRow
from routedeck.tui.console.dialogs.menus import row_menu
from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.widgets.menu import Menu, MenuItem
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.markdown import last_code
from routedeck.tui.display.layout.text import Span, span

# Terminals drop a longer sequence silently; tmux's limit is 1 MiB once encoded.
_MAX_BYTES = 750_000


def copy_menu(console: ConsoleHost) -> Menu:
    row, views, detail = console.selected, console.views, console.panes.detail
    assert row
    texts = views.detail(row).texts if isinstance(row, RunRow) else {}
    answer = (not detail.streams and texts.get("output")) or detail.last_answer()
    work = views.changes_of(row)
    parts = {
        "answer": answer,
        "code": answer and last_code(str(answer)),
        "diff": work and views.detail(work).texts.get("diff"),
        "first prompt" if getattr(row, "turns", 0) > 1 else "prompt": texts.get("prompt"),
        "hint": detail.advice.text,
        "id": row.id,
        "folder": getattr(row, "worktree", None) or getattr(row, "cwd", None),
        "everything": detail.text(),
    }
    entries = [
        # What is pasted must not act on a terminal either.
        MenuItem(
            name, _about(safe := terminal_safe(str(text))), partial(_copy, console, name, safe)
        )
        for name, text in parts.items()
        if text
    ]
    return row_menu(console, "Copy", entries)


def _about(text: str) -> list[Span]:
    lines = text.strip().count("\n") + 1
    size = f"{formats.plural(lines, 'line')}  " if lines > 1 else ""
    return [Span(size, "dim"), span(terminal_safe(text[:200], one_line=True))]


def _copy(console: ConsoleHost, name: str, text: str) -> None:
    if len(text.encode()) > _MAX_BYTES:
        console.warn(f"That is over {_MAX_BYTES // 1000} kB, too much for a terminal. Export it.")
    else:
        console.app.copy_to_clipboard(text)
        console.notify_info(
            f"Sent to the clipboard: {name}, {formats.plural(len(text), 'character')}."
        )
