"""An HTTP client that normalises how servers send a chat completion.

A response that ignores `stream` becomes a stream of one chunk. The client also records whether a
stream ended with `[DONE]` or just stopped, which the SDK does not report.
"""

import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2

_DONE = re.compile(rb"[\r\n]data: ?\[DONE\]")
_OVERLAP = len(b"\ndata: [DONE]")


class ChatClient(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        if not (response.is_success and request.url.path.endswith("/completions")):
            return response
        if not response.headers.get("content-type", "").startswith("application/json"):
            return _events(response, stream=_Watched(response), extensions=response.extensions)
        try:
            chunk = _as_chunk(json.loads(await response.aread()))
        except (ValueError, LookupError, TypeError, AttributeError):
            return response  # Not a completion. The SDK reports the error.
        finally:
            await response.aclose()
        return _events(response, text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")


def said_done(response: httpx2.Response) -> bool:
    return isinstance(response.stream, _Watched) and response.stream.done


class _Watched(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        self.done = False
        self._response = response
        # One iterator for all readers: the SDK iterates again to drain and keep the connection.
        self._pieces = response.aiter_bytes()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        recent = b""
        async for piece in self._pieces:
            recent = recent[-_OVERLAP:] + piece
            self.done |= bool(_DONE.search(recent))
            yield piece

    async def aclose(self) -> None:
        await self._response.aclose()


def _events(original: httpx2.Response, **body: Any) -> httpx2.Response:
    headers = {"content-type": "text/event-stream"}
    return httpx2.Response(original.status_code, headers=headers, request=original.request, **body)


def _as_chunk(completion: dict[str, Any]) -> dict[str, Any]:
    for choice in completion["choices"]:
        choice["delta"] = choice.pop("message")
        # A body that parses has arrived in full.
        choice["finish_reason"] = choice.get("finish_reason") or "stop"
        for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
            call["index"] = index
    return completion | {"object": "chat.completion.chunk"}
