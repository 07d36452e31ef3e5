"""The console's colour palettes. A colour is #rrggbb or the name of an ANSI colour."""

from pathlib import Path
from typing import NamedTuple

from textual.color import Color
from textual.theme import Theme

STYLESHEET = Path(__file__).with_name("console.tcss")
SCREENS_STYLESHEET = STYLESHEET.with_name("screens.tcss")


class Palette(NamedTuple):
    background: str
    surface: str
    """Behind bars and dialogs."""
    cursor: str
    """Behind the selected row. The same as the background means reverse video."""
    border: str
    plain: str
    strong: str
    dim: str
    """If it equals `plain`, the terminal's faint attribute is used."""
    accent: str
    info: str
    ok: str
    warn: str
    bad: str

    def tint(self, colour: str, *, strong: bool) -> str | None:
        """Return the background tinted with a colour. None for ANSI colours, which are unknown."""
        if not (colour.startswith("#") and self.background.startswith("#")):
            return None
        return Color.parse(self.background).blend(Color.parse(colour), 0.26 if strong else 0.11).hex

    def theme(self, name: str) -> Theme:
        css = Palette(*(value if value.startswith("#") else f"ansi_{value}" for value in self))
        is_ansi = css != self
        return Theme(
            name=name,
            ansi=is_ansi,
            dark=is_ansi or Color.parse(css.background).brightness < 0.5,
            primary=css.accent,
            secondary=css.info,
            accent=css.accent,
            success=css.ok,
            warning=css.warn,
            error=css.bad,
            foreground=css.plain,
            background=css.background,
            surface=css.surface,
            panel=css.cursor,
            variables={
                "deck-surface": css.surface,
                "deck-border": css.border,
                "deck-dim": css.dim,
                **dict.fromkeys(("scrollbar", "scrollbar-hover", "scrollbar-active"), css.dim),
                **{
                    f"scrollbar-background{state}": css.surface
                    for state in ("", "-hover", "-active")
                },
                "ansi-background": css.background,
                "ansi-foreground": css.plain,
            },
        )


NO_COLOUR = Palette(*["default"] * len(Palette._fields))
PALETTES = {
    "dark": Palette(
        background="#11151c",
        surface="#1a202b",
        cursor="#232e40",
        border="#364154",
        plain="#c9d1de",
        strong="#f0f4fa",
        dim="#8b97ac",
        accent="#5cc8e6",
        info="#a9a1f7",
        ok="#72d297",
        warn="#ecbe6a",
        bad="#f4808a",
    ),
    "light": Palette(
        background="#fcfcfa",
        surface="#eff1f4",
        cursor="#dde8f5",
        border="#b9c1cd",
        plain="#2b3340",
        strong="#0d1219",
        dim="#5a6577",
        accent="#07679a",
        info="#5c47c2",
        ok="#17703d",
        warn="#8a5700",
        bad="#b92638",
    ),
    "high-contrast": Palette(
        background="#000000",
        surface="#000000",
        cursor="#000000",
        border="#d0d0d0",
        plain="#ffffff",
        strong="#ffffff",
        dim="#d0d0d0",
        accent="#00ffff",
        info="#d7b8ff",
        ok="#4dff88",
        warn="#ffff00",
        bad="#ff9494",
    ),
    # Good, warning and bad are blue, yellow and orange, which differ in lightness too.
    "colour-blind": Palette(
        background="#12141a",
        surface="#1b1e27",
        cursor="#252a37",
        border="#3c4252",
        plain="#cfd3dc",
        strong="#f5f7fb",
        dim="#9199a9",
        accent="#b5ecf5",
        info="#c9b6e8",
        ok="#4aa8ff",
        warn="#f7ea5c",
        bad="#f07a3a",
    ),
    "ansi": NO_COLOUR._replace(accent="cyan", info="magenta", ok="green", warn="yellow", bad="red"),
}
