"""Gemini's generateContent, where the address names the model and asks for a stream."""

import json
import re

from tests.kit.model_server.script import MIDWAY, Message, text_of

NAME = "gemini"
ROUTE = re.compile(r"/models/([^/:]+):(streamG|g)enerateContent$")
_ERRORS = {401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def addressed(route):
    """What the other protocols say in the body."""
    return {"model": route[1], "stream": route[2] == "streamG"}


def messages(body):
    if system := body.get("systemInstruction"):
        yield Message("system", text_of(system["parts"]))
    for content in body["contents"]:
        parts = content["parts"]
        if content["role"] == "model":
            yield Message("assistant", text_of(parts))
        elif results := [part["functionResponse"] for part in parts if "functionResponse" in part]:
            for result in results:
                yield Message("tool", "\n".join(map(str, result["response"].values())))
        else:
            yield Message("user", text_of(parts))


def tools(body):
    groups = body.get("tools") or ()
    return [tool["name"] for group in groups for tool in group.get("functionDeclarations", ())]


def error(status, message):
    return {"error": {"code": status, "message": message, "status": _ERRORS.get(status, "UNKNOWN")}}


def error_event(message):
    return error(500, message)


def whole(reply):
    texts = [{"text": reply.whole_text}] if reply.chunks else []
    return _last(reply, [*_thoughts(reply), *texts, *_calls(reply)])


def stream(reply):
    for thought in _thoughts(reply):
        yield _piece(reply, [thought])
    for text in reply.chunks:
        yield _piece(reply, [{"text": text}])
        yield MIDWAY
    yield MIDWAY
    yield _last(reply, _calls(reply) or [{"text": ""}])


def _thoughts(reply):
    return [{"text": reply.reasoning, "thought": True}] if reply.reasoning else []


def _calls(reply):
    return [
        {"functionCall": {"id": call.id, "name": call.name, "args": json.loads(call.json)}}
        for call in reply.calls
    ]


def _piece(reply, parts, **end):
    candidate = {"index": 0, "content": {"role": "model", "parts": parts}, **end}
    return {"candidates": [candidate], "modelVersion": reply.model}


def _last(reply, parts):
    piece = _piece(reply, parts, finishReason="MAX_TOKENS" if reply.token_limit else "STOP")
    if tokens := reply.usage:
        piece["usageMetadata"] = {
            "promptTokenCount": tokens.input + tokens.cache_read,
            "cachedContentTokenCount": tokens.cache_read,
            "candidatesTokenCount": tokens.output,
            "totalTokenCount": tokens.input + tokens.cache_read + tokens.output,
        }
    return piece
