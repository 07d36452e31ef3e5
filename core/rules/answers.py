"""Finds the JSON in a model's reply."""

import json
import re
from collections.abc import Iterator
from typing import Any

from routedeck.core.text.drawable import encodable

_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)


def json_in(reply: str) -> Any:
    """The first object or array: in the first fence, the whole reply, or between its braces."""
    return next(every_json_in(reply), None)


def every_json_in(reply: str) -> Iterator[Any]:
    """Later fences and the prose around them come last, for a reply that quotes code first."""
    parts = _FENCE.split(reply)
    fences, prose = parts[1::2], parts[::2] if parts[1:] else []
    for candidate in (*fences[:1], reply, _braces(reply), *fences[1:], *map(_braces, prose)):
        try:
            parsed = json.loads(candidate, parse_constant=_reject_constant)
            if isinstance(parsed, dict | list):
                # An escape in the JSON can spell a lone surrogate, which cannot be stored.
                yield json.loads(encodable(json.dumps(parsed, ensure_ascii=False)))
        except (ValueError, RecursionError):
            continue


def _braces(text: str) -> str:
    return text[text.find("{") : text.rfind("}") + 1]


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")
