"""What a script sees and what it answers, the same for every protocol."""

import json
import secrets
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, so that it can be cut short or malformed."""
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(8)}", compare=False)

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str


@dataclass(frozen=True, kw_only=True)
class Conversation:
    protocol: Literal["chat", "responses", "messages", "gemini"]
    model: str
    system: str
    messages: list[Message]
    """All but the system text. An assistant message that only calls tools has no text."""
    tools: list[str]
    """The names offered. One inside a namespace reads `namespace.name`."""
    key: str | None
    headers: dict[str, str] = field(repr=False)
    body: dict = field(repr=False)

    @property
    def prompt(self):
        """The last user message, with those just before it: agents add their own beside it."""
        return "\n".join(message.text for message in self._last_turn()[0])

    @property
    def results(self):
        """What tools returned since the prompt."""
        return [message.text for message in self._last_turn()[1] if message.role == "tool"]

    def said(self, role):
        return [message.text for message in self.messages if message.role == role]

    def tool(self, part):
        """The first offered tool whose name holds `part`."""
        return next((name for name in self.tools if part in name), None)

    def _last_turn(self):
        end = len(self.messages)
        while end and self.messages[end - 1].role != "user":
            end -= 1
        start = end
        while start and self.messages[start - 1].role == "user":
            start -= 1
        return self.messages[start:end], self.messages[end:]


@dataclass(frozen=True)
class Tokens:
    input: int = 100
    """Input that no cache served. Each protocol adds the cache reads in its own way."""
    output: int = 20
    cache_read: int = 0


class Gate(threading.Event):
    """An event that also tells when a reply has come to wait on it."""

    def __init__(self):
        super().__init__()
        self.reached = threading.Event()


@dataclass(frozen=True)
class Reply:
    text: str | Sequence[str] = ""
    """A list is streamed in exactly those chunks."""
    reasoning: str = ""
    calls: Sequence[Call] = ()
    token_limit: bool = False
    usage: Tokens | None = field(default_factory=Tokens)
    """None reports no usage."""
    model: str | None = None
    gate: threading.Event | None = None
    """Holds the reply after its first chunk of text, or before its end if it has no text."""
    status: int = 200
    """Any other status sends the protocol's error body, with `text` as its message."""
    error: dict | None = None
    """With such a status: the body's `error`, in place of the protocol's own."""
    headers: dict[str, str] = field(default_factory=dict)
    fault: Literal["drop", "unfinished", "error", "garbage"] | None = None
    """Where a gate would hold: cut the connection, end the body in good order with no finish,
    or send an error event. Garbage replaces the whole body with a web page."""
    events: Sequence[dict | str] = ()
    """Streamed as they are, in place of the protocol's own."""

    @property
    def chunks(self):
        chunks = [self.text] if isinstance(self.text, str) else self.text
        return [chunk for chunk in chunks if chunk]

    @property
    def whole_text(self):
        return "".join(self.chunks)


def calling(*calls):
    """A model that makes these calls one after the other, whatever comes of them."""

    def script(conversation):
        for step in calls[len(conversation.results) :]:
            return Reply(calls=[step(conversation) if callable(step) else step])
        return Reply("Finished.")

    return script


MIDWAY = object()
"""A protocol's stream yields this at each place where a gate or a fault may apply."""


def text_of(content):
    """The text of a message's content: a string, or a list of typed parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if "text" in part)
