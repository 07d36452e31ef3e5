"""Removes old tool results from a conversation, so that it fits the model's context."""

import math
from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ToolCallPart, ToolReturnPart

REMOVED = "[This result was removed to fit the context. Make the call again if you need it.]"
_CUT = "\n[The rest was removed to fit the context. Ask for less at a time.]"
_CHARACTERS_PER_TOKEN = 3
_FULL = 0.8
_AFTER_TRIMMING = 0.6
"""Well below `_FULL`, since each trim makes the provider's cache useless."""
_WORTH_TRIMMING = 300


class Trimmer:
    """Works in characters, and corrects its estimate with the tokens that each reply reports."""

    def __init__(self, context_tokens: int | None) -> None:
        self._context_tokens = context_tokens or math.inf
        self._estimated_room = self._context_tokens * _CHARACTERS_PER_TOKEN
        self._refused_size = math.inf

    def answered(self, history: Sequence[ModelMessage], input_tokens: int) -> None:
        if input_tokens:
            free_tokens = self._context_tokens - input_tokens
            self._estimated_room = _size(history) + free_tokens * _CHARACTERS_PER_TOKEN

    def before_request(self, history: Sequence[ModelMessage]) -> str | None:
        """Trims a history that is nearly full, in place. Returns what it did, if anything."""
        size, room = _size(history), min(self._estimated_room, self._refused_size)
        if size <= room * _FULL:
            return None
        removed = 0
        # The model has not seen the results in the last message yet.
        for result in _long_results(history[:-1]):
            if size <= room * _AFTER_TRIMMING:
                break
            size -= len(str(result.content)) - len(REMOVED)
            result.content = REMOVED
            removed += 1
        if not removed:
            return None
        what = "tool result was" if removed == 1 else f"{removed} tool results were"
        return f"The oldest {what} removed to fit the model's context."

    def after_overflow(self, history: Sequence[ModelMessage]) -> str | None:
        """The same for a history that the endpoint refused. None if nothing can go."""
        self._refused_size = _size(history)
        if done := self.before_request(history):
            return done
        latest = _long_results(history[-1:])
        for result in latest:
            text = str(result.content)
            result.content = text[: len(text) // 2] + _CUT
        return "The latest tool results were halved to fit the model's context." if latest else None


def _long_results(history: Sequence[ModelMessage]) -> list[ToolReturnPart]:
    return [
        part
        for message in history
        for part in message.parts
        if isinstance(part, ToolReturnPart) and len(str(part.content)) > _WORTH_TRIMMING
    ]


def _size(history: Sequence[ModelMessage]) -> int:
    contents = (
        part.args_as_json_str() if isinstance(part, ToolCallPart) else getattr(part, "content", "")
        for message in history
        for part in message.parts
    )
    return sum(len(content) for content in contents if isinstance(content, str))
