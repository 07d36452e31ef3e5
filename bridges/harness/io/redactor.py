"""Redacts every string from a harness file before it goes into a row."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from routedeck.core.text.redaction import StreamRedactor, redact

_MAX_NAME = 300
_MAX_EXCERPT = 160
_MAX_WORD = 16_384
_MAX_DEPTH = 24
_SPACE = re.compile(r"\s")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_CALLERS_OWN_KEYS = frozenset({"outputSchema", "code"})


class Redactor:
    def __init__(self, known: tuple[str, ...] = ()) -> None:
        self._known = known
        self.name = lru_cache(maxsize=4096)(self._name)
        """Cached, for ids, codes and models, which repeat from row to row."""

    def text(self, text: str) -> str:
        return redact(text, self._known)

    def texts(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.text, texts))

    def stream(self) -> StreamRedactor:
        return StreamRedactor(self._known)

    def start(self, text: str, length: int = _MAX_EXCERPT) -> str:
        """The redacted start of a text. Redacts before cutting, as half a secret is not found."""
        if len(text) > length:
            space = _SPACE.search(text, length, length + _MAX_WORD)
            text = text[: space.start() if space else length + _MAX_WORD]
        return redact(text, self._known)[:length]

    def maybe(self, name: str | None) -> str | None:
        return None if name is None else self.name(name)

    def json(self, value: Any, *, rename: bool = True, depth: int = 0) -> Any:
        """Redacts any JSON value, and converts its keys to snake_case."""
        if isinstance(value, str):
            return self.text(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if depth >= _MAX_DEPTH:
            return "[nested too deeply]"
        if not isinstance(value, dict):
            return [self.json(item, rename=rename, depth=depth + 1) for item in value]
        return {
            _HUMP.sub("_", self.name(key)).lower() if rename else self.name(key): self.json(
                item, rename=rename and key not in _CALLERS_OWN_KEYS, depth=depth + 1
            )
            for key, item in value.items()
        }

    def picked(self, source: Any, keys: str) -> dict[str, Any]:
        """Only the named keys, redacted, so that a newer plugin's text cannot pass as metadata."""
        fields: Mapping[str, Any] = source if isinstance(source, dict) else {}
        picked: dict[str, Any] = self.json({key: fields.get(key) for key in keys.split()})
        return picked

    def _name(self, name: str) -> str:
        return self.start(name, _MAX_NAME)
