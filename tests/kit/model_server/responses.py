"""OpenAI Responses."""

import secrets

from tests.kit.model_server import chat
from tests.kit.model_server.script import MIDWAY, Message, Reply, text_of

NAME = "responses"
error = chat.error


def messages(body):
    if body.get("instructions"):
        yield Message("system", body["instructions"])
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        kind = item.get("type", "message")
        if kind == "message":
            role = "system" if item["role"] == "developer" else item["role"]
            yield Message(role, text_of(item["content"]))
        elif kind.endswith("_call_output"):
            yield Message("tool", text_of(item["output"]))
        elif kind.endswith("_call"):
            yield Message("assistant", "")


def tools(body):
    names = []
    for tool in body.get("tools") or ():
        if tool["type"] == "namespace":
            names += [f"{tool['name']}.{inner['name']}" for inner in tool["tools"]]
        else:
            names.append(tool.get("name", tool["type"]))
    return names


def error_event(message):
    failure = {"status": "failed", "error": {"code": "server_error", "message": message}}
    return {"type": "response.failed", "response": whole(Reply(usage=None)) | failure}


def whole(reply):
    output = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append(_item("reasoning", summary=summary))
    if reply.chunks:
        output.append(_item("message", role="assistant", content=[_part(reply.whole_text)]))
    for call in reply.calls:
        namespace, _, name = call.name.rpartition(".")
        item = _item("function_call", call_id=call.id, name=name, arguments=call.json)
        output.append(item | ({"namespace": namespace} if namespace else {}))
    return {
        "id": f"resp_{secrets.token_hex(8)}",
        "object": "response",
        "created_at": 1790000000,
        "model": reply.model,
        "status": "incomplete" if reply.token_limit else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.token_limit else None,
        "output": output,
        "usage": _usage(reply.usage) if reply.usage else None,
    }


def stream(reply):
    for number, event in enumerate(_events(reply)):
        yield event if event is MIDWAY else event | {"sequence_number": number}


def _events(reply):
    def event(kind, **fields):
        return {"type": f"response.{kind}", **fields}

    response = whole(reply)
    begun = {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield event("created", response=response | begun)
    for index, item in enumerate(response["output"]):
        at = {"item_id": item["id"], "output_index": index}
        empty = {
            key: type(item[key])() for key in item.keys() & {"summary", "content", "arguments"}
        }
        yield event("output_item.added", output_index=index, item=item | empty)
        if item["type"] == "reasoning":
            yield event(
                "reasoning_summary_text.delta", **at, summary_index=0, delta=reply.reasoning
            )
        elif item["type"] == "message":
            yield event("content_part.added", **at, content_index=0, part=_part(""))
            for text in reply.chunks:
                yield event("output_text.delta", **at, content_index=0, delta=text)
                yield MIDWAY
        else:
            yield event("function_call_arguments.delta", **at, delta=item["arguments"])
        yield event("output_item.done", output_index=index, item=item)
    yield MIDWAY
    yield event(response["status"], response=response)


def _item(kind, **fields):
    return {"type": kind, "id": f"item_{secrets.token_hex(8)}", "status": "completed", **fields}


def _part(text):
    return {"type": "output_text", "text": text, "annotations": []}


def _usage(tokens):
    return {
        "input_tokens": tokens.input + tokens.cache_read,
        "input_tokens_details": {"cached_tokens": tokens.cache_read},
        "output_tokens": tokens.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens.input + tokens.cache_read + tokens.output,
    }
