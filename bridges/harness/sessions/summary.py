"""Summarises a session from its log, one piece at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from msgspec import Struct

from routedeck.bridges.harness.io.tokens import Tokens
from routedeck.bridges.harness.io.tools import READING_TOOLS
from routedeck.bridges.harness.sessions.calls import (
    ITERATE,
    ForegroundCall,
    LoopEnding,
    bridge_call,
    loop_ending,
)
from routedeck.bridges.harness.sessions.events import (
    FROM_A_CHILD,
    FROM_ABOVE,
    Call,
    Ending,
    Event,
    EventPicker,
    Header,
    Message,
    Reply,
    TurnEnd,
    last_time,
    read_header,
)

_STARTED = re.compile(r"started subagent (\S{1,80}) \(backend \S{1,80}, role ([^\s,)]{1,80})")
_CLOSED = re.compile(r'workflow "([^"]{1,80})" completed')
_REMOTE_SESSION = re.compile(r"\nPRODUCT_SESSION:\S*\s*\Z")
SUBMITS = ("subagent_submit", "product_submit")
_MAX_OPEN_CALLS = 1000
MINUTE_MS = 60_000


class _ToolFilter(Struct):
    allow: list[str] | None = None


class _Tool(Struct, gc=False):
    name: str


class _RequestHeader(Struct):
    tools: list[_Tool] | None = None


class _Request(Struct):
    header: _RequestHeader


class Descriptor(Struct, rename="camel"):
    provider: str
    mode: str | None = None
    label: str | None = None
    agent_provider: str | None = None
    agent_model: str | None = None
    agent_reasoning_effort: str | None = None
    tool_filter: _ToolFilter | None = None


class Todo(Struct):
    content: str
    status: str


class _Todos(Struct):
    todos: list[Todo]


class _Settings(Struct):
    """The fields of the small events, each of which sets one or two."""

    title: str | None = None
    provider: str | None = None
    model: str | None = None
    mode: str | None = None
    cwd: str | None = None
    id: str = ""
    inherited: bool = False


@dataclass(slots=True)
class SessionTotals:
    """Totals of a session's own events. Events that a fork inherited count for the parent."""

    descriptor: Descriptor | None = None
    title: str | None = None
    provider: str | None = None
    model: str | None = None
    sandbox: str | None = None
    cwd: str | None = None
    prompt: str | None = None
    answer: str = ""
    turns: int = 0
    ending: Ending | None = None
    """How the last turn ended. None while it is open."""
    began_at: int | None = None
    ended_at: int | None = None
    interrupted_turns: int = 0
    tool_calls: int = 0
    open_calls: dict[str, Call] = field(default_factory=dict)
    approvals: set[str] = field(default_factory=set)
    retrying: bool = False
    todos: list[Todo] | None = None
    tokens: Tokens = field(default_factory=Tokens)
    tokens_by_minute: dict[int, Tokens] = field(default_factory=dict)
    only_reads: bool | None = None
    """Whether every request offered only reading tools. None before the first."""
    unmetered: int = 0
    bad_lines: int = 0
    submits: int = 0
    failed_submits: int = 0
    submit_result: str = ""
    forwarded: bool | None = None
    """Whether the CLI answered this turn's last submit; None before one."""
    told_by_child: bool | None = None
    """Whether only a child's notice started this turn, which a relay need not forward."""
    unforwarded_turns: int = 0
    roles: dict[str, str] = field(default_factory=dict)
    """Its children's roles, by id."""
    roles_by_label: dict[str, str] = field(default_factory=dict)
    """For foreground calls, whose result does not name the child."""
    workflows_closed: dict[str, int | None] = field(default_factory=dict)
    loops: dict[str, LoopEnding] = field(default_factory=dict)
    foreground: dict[str, ForegroundCall] = field(default_factory=dict)
    """By the id of the call."""

    @property
    def open(self) -> bool:
        return self.turns > 0 and self.ending is None

    @property
    def never_forwarded(self) -> bool:
        completed = self.ending is not None and self.ending.kind == "completed"
        return completed and self.forwarded is None and not self.told_by_child

    def on_turn_start(self, event: Event, data: _Settings) -> None:
        self.unforwarded_turns += self.never_forwarded
        self.turns, self.began_at = self.turns + 1, event.time
        self.ending = self.ended_at = self.forwarded = self.told_by_child = None
        self._settle()

    def on_turn_end(self, event: Event, data: TurnEnd) -> None:
        self.ending, self.ended_at = data.reason, event.time
        self.interrupted_turns += data.reason.kind == "interrupted"
        self._settle()

    def on_user_message(self, event: Event, message: Message) -> None:
        if message.kind in FROM_ABOVE:
            self.told_by_child = False
            if self.prompt is None:
                self.prompt = message.text()
        elif message.kind in FROM_A_CHILD and self.told_by_child is None:
            self.told_by_child = True

    def on_reply(self, event: Event, reply: Reply) -> None:
        self.retrying = False
        self.answer = reply.message.text() or self.answer
        if reply.usage:
            self.tokens.add(reply.usage)
            minute = (event.time or 0) // MINUTE_MS
            self.tokens_by_minute.setdefault(minute, Tokens()).add(reply.usage)
        else:
            self.unmetered += 1

    def on_call(self, event: Event, call: Call) -> None:
        self.tool_calls += 1
        self.submits += call.name in SUBMITS
        if len(self.open_calls) < _MAX_OPEN_CALLS:
            self.open_calls[call.call_id] = call
        if call.name == "subagent" and (role := call.argument("role")):
            self.roles_by_label[call.argument("description") or ""] = role
        if call.name == "subagent" and (child := bridge_call(call, event.time)):
            self.foreground[call.call_id] = child

    def on_result(self, event: Event, result: Reply) -> None:
        message = result.message
        call = self.open_calls.pop(message.call_id, None)
        name = call.name if call else ""
        if name == "subagent" and (child := self.foreground.get(message.call_id)):
            # The plugin's config can make the foreground the default.
            if child.run_in_background and (
                message.failed or message.text().startswith("started ")
            ):
                del self.foreground[message.call_id]
            else:
                child.state = "failed" if message.failed else "answered"
                child.answer, child.ended_at = _REMOTE_SESSION.sub("", message.text()), event.time
                child.run_in_background = False
        if name in SUBMITS:
            self.forwarded = not message.failed
            self.failed_submits += message.failed
            self.submit_result = _REMOTE_SESSION.sub("", message.text())
        elif name == "subagent" and (started := _STARTED.match(message.text())):
            self.roles[started[1]] = started[2]
        elif name == "complete_workflow" and (closed := _CLOSED.match(message.text())):
            self.workflows_closed[closed[1]] = event.time
        elif call and name == ITERATE:
            loop, ending = loop_ending(call, message.text(), event.time) or ("", None)
            # A refusal of an id that is in use must not replace that loop's ending.
            if ending and (ending.stopped or loop not in self.loops):
                self.loops[loop] = ending

    def on_descriptor(self, event: Event, descriptor: Descriptor) -> None:
        self.descriptor = descriptor
        if descriptor.tool_filter and descriptor.tool_filter.allow is not None:
            self._offered(descriptor.tool_filter.allow)

    def on_request(self, event: Event, request: _Request) -> None:
        if request.header.tools is not None:
            self._offered([tool.name for tool in request.header.tools])

    def on_todos(self, event: Event, data: _Todos) -> None:
        self.todos = data.todos

    def on_setting(self, event: Event, data: _Settings) -> None:
        match event.type:
            case "session/title":
                self.title = data.title
            case "request/context":
                self.provider, self.model = data.provider, data.model
            case "sandbox/mode":
                self.sandbox = data.mode
            case "working-directory/change":
                self.cwd = data.cwd
            case "approval/asked":
                self.approvals.add(data.id)
            case "approval/decided":
                self.approvals.discard(data.id)
            case "llm/retry":
                self.retrying = True

    def _offered(self, tools: list[str]) -> None:
        self.only_reads = self.only_reads is not False and READING_TOOLS.issuperset(tools)

    def _settle(self) -> None:
        for call_id in self.open_calls.keys() & self.foreground.keys():
            self.foreground[call_id].state = self.ending.kind if self.ending else "interrupted"
        self.open_calls, self.approvals, self.retrying = {}, set(), False


_SETTINGS = (
    "session/title request/context sandbox/mode working-directory/change approval/asked "
    "approval/decided llm/retry session/end-seed"
)
_HANDLERS: dict[str, tuple[type, Callable[[SessionTotals, Event, Any], None]]] = {
    "turn/start": (_Settings, SessionTotals.on_turn_start),
    "turn/end": (TurnEnd, SessionTotals.on_turn_end),
    "user/message": (Message, SessionTotals.on_user_message),
    "assistant/message": (Reply, SessionTotals.on_reply),
    "tool/call": (Call, SessionTotals.on_call),
    "tool/result": (Reply, SessionTotals.on_result),
    "subagent/descriptor": (Descriptor, SessionTotals.on_descriptor),
    "request/header": (_Request, SessionTotals.on_request),
    "todo/write": (_Todos, SessionTotals.on_todos),
    **dict.fromkeys(_SETTINGS.split(), (_Settings, SessionTotals.on_setting)),
}


@cache
def _picker() -> EventPicker:
    return EventPicker({name: shape for name, (shape, _) in _HANDLERS.items()})


@dataclass
class SessionSummary:
    header: Header | None = None
    own_from: int | None = None
    """The number of the session's first own event; None while inherited ones are being read."""
    heard_at: int | None = None
    totals: SessionTotals = field(default_factory=SessionTotals)
    abridged: bool = False
    """Whether it comes from the cache, and so lacks the text that only a detail shows."""

    def feed(self, lines: bytes) -> None:
        """Adds complete lines. Raises Unreadable if the log's first line is not a header."""
        if self.header is None and lines:
            first, _, lines = lines.partition(b"\n")
            self.header = header = read_header(first)
            self.own_from = None if header.is_seeded else header.seed_length
        self.heard_at = last_time(lines) or self.heard_at
        for picked in _picker().pick(lines):
            if picked is None:
                self.totals.bad_lines += 1
                continue
            event, data = picked
            if event.type == "session/end-seed" and data.inherited:
                # A fork of a fork has several such events, and the last one counts.
                self.own_from, self.totals = event.number + 1, SessionTotals()
            elif self.own_from is not None and event.number >= self.own_from:
                _HANDLERS[event.type][1](self.totals, event, data)
