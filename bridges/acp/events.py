"""Translates an ACP agent's session updates into the engine's updates."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from acp import schema

from routedeck.bridges.acp.usage import UsageMeter
from routedeck.bridges.common.json_lines import SurrogateBuffer
from routedeck.bridges.common.unified_diff import unified
from routedeck.core.model.backend import ToolCalled, ToolReturned, Update
from routedeck.core.text.terminal_safe import encodable

_MAIN_ARGUMENTS = ("command", "pattern", "filePath", "file_path", "path", "url", "query")
EDITING_KINDS = ("edit", "delete", "move")


class ToolCall:
    """One tool call, merged from its partial reports."""

    def __init__(self, report: schema.ToolCallUpdate) -> None:
        self.state = report
        self.announced = False
        # Later titles describe the work. The first is the tool's name, if it is one word.
        title = report.title or ""
        named = report.name or (report.field_meta or {}).get("toolName")
        name = str(named or "") or (title.isidentifier() and title) or self._kind
        match report.raw_input:
            case {"tool_name": str(inner), "tool_input": dict()}:  # a tool that calls another
                name = inner
        self.name = encodable(name)

    def add(self, report: schema.ToolCallUpdate) -> None:
        known = {name: value for name, value in report if value is not None}
        self.state = self.state.model_copy(update=known)

    @property
    def _kind(self) -> str:
        return self.state.kind if self.state.kind and self.state.kind != "other" else "tool"

    @property
    def arguments(self) -> dict[str, Any]:
        match self.state.raw_input:
            case {"tool_name": _, "tool_input": dict(given)} | dict(given):
                return given
        return {}

    @property
    def described(self) -> bool:
        """Whether its arguments are known. A pending call may still lack them."""
        started = self.state.status not in (None, "pending")
        return started or any(map(self.arguments.get, _MAIN_ARGUMENTS))

    @property
    def target(self) -> str:
        state, given = self.state, self.arguments
        candidates = [
            *map(given.get, _MAIN_ARGUMENTS),
            *(location.path for location in state.locations or ()),
            state.title if state.title != self.name else None,
            *given.values(),
        ]
        return encodable(next((text for text in candidates if text and isinstance(text, str)), ""))

    @property
    def written(self) -> list[str]:
        """The files that it changes, according to the agent."""
        state = self.state
        named = [part.path for part in state.content or () if part.type == "diff"]
        if state.kind in EDITING_KINDS:
            named += [place.path for place in state.locations or ()]
        # DSH gives its calls neither a kind nor a location.
        if self.name in ("write", "edit") and isinstance(self.arguments.get("file_path"), str):
            named.append(self.arguments["file_path"])
        return [name for name in dict.fromkeys(named) if "\0" not in name]

    @property
    def diff(self) -> str:
        diffs = (part for part in self.state.content or () if part.type == "diff")
        return encodable("".join(unified(d.path, d.old_text, d.new_text) for d in diffs))

    @property
    def output(self) -> str:
        texts = [
            part.content.text
            for part in self.state.content or ()
            if isinstance(part, schema.ContentToolCallContent)
            and isinstance(part.content, schema.TextContentBlock)
        ]
        raw = self.state.raw_output
        match raw:
            case {"output": {"OkayOutput": str(text)}}:  # Grok's result of an MCP tool
                raw = text
        if not texts and raw:
            texts = [raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False)]
        return encodable("\n".join(texts))


class EventTranslator:
    def __init__(
        self,
        meter: UsageMeter,
        provided_edits: list[ToolReturned] | None = None,
        on_ended: Callable[[ToolCall], None] = lambda call: None,
    ) -> None:
        self._on_ended = on_ended
        self._meter = meter
        self._provided_edits = [] if provided_edits is None else provided_edits
        self._calls: dict[str, ToolCall] = {}
        self._text = SurrogateBuffer()
        self._live = False

    def translate(self, update: dict[str, Any]) -> Iterator[Update]:
        match update.get("sessionUpdate"):
            case "agent_message_chunk" | "agent_thought_chunk" as kind:
                chunk = schema.ContentChunk.model_validate(update)
                # Where a plugin sends the text live, the agent repeats it as a whole message.
                self._live |= "live" in (chunk.field_meta or {})
                if self._live and chunk.message_id:
                    return
                content = chunk.content
                text = getattr(content, "text", f"[{content.type}]")
                yield from self._text.add(text, thought=kind == "agent_thought_chunk")
            case "tool_call" | "tool_call_update":
                yield from self._progress(schema.ToolCallUpdate.model_validate(update))
            case "usage_update":
                if spent := self._meter.running(schema.UsageUpdate.model_validate(update)):
                    yield spent
            case "config_option_update":
                for option in schema.ConfigOptionUpdate.model_validate(update).config_options:
                    if option.category == "model":
                        self._meter.served_model = encodable(str(option.current_value))

    def call(self, report: schema.ToolCallUpdate) -> ToolCall:
        """Merges a report into its call, and returns the call."""
        call = self._calls.setdefault(report.tool_call_id, ToolCall(report))
        call.add(report)
        return call

    def finish(self) -> Iterator[Update]:
        """Flushes the buffered text at the end of a turn."""
        yield from self._text.finish()
        self._calls.clear()

    def _progress(self, report: schema.ToolCallUpdate) -> Iterator[Update]:
        call = self.call(report)
        status = call.state.status
        if call.described and not call.announced:
            call.announced = True
            yield ToolCalled(call.name, call.target)
        if status in ("completed", "failed"):
            del self._calls[report.tool_call_id]
            self._on_ended(call)
            output = call.output
            diff = call.diff or self._provided_diff(output)
            yield ToolReturned(call.name, output, status == "failed", diff)

    def _provided_diff(self, output: str) -> str:
        """The diff of an edit by our tools, matched by output, since call ids do not reach them."""
        for edit in self._provided_edits:
            if edit.output in output:
                self._provided_edits.remove(edit)
                return edit.diff
        return ""
