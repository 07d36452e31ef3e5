"""Finds the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from routedeck.core.text.terminal_safe import encodable

_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)
_ESCAPE = re.compile(r"\\\\|(?:\\u[dD][89abAB][0-9a-fA-F]{2})?\\u[0-9a-fA-F]{4}")


def json_in(reply: str) -> Any:
    """The first object or array: the whole reply, in its first fence, or between its braces."""
    return next(every_json_in(reply), None)


def every_json_in(reply: str) -> Iterator[Any]:
    """Every JSON value in the reply: the likeliest first, then later fences and the prose."""
    if (whole := _parsed(reply)) is not None:
        # A fence inside one of its strings is only text.
        yield whole
        return
    parts = _FENCE.split(reply)
    fences, prose = parts[1::2], parts[::2] if parts[1:] else []
    for candidate in (*fences[:1], _braces(reply), *fences[1:], *map(_braces, prose)):
        if (parsed := _parsed(candidate)) is not None:
            yield parsed


def with_characters(text: str) -> str:
    """JSON, whole or cut off, with the characters of its `\\uXXXX` escapes. Hidden ones stay."""

    def character(escape: re.Match[str]) -> str:
        decoded: str = json.loads(f'"{escape[0]}"')
        return decoded if decoded.isprintable() and decoded not in '"\\' else escape[0]

    return _ESCAPE.sub(character, text)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict | list):
            # JSON can encode a lone surrogate or an infinite number, and neither can be stored.
            return json.loads(encodable(json.dumps(value, ensure_ascii=False, allow_nan=False)))
    return None


def _braces(text: str) -> str:
    return text[text.find("{") : text.rfind("}") + 1]
