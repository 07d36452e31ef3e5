"""Translates the messages of one turn into the engine's updates."""

from collections.abc import Iterator
from typing import Any

from routedeck.bridges.claude.usage import UsageMeter
from routedeck.bridges.common.json_lines import Message, SurrogateBuffer
from routedeck.bridges.common.unified_diff import unified
from routedeck.core.model.backend import (
    Diagnostic,
    ReplyRestarted,
    Retrying,
    ToolCalled,
    ToolReturned,
    Update,
)
from routedeck.core.text.terminal_safe import encodable

_MAIN_ARGUMENTS = ("command", "pattern", "file_path", "notebook_path", "url", "query")
_SCHEMA_TOOL = "StructuredOutput"


class EventTranslator:
    def __init__(self, meter: UsageMeter) -> None:
        self.error: Any = None
        """The kind of error that the last reply reported, if any."""
        self._meter = meter
        self._text = SurrogateBuffer()
        self._tools: dict[str, str] = {}
        self._streamed: Any = None
        # Since the last tool call: the completed text blocks, and whether one is streaming.
        self._kept: list[str] = []
        self._streaming = False

    def translate(self, message: Message) -> Iterator[Update]:
        own = message.get("parent_tool_use_id") is None
        self._meter.awaits_totals |= not own
        match message:
            case {"type": "stream_event", "event": event} if own:
                yield from self._event(event)
            # A failure arrives as a reply written by the program, whose text the result repeats.
            case {"type": "assistant", "error": str(kind)}:
                self.error = kind if own else self.error
            case {"type": "assistant", "message": {"content": list(blocks)} as reply}:
                if own:
                    self.error = None
                    yield from self._reply(reply, blocks)
                for block in blocks:
                    yield from self._called(block)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    yield from self._returned(block, message.get("tool_use_result"))
            case {"type": "system", "subtype": "api_retry"}:
                cause = message.get("error_status") or "no answer"
                why = f"The model call failed ({cause}); retry {message.get('attempt')}."
                yield Retrying(encodable(why))
            case {"type": "system", "subtype": "compact_boundary"}:
                yield Diagnostic("The context was full, and was replaced by a summary.")
            case {"type": "system", "content": str(text)}:
                yield _noted(text)
            case {"type": "system", "subtype": "init"}:
                self._meter.billed = message.get("served_by_anthropic") is True
            case {"type": "rate_limit_event", "rate_limit_info": {"isUsingOverage": True}}:
                if self._meter.subscription:
                    self._meter.subscription = False
                    yield Diagnostic("The subscription's limit is reached. Further use is billed.")
            case {"type": "result", "model_usage_since_last_result": dict(by_model)}:
                yield from self._meter.turn_ended(by_model)

    def finish(self) -> list[Update]:
        """Flushes the buffered text and usage at the end of a turn."""
        return [*self._text.finish(), *self._meter.turn_cut()]

    def _event(self, event: Any) -> Iterator[Update]:
        match event:
            case {"type": "message_start", "message": {"usage": dict(counts)} as reply}:
                yield from self._begin(reply)
                self._streamed = reply.get("id")
                self._meter.call_began(counts)
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                self._streaming = True
                yield from self._text.add(text)
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                yield from self._text.add(text, thought=True)
            case {"type": "message_delta", "usage": dict(counts)}:
                yield from self._meter.call_ended(counts)

    def _begin(self, reply: Message) -> Iterator[Update]:
        self._meter.served_by(reply.get("model"))
        if self._streaming:
            self._streaming = False
            yield from self._text.finish()
            yield ReplyRestarted()
            yield from self._text.add("".join(self._kept))

    def _reply(self, reply: Message, blocks: list[Any]) -> Iterator[Update]:
        # After a broken stream, it retries without streaming.
        whole = self._streamed is None or reply.get("id") != self._streamed
        if whole:
            yield from self._begin(reply)
        for block in blocks:
            match block:
                case {"type": "text", "text": str(text)}:
                    self._streaming = False
                    self._kept.append(text)
                    if whole:
                        yield from self._text.add(text)
                case {"type": "thinking", "thinking": str(text)} if whole:
                    yield from self._text.add(text, thought=True)

    def _called(self, block: Any) -> Iterator[Update]:
        match block:
            case {"type": "tool_use", "id": str(call), "name": str(name), "input": dict(given)}:
                if name != _SCHEMA_TOOL:
                    self._kept.clear()
                    self._tools[call] = encodable(name)
                    values = [*map(given.get, _MAIN_ARGUMENTS), *given.values()]
                    target = next((text for text in values if text and isinstance(text, str)), "")
                    yield ToolCalled(self._tools[call], encodable(target))

    def _returned(self, block: Any, outcome: Any) -> Iterator[Update]:
        match block:
            case {"type": "tool_result", "tool_use_id": str(call)}:
                output, failed = _text(block.get("content")), bool(block.get("is_error"))
                if name := self._tools.pop(call, None):
                    yield ToolReturned(name, encodable(output), failed, encodable(_diff(outcome)))
                elif failed:
                    yield _noted(output)


def _diff(outcome: Any) -> str:
    match outcome:
        case {"type": "create", "filePath": str(path), "content": str(content)}:
            return unified(path, None, content)
        case {"structuredPatch": list(hunks)}:
            return "".join(map(_hunk, hunks))
    return ""


def _hunk(hunk: Any) -> str:
    match hunk:
        case {
            "oldStart": old,
            "oldLines": was,
            "newStart": new,
            "newLines": now,
            "lines": [*lines],
        }:
            return "".join(f"{line}\n" for line in (f"@@ -{old},{was} +{new},{now} @@", *lines))
    return ""


def _noted(text: str) -> Diagnostic:
    return Diagnostic(encodable(text))


def _text(content: Any) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": kind}:
            return f"[{kind}]"
        case list(parts):
            return "\n".join(map(_text, parts))
    return ""
