"""Finds JSON objects anywhere in a text, in one pass, and accepts the usual mistakes of models.

Accepted: stray or missing commas, comments, line breaks and unknown escapes in strings, and
Python's True, False and None. An object that is cut off or ambiguous is never completed by a guess.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from routedeck.core.text.terminal_safe import encodable

MAX_DEPTH = 40

_START = re.compile(r'\{(?=\s*+["/])')
_TOKEN = re.compile(
    r'[\s,]*+(?:(?P<string>"(?:[^"\\]++|\\.)*+")|(?P<mark>[][{}:])'
    r"|(?P<comment>//[^\n{}]*+|/\*[^*{}]*+\*/)"
    r"|(?P<number>-?\d[\d.eE+-]*+)|(?P<word>true|false|null|True|False|None))",
    re.DOTALL,
)
_ESCAPE = re.compile(r'(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])|\\')
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_COLON = object()


class Found(NamedTuple):
    start: int
    end: int
    value: dict[str, Any]


def objects_in(text: str) -> Iterator[Found]:
    """The outermost complete objects, in order. A broken one yields the complete ones inside."""
    position = 0
    while start := _START.search(text, position):
        found, position = _scan(text, start.start())
        yield from found


def _scan(text: str, position: int) -> tuple[list[Found], int]:
    """Reads one object. Returns the complete objects found, and where the search continues."""
    found: list[Found] = []
    stack: list[tuple[int, list[Any]]] = []
    resume = position + 1
    while len(stack) <= MAX_DEPTH and (token := _TOKEN.match(text, position)):
        kind = token.lastgroup or ""
        spelled, start, position = token[kind], token.start(kind), token.end()
        # An unclosed string may contain the brace that opens the next object.
        resume = start + 1 if kind == "string" else position
        if kind == "comment":
            continue
        if spelled in ("{", "["):
            stack.append((start, []))
            continue
        if spelled in ("}", "]"):
            start, items = stack.pop()
            value: Any = items if spelled == "]" else _object(items)
            if value is None or text[start] + spelled not in ("{}", "[]"):
                break
            if isinstance(value, dict):
                while found and found[-1].start > start:
                    found.pop()
                found.append(Found(start, position, value))
            elif _COLON in items:
                break
            if not stack:
                break
        else:
            value = _scalar(kind, spelled)
        stack[-1][1].append(value)
    return found, resume


def _scalar(kind: str, spelled: str) -> Any:
    if kind == "string":
        repaired = _ESCAPE.sub(lambda escape: escape[1] or "\\\\", spelled)
        return encodable(json.loads(repaired, strict=False))
    if kind == "number":
        return spelled  # Numbers are only displayed, so they stay text.
    return _COLON if kind == "mark" else _WORDS[spelled.lower()]


def _object(items: list[Any]) -> dict[str, Any] | None:
    """Builds a dict, or None if the items are not pairs. Lists under a repeated key are joined."""
    if len(items) % 3:
        return None
    pairs: dict[str, Any] = {}
    for key, colon, value in zip(items[::3], items[1::3], items[2::3], strict=True):
        if not isinstance(key, str) or colon is not _COLON or value is _COLON:
            return None
        if isinstance(value, list) and isinstance(pairs.get(key), list):
            pairs[key] += value
        elif pairs.setdefault(key, value) != value:
            return None
    return pairs
