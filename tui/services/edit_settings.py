"""Edits config.toml or console.toml, from a starter if there is none yet."""

import os
from collections.abc import Callable
from pathlib import Path

from routedeck.bridges.agents import known_agents
from routedeck.core.config.discovery import discover
from routedeck.core.config.template import write_starter
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext
from routedeck.tui.services.editor import open_in_editor

_PREFERENCES = """\
# The console's theme and keys. Edits apply at once; docs/reference/commands.md lists the names.

# theme = "light"

# [keys]
# delegate = ["ctrl+n", "d"]
"""


@on_its_host("takes the terminal")
def edit_config(context: OperatorContext) -> bool:
    home = context.home
    return _edit(
        context, home.config, lambda: write_starter(home, discover(context.env, known_agents()))
    )


def edit_preferences(context: OperatorContext) -> bool:
    file = context.home.preferences
    return _edit(context, file, lambda: file.write_text(_PREFERENCES, encoding="utf-8"))


def _edit(context: OperatorContext, file: Path, start: Callable[[], object]) -> bool:
    """Edit the file, creating it with `start` if needed. Return whether it exists afterwards."""
    if os.path.lexists(file):
        open_in_editor(file)
        return True
    try:
        context.home.create()
        start()
        # Dated long ago, so that a save shows however coarse the file system's clock is.
        os.utime(file, (0, 0))
    except OSError as error:
        raise context.home.unwritable(error) from None
    try:
        open_in_editor(file)
    finally:
        # A config turns discovery off, so an unsaved starter must not stay.
        if file.exists() and not file.stat().st_mtime:
            file.unlink()
    return file.exists()
