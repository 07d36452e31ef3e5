"""OpenAI Chat Completions."""

from tests.kit.model_server.script import MIDWAY, Message, text_of

NAME = "chat"


def messages(body):
    for message in body["messages"]:
        role = "system" if message["role"] == "developer" else message["role"]
        yield Message(role, text_of(message.get("content")))


def tools(body):
    return [tool["function"]["name"] for tool in body.get("tools") or ()]


def error(status, message):
    code = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}.get(status)
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def error_event(message):
    return error(500, message)


def whole(reply):
    message = {"role": "assistant", "content": reply.whole_text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.calls:
        message["tool_calls"] = [_call(call, call.json) for call in reply.calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish(reply)}
    return {**_head(reply, "chat.completion"), "choices": [choice], **_usage(reply)}


def stream(reply):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**_head(reply, "chat.completion.chunk"), "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    if reply.reasoning:
        yield chunk({"reasoning_content": reply.reasoning})
    for text in reply.chunks:
        yield chunk({"content": text})
        yield MIDWAY
    for index, call in enumerate(reply.calls):
        yield chunk({"tool_calls": [{"index": index, **_call(call, "")}]})
        yield chunk({"tool_calls": [{"index": index, "function": {"arguments": call.json}}]})
    yield MIDWAY
    yield chunk({}, _finish(reply)) | _usage(reply)
    yield "[DONE]"


def _head(reply, kind):
    return {"id": "chatcmpl-scripted", "object": kind, "created": 1790000000, "model": reply.model}


def _call(call, arguments):
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _finish(reply):
    return "length" if reply.token_limit else "tool_calls" if reply.calls else "stop"


def _usage(reply):
    if not (tokens := reply.usage):
        return {}
    prompt = tokens.input + tokens.cache_read
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": tokens.output,
        "total_tokens": prompt + tokens.output,
        "prompt_tokens_details": {"cached_tokens": tokens.cache_read},
    }
    return {"usage": usage}
