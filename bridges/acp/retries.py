"""Detects that an agent retries a request or restarts a reply, for which ACP has no message."""

from collections.abc import Iterator
from typing import Any

from routedeck.bridges.common.errors import clause
from routedeck.core.model.backend import ReplyRestarted, Retrying, Update


class Retries:
    def __init__(self) -> None:
        self._stream_started: int | None = None
        self._retried = 0

    def updates(self, update: dict[str, Any], meta: Any) -> Iterator[Update]:
        """What to report before this update's own text."""
        if self._restarts(update, meta):
            yield ReplyRestarted()
        match update:
            case {"sessionUpdate": "retry_state", "type": "retrying"}:
                yield Retrying(f"The model call failed: {clause(str(update.get('reason')))}.")
            case {"sessionUpdate": "agent_message_chunk", "_meta": {"reset": True}}:
                yield Retrying("The model call failed.")

    def _restarts(self, update: dict[str, Any], meta: Any) -> bool:
        """Whether to discard the text since the last tool call, before this update's text."""
        match update, meta:
            # Gemini CLI, and our plugin for DSH.
            case {"sessionUpdate": "agent_message_chunk", "_meta": {"reset": True}}, _:
                return True
            # Grok's notice can arrive before the broken text, so compare their timestamps.
            case {"sessionUpdate": "retry_state"}, {"agentTimestampMs": int(time)}:
                self._retried = time
            case {"sessionUpdate": "agent_message_chunk"}, {"streamStartMs": int(started)}:
                earlier, self._stream_started = self._stream_started, started
                return earlier is not None and earlier <= self._retried < started
            case {"sessionUpdate": "tool_call"}, _:
                self._stream_started = None
        return False
