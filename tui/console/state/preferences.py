"""console.toml: the theme and the keys. It is a separate file, so a mistake in it stops no work."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from routedeck.core.base.home import Home
from routedeck.core.config.backend_settings import Settings
from routedeck.core.config.documents import raise_issues
from routedeck.core.config.load import read_settings
from routedeck.core.config.validation import ValidationIssue, choose
from routedeck.themes.palettes import PALETTES, Palette
from routedeck.tui.console.state.keys import remapping_issues
from routedeck.tui.display.notifications import Method

_COLOUR = "#[0-9a-fA-F]{6}|default|(bright_)?(black|red|green|yellow|blue|magenta|cyan|white)"


class Preferences(Settings, frozen=True, kw_only=True):
    theme: str = "dark"
    notifications: Method = "auto"
    keys: dict[str, str | tuple[str, ...]] = {}
    themes: dict[str, dict[str, str]] = {}
    """Each names its `base`, and the colours in which it differs."""

    def palettes(self) -> dict[str, Palette]:
        palettes = dict(PALETTES)
        for name, table in self.themes.items():
            colours = {key: value for key, value in table.items() if key != "base"}
            palettes[name] = PALETTES[_base(name, table)]._replace(**colours)
        return palettes


def read_preferences(path: Path) -> Preferences:
    preferences = read_settings(path, Preferences)
    raise_issues(path, [*remapping_issues(preferences.keys), *_theme_issues(preferences)])
    return preferences


def remember_theme(home: Home, name: str) -> None:
    """Save the theme's name, keeping the file's other content and any symlink to it."""
    import tomlkit

    read_preferences(home.preferences)
    path = home.preferences.resolve()
    try:
        home.create()
        document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
        document["theme"] = name
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise home.unwritable(error) from None


def _base(name: str, table: dict[str, str]) -> str:
    return table.get("base", name if name in PALETTES else "dark")


def _theme_issues(preferences: Preferences) -> Iterator[ValidationIssue]:
    names = dict.fromkeys([*PALETTES, *preferences.themes])
    if preferences.theme not in names:
        yield ValidationIssue(("theme",), "is unknown", choose(preferences.theme, names))
    for name, table in preferences.themes.items():
        for key, value in table.items():
            issue = partial(ValidationIssue, ("themes", name, key))
            if key == "base":
                if value not in PALETTES:
                    yield issue("is unknown", choose(value, PALETTES))
            elif key not in Palette._fields:
                yield issue("is unknown", choose(key, Palette._fields))
            elif not re.fullmatch(_COLOUR, value):
                yield issue("is not a colour", 'Write it as "#5cc8e6", "cyan" or "default".')
