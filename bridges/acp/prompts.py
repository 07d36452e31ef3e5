"""Builds a prompt's content blocks so that the agent treats all of it as text."""

import contextlib
import re
from pathlib import Path
from typing import Any

from routedeck.core.model.backend import SessionSpec
from routedeck.core.text.terminal_safe import encodable

_JOINER = "\N{WORD JOINER}"
_MENTION = re.compile(r"@(?=[^\s@])(\w*)")
_ELSEWHERE = (
    "[The folder to work in is {folder}, whatever else you were told. Only the tools of the MCP "
    "server `folder` reach it.]\n\n"
)


def blocks(prompt: str, spec: SessionSpec, *, first: bool, outside: bool) -> list[dict[str, Any]]:
    if first and outside and spec.tools != frozenset():
        prompt = _ELSEWHERE.format(folder=spec.cwd.absolute()) + prompt
    content = [{"type": "text", "text": encodable(_as_plain_text(prompt, spec.cwd))}]
    for image in spec.images if first else ():
        content.append({"type": "image", "mimeType": image.media_type, "data": image.base64})
    return content


def _as_plain_text(prompt: str, cwd: Path) -> str:
    """Disables `/name` commands and `@name` file attachments with an invisible character.

    A model may copy what it reads, so `@dataclass` and the like stay unchanged.
    """
    text = prompt
    if "@" in prompt:
        names: set[str] = set()
        with contextlib.suppress(OSError):
            names = {re.split(r"\W", entry.name)[0].casefold() for entry in cwd.iterdir()}
        text = re.sub(r"\S+", lambda word: _without_mentions(word[0], names), prompt)
    return _JOINER + text if text.lstrip().startswith("/") else text


def _without_mentions(word: str, names: set[str]) -> str:
    climbs = "/.." in word  # with `..`, a name that is not a file can still lead to one

    def disabled(mention: re.Match[str]) -> str:
        name = mention[1]
        return f"@{_JOINER}{name}" if climbs or not name or name.casefold() in names else f"@{name}"

    return _MENTION.sub(disabled, word)
