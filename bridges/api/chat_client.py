"""Some servers ignore `stream` and send a chat completion whole. It becomes a stream of one."""

import json
from typing import Any

import httpx2


class StreamingClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        is_json = response.headers.get("content-type", "").startswith("application/json")
        if not (response.is_success and is_json and request.url.path.endswith("/completions")):
            return response
        try:
            chunk = _as_chunk(json.loads(await response.aread()))
        except (ValueError, LookupError, TypeError, AttributeError):
            return response  # No completion. The SDK says what is wrong with it.
        finally:
            await response.aclose()
        return httpx2.Response(
            response.status_code,
            headers={"content-type": "text/event-stream"},
            text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n",
            request=request,
        )


def _as_chunk(completion: dict[str, Any]) -> dict[str, Any]:
    for choice in completion["choices"]:
        choice["delta"] = choice.pop("message")
        # A body that parses has arrived in full.
        choice["finish_reason"] = choice.get("finish_reason") or "stop"
        for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
            call["index"] = index
    return completion | {"object": "chat.completion.chunk"}
