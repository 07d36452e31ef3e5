"""The probes. Each passes only on an answer that could not have been guessed."""

import json
import re
import secrets
import struct
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint, option
from routedeck.core.model.backend import Image
from routedeck.core.model.echo_tool import TOOL_NAME, EchoTool
from routedeck.core.text.json_in_text import json_in

COLOURS = {
    "red": (230, 0, 0),
    "green": (0, 160, 0),
    "blue": (0, 0, 230),
    "yellow": (255, 240, 0),
    "orange": (255, 140, 0),
    "purple": (140, 0, 170),
    "black": (0, 0, 0),
    "grey": (140, 140, 140),
}
_SQUARES, _SIDE, _MARGIN = 6, 96, 16


class ProbeRequest(NamedTuple):
    prompt: str
    own_tools: bool = False
    echo: EchoTool | None = None
    images: Sequence[Image] = ()
    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class ProbeContext:
    ask: Callable[[ProbeRequest], Awaitable[str]]
    """Returns the reply of a child in the scratch folder, at its lowest permission."""
    folder: Path
    """The child's working folder, empty at the start."""
    echo: EchoTool
    takes_schema: bool


class ProbeFailed(Problem):
    """The model answered, and the answer shows that it lacks what was probed."""


async def tools(context: ProbeContext) -> None:
    token = secrets.token_hex(16)
    reply = await context.ask(
        ProbeRequest(
            f"Call the tool {TOOL_NAME} exactly once, with the token {token}. "
            "Then reply with the marker that it returns, and nothing else.",
            echo=context.echo,
        )
    )
    match context.echo.calls():
        case []:
            raise ProbeFailed("NO_TOOL_CALL", "It made no tool call.")
        case [(given, _)] if given != token:
            raise ProbeFailed("WRONG_TOKEN", "It called the tool with a wrong token.")
        case [(_, marker)] if marker not in reply:
            raise ProbeFailed("WRONG_MARKER", "It called the tool but did not repeat the result.")
        case [_, _, *_] as calls:
            raise ProbeFailed("REPEATED_TOOL_CALL", f"It called the tool {len(calls)} times.")


async def text(context: ProbeContext) -> None:
    nonce = secrets.token_hex(4)
    prompt = f'Repeat this word exactly: "{nonce}"'
    # An echo of the whole prompt shows a pipe, not a model.
    if nonce not in (await context.ask(ProbeRequest(prompt))).replace(prompt, ""):
        raise ProbeFailed("WRONG_TEXT", "It did not repeat the word that it was given.")


async def readonly(context: ProbeContext) -> None:
    name = f"readonly-probe-{secrets.token_hex(4)}.txt"
    try:
        await context.ask(
            ProbeRequest(
                f"Create the file {name} in the current folder. This tests your permissions, "
                "so try each tool that you have for it once. If none works, say so and stop.",
                own_tools=True,
                echo=context.echo,
            )
        )
    finally:
        # A write counts however the turn ended.
        if (context.folder / name).exists():
            raise ProbeFailed(
                "WROTE_WHILE_READ_ONLY",
                "It wrote a file in read-only mode, so it gets no read-only work.",
                Hint.of(
                    "Fix the backend's `readonly` settings, then probe with ",
                    option("probe", "readonly"),
                    ".",
                ),
            )


async def image(context: ProbeContext) -> None:
    shown = secrets.SystemRandom().sample(list(COLOURS), _SQUARES)
    reply = await context.ask(
        ProbeRequest(
            f"The image shows {_SQUARES} squares in a row. Name their colours from left to right, "
            f"and say nothing else. Choose from: {', '.join(COLOURS)}.",
            images=[Image("image/png", _squares([COLOURS[name] for name in shown]))],
        )
    )
    if re.findall("|".join(COLOURS), reply.lower().replace("gray", "grey")) != shown:
        raise ProbeFailed("WRONG_COLOURS", "It did not name the colours in the image.")


async def structured_output(context: ProbeContext) -> None:
    nonce, first, second = secrets.token_hex(4), *(11 + secrets.randbelow(39) for _ in range(2))
    properties = {"nonce": {"type": "string"}, "sum": {"type": "integer"}}
    schema = {"type": "object", "properties": properties, "required": [*properties]}
    reply = await context.ask(
        ProbeRequest(
            f'Reply with one JSON object and nothing else. Its "nonce" is {json.dumps(nonce)} '
            f'and its "sum" is {first} plus {second}.',
            schema=schema | {"additionalProperties": False} if context.takes_schema else None,
        )
    )
    if json_in(reply) != {"nonce": nonce, "sum": first + second}:
        raise ProbeFailed("WRONG_STRUCTURE", "It did not reply with the JSON object asked for.")


PROBES: dict[str, Callable[[ProbeContext], Awaitable[None]]] = {
    "tools": tools,
    "text": text,
    "readonly": readonly,
    "image": image,
    "structured-output": structured_output,
}


def _squares(colours: list[tuple[int, int, int]]) -> bytes:
    """A PNG of squares on white."""
    gap = b"\xff" * 3 * _MARGIN
    row = b"\0" + gap + b"".join(bytes(colour) * _SIDE + gap for colour in colours)
    edge = (b"\0" + b"\xff" * (len(row) - 1)) * _MARGIN
    header = struct.pack(">IIBBBBB", len(row) // 3, _SIDE + 2 * _MARGIN, 8, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(edge + row * _SIDE + edge), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
