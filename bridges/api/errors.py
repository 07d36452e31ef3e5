"""Maps a failed model request to a problem, and decides whether to retry it."""

import math
import ssl
from collections.abc import Iterator

from pydantic_ai import exceptions as errors
from pydantic_ai.messages import ModelResponse

from routedeck.bridges.api.endpoint import Endpoint
from routedeck.bridges.common.errors import clause
from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Hint, HintLike, edit_config
from routedeck.core.model.backend import LimitReached

REQUEST_ERRORS = (
    errors.AgentRunError,
    *(ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError),
)
"""The SDKs do not validate responses, so a malformed one raises any of these in their code."""

# Servers of open models use their own finish reasons for a normal end.
_OTHER_FINISHES = ("eos", "eos_token", "stop_sequence", "end_turn")
# From llama.cpp and Moonshot. pydantic-ai recognises neither.
_OVERFLOWS = ("exceeds the available context", "exceeded model token limit")
_PASSING = (
    *(errors.ModelUnavailableError, errors.ModelServerError),
    *(errors.ModelConnectionError, errors.ModelEmptyResponseError),
)
_CHECK_ADDRESS = edit_config(
    "Check `base_url` and `protocol` in config.toml; most addresses end in /v1."
)
_TRY_AGAIN = "Try again, or use another route."


def is_passing(error: Exception) -> bool:
    """Whether the same request may succeed later. Waiting out a rate limit is the engine's job."""
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in _causes(error)):
        return False
    # An error inside a stream often has no kind.
    unnamed = type(error) is errors.ModelAPIError
    return (unnamed or isinstance(error, _PASSING)) and not is_overflow(error)


def is_overflow(error: Exception) -> bool:
    """Whether the conversation does not fit the model's context."""
    named = any(words in _detail(error) for words in _OVERFLOWS)
    return named or isinstance(error, errors.ModelContextWindowExceededError)


def is_rejection(error: Exception) -> bool:
    """Whether the endpoint rejected the request as invalid."""
    return isinstance(error, errors.ModelHTTPError) and error.status_code in (400, 422)


def explain(error: Exception, endpoint: Endpoint, model: str, begun: bool) -> Problem:
    def problem(reason: str, what: str, hint: HintLike) -> Problem:
        return Problem(reason, f"{endpoint} {what}: {_detail(error)}.", hint)

    status = error.status_code if isinstance(error, errors.ModelHTTPError) else None
    match error:
        case _ if isinstance(error, errors.ModelAuthenticationError) or status in (401, 403):
            if variable := endpoint.key_variable:
                hint: HintLike = f"Check that {variable} holds a valid key with access to {model}."
                return problem("AUTH_FAILED", f"refused the key in {variable}", hint)
            hint = edit_config("Set `api_key_env` in config.toml to the variable that holds it.")
            return problem("AUTH_FAILED", "wants a key", hint)
        case _ if isinstance(error, errors.ModelNotFoundError) or status == 404:
            hint = Hint.of("Check the route's `model`. ", _CHECK_ADDRESS)
            return problem("MODEL_NOT_FOUND", f"has no model {model} at this address", hint)
        case errors.ModelQuotaExceededError() | errors.ModelRateLimitError():
            return _limit(error, endpoint)
        case _ if is_overflow(error):
            hint = "Start a new run with less input, or use a model with a larger context."
            return problem("BACKEND_ERROR", f"cannot fit the conversation into {model}", hint)
        case _ if begun:
            return problem("BACKEND_ERROR", "broke off its reply", _TRY_AGAIN)
        case errors.ModelHTTPError(status_code=code):
            hint = _TRY_AGAIN if code >= 500 else "Check the route's `model` and `effort`."
            return problem("BACKEND_ERROR", f"answered with status {code}", hint)
        case errors.ModelConnectionError():
            proxy = (
                f", and the proxy in {endpoint.proxy_variable}" if endpoint.proxy_variable else ""
            )
            hint = edit_config(
                f"Check that the server is running, and `base_url` in config.toml{proxy}."
            )
            return problem("ENDPOINT_UNREACHABLE", "cannot be reached", hint)
    return problem("BACKEND_ERROR", "did not answer as a model endpoint", _CHECK_ADDRESS)


def _limit(error: errors.ModelAPIError, endpoint: Endpoint) -> LimitReached:
    used_up, seconds = isinstance(error, errors.ModelQuotaExceededError), error.retry_after
    what = "says the quota is used up" if used_up else "is limiting requests"
    return LimitReached(
        f"{endpoint} {what}: {_detail(error)}.",
        "Check the account's billing and usage limits."
        if used_up
        else "Wait, or lower `max_concurrent`.",
        resets_at=now() + math.ceil(min(seconds, 1e9) * 1000) if seconds else None,
        # A balance or a spend limit is the key's. A quota that resets may be one model's.
        whole_account=used_up and "model" not in _detail(error),
        used_up=used_up,
    )


def check_finish(response: ModelResponse, endpoint: Endpoint) -> None:
    """Raise unless the reply ended normally or at the token limit."""
    details = response.provider_details or {}
    declared = details.get("finish_reason")
    if response.finish_reason in ("stop", "tool_call", "length") or declared in _OTHER_FINISHES:
        return
    if response.finish_reason == "content_filter":
        why = clause(str(details.get("refusal") or declared or "content filter"))
        message = f"{endpoint} declined to answer: {why}."
        raise Problem("BACKEND_ERROR", message, "Reword the task, or use another route.")
    why = clause(str(declared or "the stream ended with no finish"))
    raise errors.ModelConnectionError(str(response.model_name), why, phase="read")


def _detail(error: BaseException) -> str:
    """The endpoint's error message if it sent one, or else that of the root cause."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and body.keys() & {"error", "message", "detail"}:
        body = body.get("message") or body.get("error") or body.get("detail")
    if body:
        return clause(str(body))
    return clause(next(filter(None, map(str, reversed([*_causes(error)]))), ""))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
