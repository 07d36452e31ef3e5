"""Connects to Anthropic and to endpoints that use its protocol."""

from typing import cast, get_args

from anthropic import AsyncAnthropic
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.settings import ModelSettings, ThinkingEffort

from routedeck.bridges.api.endpoint import TIMEOUT, Endpoint
from routedeck.core.base.errors import Refusal
from routedeck.core.model.backend import SessionSpec

_EFFORTS: tuple[str, ...] = get_args(ThinkingEffort)


def connect(endpoint: Endpoint, spec: SessionSpec) -> Model:
    assert spec.model
    client = AsyncAnthropic(
        api_key=endpoint.sdk_key,
        # The SDK appends /v1, which users often include as they do for other endpoints.
        base_url=str(endpoint.url).rstrip("/").removesuffix("/v1"),
        http_client=endpoint.http,
        timeout=TIMEOUT,
        max_retries=0,
        open_telemetry=False,
    )
    # The SDK fills these from the engine's environment, and no argument disables that.
    client._custom_headers = {}
    _ = client.beta.messages  # Trigger the SDK's lazy import here, off the event loop.

    # Writing to the cache costs extra, which rarely pays off for a task without tools.
    settings = ModelSettings(cache=spec.tools != frozenset())
    if spec.max_tokens:
        settings["max_tokens"] = spec.max_tokens
    if spec.effort:
        if spec.effort not in _EFFORTS:
            raise Refusal(
                "UNSUPPORTED_OPTION",
                f"The Anthropic protocol has no effort {spec.effort}.",
                f"Use one of {', '.join(_EFFORTS)}.",
            )
        settings["thinking"] = cast(ThinkingEffort, spec.effort)
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(spec.model, provider=provider, settings=settings)
