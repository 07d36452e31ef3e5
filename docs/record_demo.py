"""Records the real demo in a terminal as docs/demo.svg: `uv run python -m docs.record_demo`.

The frames lie on one strip, which a CSS animation moves. Equal lines are stored once. Borders are
drawn as shapes and each word is placed by itself, so any monospace font will do.
"""

import itertools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from pyte.screens import Char

from routedeck.themes.palettes import PALETTES
from tests.kit.sandbox import ROUTEDECK
from tests.kit.terminal import Terminal

DARK = PALETTES["dark"]
COLUMNS, ROWS = 104, 28
WIDTH, HEIGHT, MARGIN = 9, 20, 10
FRAME_SECONDS = 0.25
STEP_SECONDS = 4
"""A step that took longer is played faster, so that a busy machine gives the same film."""
FIRST, STILL, LAST = "Each agent must", "finds a bug", "Your turn: "
"""Captions. The still is shown where animations are off."""
FONTS = "ui-monospace, Menlo, 'DejaVu Sans Mono', 'Liberation Mono', Consolas, monospace"
# From the middle of a cell: the path, and its thickness.
STROKES = {
    "│": ("m0 -10v20", 1),
    "╭": ("m0 10v-5.5q0 -4.5 4.5 -4.5", 1),
    "╮": ("m0 10v-5.5q0 -4.5 -4.5 -4.5", 1),
    "╰": ("m0 -10v5.5q0 4.5 4.5 4.5", 1),
    "╯": ("m0 -10v5.5q0 4.5 -4.5 4.5", 1),
    "├": ("m0 -10v20m0 -10h4.5", 1),
    "└": ("m0 -10v10h4.5", 1),
    "▌": ("m-2 -10v20", 4),
    "╌": ("m-3 0h6", 1),
    "▎": ("m-3 -10v20", 3),
    "▐": ("m2 -10v20", 4),
}
RULES = {"─": 1, "━": 3}
Row = tuple[Char, ...]


class Frame(NamedTuple):
    rows: tuple[Row, ...]
    seconds: float

    @property
    def caption(self) -> str:
        return text_of(self.rows[1])


def text_of(row: Row) -> str:
    return "".join(cell.data for cell in row)


def record() -> list[Frame]:
    frames: list[Frame] = []
    env = {"LANG": "C.UTF-8", "PATH": os.environ["PATH"]}
    with Terminal([ROUTEDECK, "demo"], env=env, size=(COLUMNS, ROWS)) as demo:
        demo.wait_for(FIRST, "probing", seconds=90)
        while not (frames and LAST in frames[-1].caption):
            started, rows = time.monotonic(), tuple(map(tuple, demo.cells))
            text = "\n".join(map(text_of, rows))
            assert "Your turn." not in text and "stand-ins" in text, text
            assert tempfile.gettempdir() not in text and str(Path.home()) not in text, text
            time.sleep(FRAME_SECONDS)
            frames.append(Frame(rows, time.monotonic() - started))
        return [*frames[:-1], Frame(tuple(map(tuple, demo.cells)), STEP_SECONDS)]


def edited(frames: list[Frame]) -> Iterator[Frame]:
    """Shortens long steps, joins equal frames, and drops those of a screen that is opening."""
    for _, group in itertools.groupby(frames, lambda frame: frame.caption):
        step = [frame for frame in group if text_of(frame.rows[2]).strip()]
        scale = min(1, STEP_SECONDS / sum(frame.seconds for frame in step))
        for rows, equal in itertools.groupby(step, lambda frame: frame.rows):
            yield Frame(rows, scale * sum(frame.seconds for frame in equal))


def backgrounds(row: Row) -> Iterator[str]:
    x = 0
    for colour, run in itertools.groupby(cell.fg if cell.reverse else cell.bg for cell in row):
        width = len(list(run)) * WIDTH
        if f"#{colour}" != DARK.background:
            yield f'<path d="M{x} 0h{width}v{HEIGHT}H{x}" fill="#{colour}"/>'
        x += width


def ink(row: Row) -> Iterator[str]:
    def look(cell: Char) -> tuple[str, bool, str]:
        in_a_word = cell.data.isascii() and cell.data != " "
        return cell.bg if cell.reverse else cell.fg, cell.bold, "" if in_a_word else cell.data

    x, words = 0, dict[str, str]()
    for (colour, bold, glyph), run in itertools.groupby(row, look):
        text = "".join(cell.data for cell in run)
        width, stroke = len(text) * WIDTH, f'stroke="#{colour}" stroke-width='
        if glyph in RULES:
            yield f'<path d="M{x} {HEIGHT // 2}h{width}" {stroke}"{RULES[glyph]}"/>'
        elif glyph in STROKES:
            shape, thickness = STROKES[glyph]
            middles = (x + WIDTH * (at + 0.5) for at in range(len(text)))
            path = "".join(f"M{middle} {HEIGHT // 2}{shape}" for middle in middles)
            yield f'<path d="{path}" {stroke}"{thickness}"/>'
        elif glyph != " ":
            style = f'fill="#{colour}"' + ' font-weight="bold"' * bold
            word = f'<text x="{x}" y="15" textLength="{width}">{escape(text)}</text>'
            words[style] = words.get(style, "") + word
        x += width
    yield from (f"<g {style}>{text}</g>" for style, text in words.items())


def as_svg(frames: list[Frame]) -> str:
    width, height = COLUMNS * WIDTH + 2 * MARGIN, ROWS * HEIGHT + 2 * MARGIN
    rows = dict.fromkeys(row for frame in frames for row in frame.rows)
    names = {row: f"r{number}" for number, row in enumerate(rows)}
    *starts, total = itertools.accumulate((frame.seconds for frame in frames), initial=0)
    moves = [f"transform:translateX({-number * width}px)" for number in range(len(frames))]
    still = max((one.seconds, at) for at, one in enumerate(frames) if STILL in one.caption)[1]

    def picture(number: int, frame: Frame) -> str:
        uses = (f'<use href="#{names[row]}" y="{y * HEIGHT}"/>' for y, row in enumerate(frame.rows))
        return f'<g transform="translate({number * width + MARGIN} {MARGIN})">{"".join(uses)}</g>'

    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}">',
        "<title>routedeck demo, with scripted stand-in agents</title>",
        f"<style>#film{{{moves[still]};animation:play {total:.1f}s step-end infinite}}",
        "@media (prefers-reduced-motion){#film{animation:none}}",
        "@keyframes play{",
        *(f"{at / total:.2%}{{{move}}}" for at, move in zip(starts, moves, strict=True)),
        "}</style><defs>",
        *(f'<g id="{names[row]}">{"".join([*backgrounds(row), *ink(row)])}</g>' for row in rows),
        f'</defs><rect width="{width}" height="{height}" rx="8" fill="{DARK.background}"/>',
        f'<g id="film" fill="none" font-family="{FONTS}" font-size="15">',
        *itertools.starmap(picture, enumerate(frames)),
        "</g></svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    film = as_svg(list(edited(record())))
    Path(__file__).with_name("demo.svg").write_text(film, encoding="utf-8")
