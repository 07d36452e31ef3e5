"""Anthropic and the endpoints that speak its protocol."""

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
        # The SDK adds the version, which people also write out as they do for other endpoints.
        base_url=str(endpoint.url).rstrip("/").removesuffix("/v1"),
        http_client=endpoint.http,
        timeout=TIMEOUT,
        max_retries=0,
        open_telemetry=False,
    )
    # No argument keeps the SDK from filling these from the engine's environment.
    client._custom_headers = {}
    _ = client.beta.messages  # The SDK imports on first use, which would be on the event loop.

    # Writing to the cache costs extra, which a task without tools seldom earns back.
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
