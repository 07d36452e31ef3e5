"""Detects that an agent's reply broke off and restarted, for which ACP has no message."""

from typing import Any


class Retries:
    def __init__(self) -> None:
        self._stream_started: int | None = None
        self._retried = 0

    def restarts(self, update: dict[str, Any], meta: Any) -> bool:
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
