"""Decides whether a warm session may take a follow-up that was sent with another environment."""

import re
from collections.abc import Mapping

from routedeck.core.text.redaction import is_secret_variable

# These differ between the shells and terminals of one user, and mean nothing to a child.
_INCIDENTAL = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|COLORTERM|WINDOWID|STY|PS\d|ROUTEDECK_RUN_TOKEN|"
    r"(TERM|TMUX|ITERM|KITTY|WEZTERM|ALACRITTY|ZELLIJ|VSCODE)(_\w+)?|\w+_TTY|"
    r"SSH_(CLIENT|CONNECTION)|\w+_SESSION(_ID|_KEY)?"
)


def needs_new_session(old: Mapping[str, str], new: Mapping[str, str], *, can_resume: bool) -> bool:
    """A session that cannot be resumed loses its state, so it ends only for a key or PATH."""
    return any(
        can_resume or name == "PATH" or is_secret_variable(name, value)
        for name, value in old.items() ^ new.items()
        if not _INCIDENTAL.fullmatch(name)
    )
