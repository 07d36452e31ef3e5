"""The help page: the current keys, the filter terms and the glyphs."""

from collections.abc import Iterator, Sequence

from textual.binding import Binding

from routedeck.tui.console.host import ConsoleHost
from routedeck.tui.console.pages.page import PageScreen
from routedeck.tui.console.state import keys
from routedeck.tui.display.layout import glyphs
from routedeck.tui.display.layout.blocks import LazyBlock, abreast, wrapped
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    Tone,
    blank,
    fit,
    span,
    width_of,
)

_KEY_WIDTH, _MARK_WIDTH = 9, 12
_COLUMN_WIDTH, _MAX_COLUMNS = 38, 4
_TERMS = {
    "a word": "Id, intent, route, folder…",
    "state:": "failed, or lost,unknown",
    "role:": "review, explore…",
    "source:": "local or harness",
    "project:": "A part of the folder's path",
    "said:": "In a prompt or an answer",
}

_SHARED_READING = (
    keys.ACTIONS["filter"]._replace(does="Find a phrase in the code"),
    keys.ACTIONS["next_pane"],
    keys.ACTIONS["zoom"]._replace(does="Hide or show the files"),
    keys.ACTIONS["back"]._replace(does="Leave the diff"),
)
_SHARED_ACTING = (
    keys.ACTIONS["send"]._replace(does="Send the comments in one turn"),
    *(keys.ACTIONS[name] for name in ("review", "land", "apply")),
)
_READING_A_RACE = (
    keys.ACTIONS["next_pane"]._replace(does="To the next attempt"),
    keys.ACTIONS["diff"],
    keys.ACTIONS["follow"]._replace(does="Transcripts, or changes"),
    keys.ACTIONS["back"]._replace(does="Leave the race"),
)
_ACTING_IN_A_RACE = (
    keys.ACTIONS["versions"]._replace(does="Compare two attempts"),
    *(keys.ACTIONS[name] for name in ("land", "apply", "discard", "send", "review")),
    keys.ACTIONS["cancel"]._replace(does="Stop the race"),
)


class _Columns(LazyBlock):
    """Groups of paragraphs, in as many balanced columns as fit."""

    def __init__(self, groups: list[list[Paragraph]]) -> None:
        self._groups = groups

    def lay_out(self, width: int) -> Iterator[Line]:
        count = min(max(1, width // _COLUMN_WIDTH), _MAX_COLUMNS)
        columns: list[list[Line]] = [[] for _ in range(count)]
        for group in self._groups:
            column = min(columns, key=len)
            column += wrapped([GAP, *group] if column else group, width // count - 1)
        return abreast(columns, [width // count] * count, blank(0))


class Help(PageScreen):
    BINDINGS = [Binding("question_mark,f1", "close", show=False)]

    def __init__(
        self, console: ConsoleHost, *, in_a_diff: bool = False, in_a_race: bool = False
    ) -> None:
        super().__init__()
        self._host, self._in_a_diff, self._in_a_race = console, in_a_diff, in_a_race

    def on_mount(self) -> None:
        offered, keymap = {*self._host.ACTIONS, *keys.MOVES}, self._host.keymap

        def entries(group: Sequence[keys.Action]) -> list[Paragraph]:
            return [_entry(_spelled(keymap.keys[action.name]), action.does) for action in group]

        groups = {
            name: entries(group) for name, group in keys.GROUPS.items() if offered >= set(group)
        }
        groups["Marks"] = list(_legend())
        groups["Filter terms"] = [_entry(*pair) for pair in _TERMS.items()]
        if offered.issuperset(keys.OPERATING):
            groups["When asked"] = entries(keys.ANSWERS)
        if self._in_a_diff:
            groups = {"Read the diff": entries([*keys.READING_A_DIFF, *_SHARED_READING])}
            if offered.issuperset(keys.OPERATING):
                groups["Act"] = entries([*keys.ACTING_IN_A_DIFF, *_SHARED_ACTING])
            groups["Move"] = entries(keys.MOVES)
        if self._in_a_race:
            groups = {"Read the race": entries(_READING_A_RACE), "Move": entries(keys.MOVES)}
            if offered.issuperset(keys.OPERATING):
                groups["Act"] = entries(_ACTING_IN_A_RACE)
        headed = [[Paragraph([Span(name, "heading")]), *lines] for name, lines in groups.items()]
        self.body.show([_Columns(headed)])
        self.set_title([Span("Keys", "accent")])


def _spelled(own: tuple[str, ...]) -> str:
    return " ".join(keys.spelled(key) for key in own[:2] if key.isascii() or key == own[0])


def _entry(key: str, does: str) -> Paragraph:
    lead = [span(f"{key} ", "accent")]
    return Paragraph(
        [Span(does, "plain")], lead if key[_KEY_WIDTH - 1 :] else fit(lead, _KEY_WIDTH)
    )


def _legend() -> Iterator[Paragraph]:
    meanings: dict[str, tuple[Tone, list[str]]] = {}
    for status, mark in glyphs.STATUS.items():
        meanings.setdefault(mark.text, (mark.tone, []))[1].append(status)
    meanings |= {"▲": ("warn", ["a warning"]), "h": ("info", ["from DeepSeek Harness; shown only"])}
    lines = [
        [Span(f"{glyph} ", tone), Span(", ".join(names), "plain")]
        for glyph, (tone, names) in meanings.items()
    ]
    short = [fit(line, _MARK_WIDTH) for line in lines if width_of(line) < _MARK_WIDTH]
    for at in range(0, len(short), 3):
        yield Paragraph([part for line in short[at : at + 3] for part in line])
    yield from (Paragraph(line) for line in lines if width_of(line) >= _MARK_WIDTH)
