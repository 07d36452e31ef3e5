"""Connects to OpenAI and to endpoints that use its protocol."""

import re
from collections.abc import AsyncIterator
from typing import cast

from openai import AsyncOpenAI
from openai.types import ReasoningEffort
from openai.types.chat.chat_completion_chunk import ChatCompletionChunk, ChoiceDelta
from pydantic_ai.exceptions import ModelConnectionError
from pydantic_ai.messages import FinishReason
from pydantic_ai.models import Model
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIChatModelSettings,
    OpenAIResponsesModel,
    OpenAIStreamedResponse,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider
from pydantic_ai.providers.deepseek import DeepSeekProvider
from pydantic_ai.providers.moonshotai import MoonshotAIProvider
from pydantic_ai.providers.openai import OpenAIProvider

from routedeck.bridges.api.chat_client import said_done
from routedeck.bridges.api.endpoint import TIMEOUT, Endpoint
from routedeck.core.model.backend import SessionSpec

# pydantic-ai flags neither. Chat Completions does not serve the first, and for the second it
# refuses tools together with an effort.
_ALSO_OVER_RESPONSES = ("gpt-5.4-pro", "gpt-5.5")


def connect(endpoint: Endpoint, spec: SessionSpec) -> Model:
    assert spec.model
    client = AsyncOpenAI(
        api_key=endpoint.sdk_key,
        base_url=endpoint.url,
        http_client=endpoint.http,
        timeout=TIMEOUT,
        max_retries=0,
    )
    # The SDK fills these from the engine's environment, and no argument disables that.
    client.organization = client.project = client.admin_api_key = None
    client._custom_headers = {}
    provider = _provider(client, spec.model)

    settings = OpenAIChatModelSettings()
    if spec.max_tokens:
        settings["max_tokens"] = spec.max_tokens
    if spec.effort:
        settings["openai_reasoning_effort"] = cast(ReasoningEffort, spec.effort)

    known = provider.model_profile(spec.model) or {}
    flagged = known.get("openai_chat_function_tools_require_reasoning_off")
    if flagged or spec.model.startswith(_ALSO_OVER_RESPONSES):
        # These models combine tools and reasoning only over the Responses protocol, which stores
        # conversations on the server by default.
        settings["openai_store"] = False
        _ = client.responses  # Trigger the SDK's lazy import here, off the event loop.
        return OpenAIResponsesModel(spec.model, provider=provider, settings=settings)

    profile = OpenAIModelProfile(
        # Some servers repeat the running totals in every chunk; the last report is always right.
        openai_chat_streaming_repeats_usage_totals=True,
        # OpenAI's reasoning models refuse `max_tokens`; many other servers know only that.
        openai_chat_supports_max_completion_tokens=bool(known.get("openai_supports_reasoning")),
    )
    if known.get("openai_chat_send_back_thinking_parts") == "field":
        # The calls of a resumed session have no reasoning, and still need the field.
        profile["openai_chat_thinking_requires_field_on_tool_calls"] = True
        if known.get("thinking_always_enabled"):
            profile["thinking_enabled_by_default"] = True
    _ = client.chat.completions
    return _ChatModel(spec.model, provider=provider, settings=settings, profile=profile)


def _provider(client: AsyncOpenAI, model: str) -> Provider[AsyncOpenAI]:
    """Chosen by the vendor's own names for its models, which a gateway in front of it keeps."""
    if re.match(r"deepseek-(chat|reasoner|flash|pro|v\d)", model):
        return DeepSeekProvider(openai_client=client)
    if model.startswith(("kimi-", "moonshot-")):
        return MoonshotAIProvider(openai_client=client)
    return OpenAIProvider(openai_client=client)


class _ChatStream(OpenAIStreamedResponse):
    """Treats a reply as complete after a `finish_reason` or `[DONE]`. Servers omit either."""

    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        finished = False
        async for chunk in super().validate_chunks():
            for choice in chunk.choices or ():
                finished |= bool(choice.finish_reason)
                # pydantic-ai skips a choice that has no delta, and its finish with it.
                choice.delta = choice.delta or ChoiceDelta()
            yield chunk
        # `[DONE]` with no content before it means that a gateway gave up.
        if not (finished or (said_done(self._response.source.response) and self.get().parts)):
            raise ModelConnectionError(self.model_name, "the stream ended early", phase="read")

    def _missing_finish_reason(self) -> FinishReason:
        limit = (self._model_settings or {}).get("max_tokens")
        return "length" if limit and self.get().usage.output_tokens >= limit else "stop"


class _ChatModel(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _ChatStream
