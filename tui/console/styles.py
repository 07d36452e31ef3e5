"""Parses each stylesheet once, and only when it is needed."""

from typing import Any

from textual.app import App
from textual.screen import Screen
from textual.theme import Theme
from textual.widget import AwaitMount

from routedeck.themes.palettes import SCREENS_STYLESHEET, STYLESHEET


class StyledApp(App[None], inherit_bindings=False):
    CSS_PATH = STYLESHEET
    _parsed_for = ""

    def use_theme(self, theme: Theme) -> None:
        """Textual redraws for a new name only, so a name must stand for one set of colours."""
        self.register_theme(theme)
        self.theme = theme.name
        if not self.stylesheet.source:
            self.stylesheet.set_variables(self.get_css_variables())
            self._parsed_for = theme.name

    def refresh_css(self, animate: bool = True) -> None:
        # At the start Textual asks for this, and for its layout, although nothing has changed.
        if self.theme != self._parsed_for:
            self._parsed_for = self.theme
            super().refresh_css(animate)

    def _get_screen(self, screen: Screen[Any] | str) -> tuple[Screen[Any], AwaitMount]:
        # A screen's own CSS_PATH would make Textual parse every other stylesheet again.
        if not self.stylesheet.has_source(str(SCREENS_STYLESHEET)):
            self.stylesheet.read(SCREENS_STYLESHEET)
            self.stylesheet.parse()
        return super()._get_screen(screen)
