"""Colours the lines of a file's patch, lexing only as far as they are asked for."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

from routedeck.core.model.patches import PatchLine
from routedeck.tui.display.layout.code import MAX_COLOURED_LINE, tone_of
from routedeck.tui.display.layout.text import Span, Tone

_BLOCK = 400
"""Lexing starts anew after this many lines, so that a jump to the end stays quick."""
_PREFERRED = {"*.h": "c", "*.m": "objective-c", "*.pl": "perl", "*.s": "gas", "*.v": "verilog"}
# The first triple quote ends a line without opening a value or a docstring.
_CLOSES_A_STRING = re.compile(r'(?:(?!""").)*?(?:[\w.)`]|[^:\s]\s*\n[ \t]*)"""\n', re.DOTALL)


class Syntax:
    def __init__(self, name: str, lines: Sequence[PatchLine]) -> None:
        self._lexer, self._lines = _lexer_for(name), lines
        self._spans: dict[int, list[Span]] = {}
        self._lexing: dict[tuple[int, bool], Iterator[None]] = {}

    def spans(self, index: int) -> list[Span]:
        """Return one line's text in tones. It is not yet terminal-safe."""
        text = self._lines[index].text
        if self._lexer and index not in self._spans:
            start = index
            while start % _BLOCK and self._lines[start].sign != "@":
                start -= 1
            key = start, self._lines[index].sign == "-"
            for _ in self._lexing.setdefault(key, self._lex(self._lexer, *key)):
                if index in self._spans:
                    break
        spans = self._spans.get(index, [])
        # A long line is not lexed, and a lexer may drop characters.
        return spans if "".join(part.text for part in spans) == text else [Span(text, "plain")]

    def _lex(self, lexer: Lexer, start: int, old: bool) -> Iterator[None]:
        """Lex one side of a block, and pause after each line."""
        indexes = []
        for index in range(start, min(start - start % _BLOCK + _BLOCK, len(self._lines))):
            if (sign := self._lines[index].sign) == "@" and index > start:
                break
            if sign in (" ", "-" if old else "+"):
                indexes.append(index)
        texts = (self._lines[index].text for index in indexes)
        code = "".join(f"{text if len(text) <= MAX_COLOURED_LINE else ''}\n" for text in texts)
        # A hunk often begins inside a docstring, whose end would be read as its start.
        inside = lexer.name == "Python" and self._lines[start].new > 1
        if inside and _CLOSES_A_STRING.match(code) and code.count('"""') % 2:
            code, indexes = f'"""\n{code}', [-1, *indexes]
        remaining = iter(indexes)
        line: list[Span] = []
        for _, kind, token in lexer.get_tokens_unprocessed(code):
            *ended, rest = token.split("\n")
            for text in ended:
                self._spans.setdefault(next(remaining, -1), [*line, Span(text, _tone(kind))])
                line = []
                yield
            line.append(Span(rest, _tone(kind)))


def _tone(kind: tuple[str, ...]) -> Tone:
    """Strings are not green here, or they would look like added lines."""
    return "warn" if (tone := tone_of(kind)) == "ok" else tone


def _lexer_for(name: str) -> Lexer | None:
    path, aliases = PurePosixPath(name), _aliases()
    alias = aliases.get(path.name) or aliases.get(f"*{path.suffix.lower()}")
    return get_lexer_by_name(alias) if alias else None


@cache
def _aliases() -> dict[str, str]:
    """Map file name patterns to lexers. Pygments' own lookup searches every installed package."""
    found: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns if aliases else ():
            if pattern not in found or pattern[2:] in aliases:
                found[pattern] = aliases[0]
    return found | _PREFERRED
