"""Sends a prompt so that the agent takes all of it as text."""

import base64
import contextlib
import re
from pathlib import Path
from typing import Any

from routedeck.core.backend import SessionSpec
from routedeck.core.text.drawable import encodable

_UNSEEN = "\N{WORD JOINER}"
_MENTION = re.compile(r"@(?=[^\s@])")
_ELSEWHERE = (
    "[The folder to work in is {folder}, whatever else you were told. Only the tools of the MCP "
    "server `folder` reach it. If it has an AGENTS.md, that holds its conventions.]\n\n"
)


def blocks(prompt: str, spec: SessionSpec, *, first: bool, outside: bool) -> list[dict[str, Any]]:
    if first and outside and spec.tools != frozenset():
        prompt = _ELSEWHERE.format(folder=spec.cwd.absolute()) + prompt
    content = [{"type": "text", "text": encodable(_inert(prompt, spec.cwd))}]
    for image in spec.images if first else ():
        data = base64.b64encode(image.data).decode()
        content.append({"type": "image", "mimeType": image.media_type, "data": data})
    return content


def _inert(prompt: str, cwd: Path) -> str:
    """Agents run `/name` as a command, and attach the file that `@name` names, whatever it holds.

    A model may copy what it reads, so `@dataclass` and the like stay as they are.
    """
    names: set[str] = set()
    if "@" in prompt:
        with contextlib.suppress(OSError):
            names = {re.split(r"\W", entry.name)[0].casefold() for entry in cwd.iterdir()}
    word = re.compile(r"\w*")

    def defused(at: re.Match[str]) -> str:
        start = word.match(prompt, at.end())
        return "@" if start and start[0] and start[0].casefold() not in names else "@" + _UNSEEN

    return (_UNSEEN if prompt.lstrip().startswith("/") else "") + _MENTION.sub(defused, prompt)
