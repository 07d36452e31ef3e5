"""Syntax colouring for code and diffs."""

import re
from collections.abc import Iterator
from functools import cache

from routedeck.tui.display.layout.text import Paragraph, Span, Tone, paragraphs, span, split_lines

# A few, by name: looking for any other would search the installed packages.
_LANGUAGES = {"python", "py", "javascript", "js", "typescript", "ts", "bash", "sh", "shell"}
_LANGUAGES |= {"json", "toml", "yaml", "go", "rust", "sql"}
_TONES: dict[str, Tone] = {
    "Token.Comment": "dim",
    "Token.Keyword": "info",
    "Token.Operator.Word": "info",
    "Token.Literal.String": "ok",
    "Token.Literal.Number": "warn",
    "Token.Name.Function": "accent",
    "Token.Name.Class": "accent",
    "Token.Name.Tag": "accent",
}
MAX_COLOURED_LINE = 300
_HUNK = re.compile(r"^@@ .*@@", re.MULTILINE)
_RAIL = Span("│ ", "border")


def is_diff(text: str) -> bool:
    return bool(_HUNK.search(text))


def code_lines(code: str, language: str) -> list[Paragraph]:
    """Colour a block of code, which must already be terminal-safe."""
    code, language = code.removesuffix("\n"), language.strip().lower()
    if language in ("diff", "patch") or (not language and is_diff(code)):
        return [line._replace(lead=[_RAIL, *line.lead]) for line in diff_lines(code)]
    lines = split_lines(_coloured(code, language))
    return [Paragraph(line, [_RAIL], exact=True) for line in lines]


def _coloured(code: str, language: str) -> Iterator[Span]:
    # A lexer's patterns can take quadratic time on a long line.
    if language not in _LANGUAGES or max(map(len, code.split("\n"))) > MAX_COLOURED_LINE:
        yield Span(code, "plain")
        return
    from pygments.lexers import get_lexer_by_name

    for kind, text in get_lexer_by_name(language, stripnl=False, ensurenl=False).get_tokens(code):
        yield Span(text, tone_of(kind))


@cache
def tone_of(kind: tuple[str, ...]) -> Tone:
    """Return the tone of one of Pygments' token types."""
    return next((tone for start, tone in _TONES.items() if str(kind).startswith(start)), "plain")


_DIFF: dict[str, Tone] = {"+": "ok", "-": "bad", "@": "info"}


def diff_lines(diff: str) -> list[Paragraph]:
    shown = []
    for line in diff.removesuffix("\n").split("\n"):
        tone = _DIFF.get(line[:1], "dim")
        shown += paragraphs(line[1:], tone, [span(line[:1], tone)])
    return exact_lines(shown)


def diff_size(diff: str) -> list[Span]:
    """Return the counts of added and removed lines, or nothing if the diff has no hunk."""
    hunks = f"\n{diff}".partition("\n@@")[2]
    added, removed = hunks.count("\n+"), hunks.count("\n-")
    return [Span(f"  +{added}", "ok"), Span(f" -{removed}", "bad")] if hunks else []


def exact_lines(lines: list[Paragraph]) -> list[Paragraph]:
    return [line._replace(exact=True) for line in lines]
