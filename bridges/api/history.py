"""Builds the messages of a conversation, also from the stored turns of an earlier session."""

import dataclasses
from collections.abc import Iterator, Sequence

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)

from routedeck.core.model.backend import ToolUse
from routedeck.core.text.free_text import map_text
from routedeck.core.text.terminal_safe import encodable

_CUT_OFF = "This call was cut off. It may have taken effect, in whole or in part."


def tool_use(call: ToolCallPart) -> ToolUse:
    """A call as it is stored before it has a result."""
    try:
        arguments = map_text(call.args_as_dict(raise_if_invalid=True), encodable)
    except (ValueError, AssertionError, RecursionError):
        arguments = {}  # The result says what was wrong with them.
    return ToolUse(call.tool_call_id, call.tool_name, arguments)


def replayed(uses: Sequence[ToolUse]) -> Iterator[ModelMessage]:
    for use in uses:
        yield ModelResponse([ToolCallPart(use.name, use.arguments, use.id)])
        result = ToolReturnPart(use.name, _CUT_OFF if use.result is None else use.result, use.id)
        if use.failed or use.result is None:
            result.outcome = "failed"
        yield ModelRequest([result])


def assistant_message(text: str) -> ModelResponse:
    # Endpoints refuse an empty message, and some refuse two prompts in a row.
    return ModelResponse([TextPart(encodable(text) if text.strip() else "(no answer)")])


def final_message(response: ModelResponse) -> ModelResponse:
    """A turn's last reply for the history, without the calls that a token limit cut off."""
    if not (response.text or "").strip():
        return assistant_message("")
    parts = [part for part in response.parts if not isinstance(part, ToolCallPart)]
    return dataclasses.replace(response, parts=parts)
