"""Anthropic Messages."""

import json
import secrets

from tests.kit.model_server.script import MIDWAY, Message, text_of

NAME = "messages"
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def messages(body):
    if body.get("system"):
        yield Message("system", text_of(body["system"]))
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        if role != "user" or isinstance(content, str):
            yield Message(role, text_of(content))
            continue
        for block in content:
            if block["type"] == "tool_result":
                yield Message("tool", text_of(block.get("content")))
            elif block["type"] == "text":
                # Claude Code puts its reminders beside tool results; they start no new turn.
                reminder = block["text"].lstrip().startswith("<system-reminder>")
                yield Message("system" if reminder else "user", block["text"])


def tools(body):
    return [tool["name"] for tool in body.get("tools") or ()]


def error(status, message):
    kind = _ERRORS.get(status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def error_event(message):
    return error(500, message)


def whole(reply):
    content = []
    if reply.reasoning:
        content.append({"type": "thinking", "thinking": reply.reasoning, "signature": "scripted"})
    if reply.chunks:
        content.append({"type": "text", "text": reply.whole_text})
    content += [_call(call, json.loads(call.json)) for call in reply.calls]
    return _message(reply) | {"content": content, **_stop(reply)}


def stream(reply):
    start = _message(reply)
    if reply.usage:
        start["usage"]["output_tokens"] = 1
    yield {"type": "message_start", "message": start}
    for index, (block, deltas) in enumerate(_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            if block["type"] == "text":
                yield MIDWAY
        yield {"type": "content_block_stop", "index": index}
    yield MIDWAY
    output = reply.usage.output if reply.usage else 0
    yield {"type": "message_delta", "delta": _stop(reply), "usage": {"output_tokens": output}}
    yield {"type": "message_stop"}


def _blocks(reply):
    if reply.reasoning:
        deltas = [
            {"type": "thinking_delta", "thinking": reply.reasoning},
            {"type": "signature_delta", "signature": "scripted"},
        ]
        yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
    if reply.chunks:
        deltas = [{"type": "text_delta", "text": text} for text in reply.chunks]
        yield {"type": "text", "text": ""}, deltas
    for call in reply.calls:
        yield _call(call, {}), [{"type": "input_json_delta", "partial_json": call.json}]


def _call(call, arguments):
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _stop(reply):
    reason = "max_tokens" if reply.token_limit else "tool_use" if reply.calls else "end_turn"
    return {"stop_reason": reason, "stop_sequence": None}


def _message(reply):
    # The protocol requires the usage fields, so a server that does not count sends zeros.
    usage = {"input_tokens": 0, "output_tokens": 0}
    if tokens := reply.usage:
        usage = {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": 0,
        }
    return {
        "id": f"msg_{secrets.token_hex(8)}",
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage,
    }
