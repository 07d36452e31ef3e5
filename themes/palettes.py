"""The console's colours."""

from pathlib import Path
from typing import NamedTuple

from textual.theme import Theme

STYLESHEET = Path(__file__).with_name("console.tcss")


class Palette(NamedTuple):
    name: str
    dark: bool
    background: str
    surface: str
    cursor: str
    border: str
    plain: str
    strong: str
    dim: str
    accent: str
    info: str
    ok: str
    warn: str
    bad: str

    def theme(self) -> Theme:
        return Theme(
            name=self.name,
            dark=self.dark,
            primary=self.accent,
            secondary=self.info,
            accent=self.accent,
            success=self.ok,
            warning=self.warn,
            error=self.bad,
            foreground=self.plain,
            background=self.background,
            surface=self.surface,
            panel=self.cursor,
            variables={"deck-border": self.border, "deck-dim": self.dim},
        )


DARK = Palette(
    name="routedeck-dark",
    dark=True,
    background="#11151c",
    surface="#1a202b",
    cursor="#283449",
    border="#364154",
    plain="#c9d1de",
    strong="#f0f4fa",
    dim="#8490a5",
    accent="#5cc8e6",
    info="#a9a1f7",
    ok="#72d297",
    warn="#ecbe6a",
    bad="#f4808a",
)
