"""Takes docs/screenshot.svg from the real demo: `uv run python -m docs.screenshot`.

Lines are drawn as shapes and each word is placed by itself, so any monospace font will do.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

from pyte.screens import Char

from routedeck.themes.palettes import PALETTES
from tests.kit.sandbox import ROUTEDECK
from tests.kit.terminal import Terminal

DARK = PALETTES["dark"]
COLUMNS, ROWS = 120, 31
WIDTH, HEIGHT, MARGIN = 9, 20, 10
FONTS = "ui-monospace, Menlo, 'DejaVu Sans Mono', 'Liberation Mono', Consolas, monospace"
# From the middle of a cell: the path, and its thickness.
STROKES = {
    "─": ("m-4.5 0h9", 1),
    "│": ("m0 -10v20", 1),
    "╭": ("m0 10v-5.5q0 -4.5 4.5 -4.5", 1),
    "╮": ("m0 10v-5.5q0 -4.5 -4.5 -4.5", 1),
    "╰": ("m0 -10v5.5q0 4.5 4.5 4.5", 1),
    "╯": ("m0 -10v5.5q0 4.5 -4.5 4.5", 1),
    "├": ("m0 -10v20m0 -10h4.5", 1),
    "└": ("m0 -10v10h4.5", 1),
    "━": ("m-4.5 0h9", 3),
    "╌": ("m-3 0h6", 1),
    "▎": ("m-3 -10v20", 3),
    "▐": ("m2 -10v20", 4),
}


def capture() -> list[list[Char]]:
    with Terminal([ROUTEDECK, "demo"], env={"LANG": "C.UTF-8"}, size=(COLUMNS, ROWS)) as demo:
        moment = "partial ▸ revising", "total() now rounds", "asks: edit auth.py", "no tool call"
        demo.wait_for(*moment, seconds=90)
        return demo.cells


def backgrounds(y: int, row: list[Char]) -> Iterator[str]:
    x = 0
    for colour, run in itertools.groupby(cell.bg for cell in row):
        width = len(list(run)) * WIDTH
        if f"#{colour}" != DARK.background:
            yield f'<rect x="{x}" y="{y}" width="{width}" height="{HEIGHT}" fill="#{colour}"/>'
        x += width


def ink(y: int, row: list[Char]) -> Iterator[str]:
    def look(cell: Char) -> tuple[str, bool, str]:
        in_a_word = cell.data.isascii() and cell.data != " "
        return cell.fg, cell.bold, "" if in_a_word else cell.data

    x = 0
    for (colour, bold, glyph), run in itertools.groupby(row, look):
        text = "".join(cell.data for cell in run)
        width = len(text) * WIDTH
        if glyph in STROKES:
            stroke, thickness = STROKES[glyph]
            middles = (x + WIDTH * (at + 0.5) for at in range(len(text)))
            path = "".join(f"M{middle} {y + HEIGHT / 2}{stroke}" for middle in middles)
            yield f'<path d="{path}" stroke="#{colour}" stroke-width="{thickness}" fill="none"/>'
        elif glyph != " ":
            style = f'fill="#{colour}"' + ' font-weight="bold"' * bold
            yield f'<text x="{x}" y="{y + 15}" textLength="{width}" {style}>{escape(text)}</text>'
        x += width


def as_svg(cells: list[list[Char]]) -> str:
    size = f'width="{COLUMNS * WIDTH + 2 * MARGIN}" height="{ROWS * HEIGHT + 2 * MARGIN}"'
    box = f"0 0 {COLUMNS * WIDTH + 2 * MARGIN} {ROWS * HEIGHT + 2 * MARGIN}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{box}" {size}>',
        "<title>routedeck demo: a review in its first revision, on scripted stand-ins</title>",
        f'<rect {size} rx="8" fill="{DARK.background}"/>',
        f'<g transform="translate({MARGIN} {MARGIN})" font-family="{FONTS}" font-size="15">',
        *(
            "".join([*backgrounds(y * HEIGHT, row), *ink(y * HEIGHT, row)])
            for y, row in enumerate(cells)
        ),
        "</g></svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".svg").write_text(as_svg(capture()), encoding="utf-8")
