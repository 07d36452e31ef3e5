"""Parses the session log events that routedeck uses, in every format from v0 to v4."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from msgspec import Raw, Struct, convert
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Count, Time, decode
from routedeck.bridges.harness.io.tokens import Tokens
from routedeck.core.text.json_in_text import with_characters

NEWEST_FORMAT = 4
STREAMED = ("assistant/chunk", "text-chunks", "reasoning-chunks")
FROM_A_CHILD = ("subagent-report", "subagent-settled")
FROM_ABOVE = ("user", "coordinator", "agent-message")
_MAX_BAD_LINES = 1000
_TIME = re.compile(rb'"time0?": ?([0-9]{1,13})[,}]')
_TARGETS = ("command", "file_path", "path", "pattern", "url", "query", "description", "task")


class _Version(Struct):
    version: int


class Header(Struct, rename="camel", frozen=True):
    type: Literal["session"]
    version: Count
    id: str
    created_at: Time
    cwd: str | None = None
    agent_preset: str | None = None
    parent_session: str | None = None
    origin: str | None = None
    seed_length: Count = 0
    is_seeded: bool = False


class Event(Struct, gc=False):
    type: str
    data: Raw = Raw(b"{}")
    seq: Count | None = None
    time: Time | None = None
    seq0: Count = 0
    time0: Time | None = None

    @property
    def number(self) -> int:
        return self.seq0 if self.seq is None else self.seq


class _Source(Struct, rename="camel"):
    kind: str = ""
    call_id: str = ""


class Block(Struct, rename="camel"):
    type: str
    text: str = ""
    content: list["Block"] = []
    is_error: bool = False


class Message(Struct, rename="camel"):
    content: list[Block] = []
    source: _Source | None = None
    is_error: bool = False

    @property
    def kind(self) -> str:
        return self.source.kind if self.source else ""

    @property
    def call_id(self) -> str:
        return self.source.call_id if self.source else ""

    @property
    def failed(self) -> bool:
        return self.is_error or any(block.is_error for block in self.content)

    def text(self, kind: str = "text") -> str:
        """Joins the blocks of this kind. In v0 a tool's result is nested one block deeper."""
        blocks = (inner for block in self.content for inner in block.content or (block,))
        return "\n".join(block.text for block in blocks if block.type == kind)


class Reply(Struct):
    message: Message
    usage: Tokens | None = None


class Call(Struct, rename="camel", frozen=True):
    call_id: str
    name: str
    arguments: str = ""

    def argument(self, *names: str) -> str | None:
        """The first of these arguments that is a string. None also if they are not valid JSON."""
        with suppress(Unreadable):
            given = decode(_OBJECT, self.arguments.encode())
            return next((given[name] for name in names if isinstance(given.get(name), str)), None)
        return None

    @property
    def target(self) -> str:
        return self.argument(*_TARGETS, "subagent_id") or with_characters(self.arguments)


class Delta(Struct):
    type: str
    text: str = ""


class _Error(Struct, frozen=True):
    message: str = ""
    code: str | int | None = None


class _Cause(Struct, frozen=True):
    kind: str = ""


class Ending(Struct, frozen=True):
    kind: str
    error: _Error | None = None
    reason: _Cause | str | None = None

    @property
    def code(self) -> str | None:
        cause = self.reason.kind if isinstance(self.reason, _Cause) else None
        return str(self.error.code) if self.error and self.error.code else cause


class TurnEnd(Struct):
    reason: Ending


_EVENT, _VERSION, _HEADER = Decoder(Event), Decoder(_Version), Decoder(Header)
_OBJECT = Decoder(dict[str, Any])


def read_header(line: bytes) -> Header:
    try:
        if decode(_VERSION, line).version > NEWEST_FORMAT:
            raise Unreadable("NEWER_FORMAT")
        return decode(_HEADER, line)
    except Unreadable as error:
        # The line is complete, so truncated JSON in it is malformed.
        raise Unreadable("MALFORMED") if error.error_code == "INCOMPLETE" else error from None


def last_time(lines: bytes) -> int | None:
    end = len(lines) - 1
    for _ in range(_MAX_BAD_LINES):
        if end <= 0:
            break
        start = lines.rfind(b"\n", 0, end) + 1
        if found := _TIME.search(lines, start, min(end, start + 120)):
            return int(found[1])
        end = start - 1
    return None


class EventPicker:
    """Decodes events of the wanted types, and skips other lines without parsing or copying."""

    def __init__(self, shapes: Mapping[str, Any]) -> None:
        self._decoders = {name: Decoder(shape) for name, shape in shapes.items()}
        wanted = "|".join(map(re.escape, shapes)).encode()
        self._starts = re.compile(rb'\n(?!\{"type": ?"(?!(?:%b)")|\n|\Z)' % wanted)

    def pick(self, lines: bytes) -> Iterator[tuple[Event, Any] | None]:
        """Yields events, and None for an unreadable line. Raises Unreadable after too many."""
        lines, bad = b"\n" + lines, 0
        for start in self._starts.finditer(lines):
            line = lines[start.end() : lines.index(b"\n", start.end())]
            try:
                event = decode(_EVENT, line)
                if event.type in STREAMED and event.type in self._decoders:
                    yield event, _streamed(event.type, line)
                elif decoder := self._decoders.get(event.type):
                    yield event, decode(decoder, bytes(event.data))
            except Unreadable:
                if (bad := bad + 1) > _MAX_BAD_LINES:
                    raise Unreadable("MALFORMED") from None
                yield None


def _streamed(kind: str, line: bytes) -> Delta:
    """Parses a streamed piece with `json`, which keeps half a surrogate pair at its end."""
    try:
        data = json.loads(line)["data"]
        chunk = data.get("chunk") or {"type": kind, "text": "".join(data["texts"])}
        return convert(chunk, Delta)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Unreadable("MALFORMED") from error
