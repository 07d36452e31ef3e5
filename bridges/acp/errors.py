"""Maps an ACP agent's errors to problems with a hint."""

import re

from acp import RequestError

from routedeck.bridges.common.errors import ProgramErrors, clause
from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import edit_config

# Agents use one code for most provider errors, so they are distinguished by their text.
_AUTH_CODES = (-32000, 401, 403)
_AUTH = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|ProviderAuth|not logged in|api[ _-]?key", re.IGNORECASE
)
_RATE_CODES = (-32003, 429)
_RATE = re.compile(r"\b429\b|rate.?limit|too many requests|quota|usage limit", re.IGNORECASE)
_USED_UP = re.compile(r"usage limit|daily quota|insufficient.quota", re.IGNORECASE)
_MODEL = re.compile(r"model.{0,80}(not.found|does not exist)|unknown model", re.IGNORECASE)


def error_text(error: RequestError) -> str:
    data = error.data
    if isinstance(data, dict):
        data = data.get("details") or data.get("message")
    text = str(error).removeprefix("Internal error: ")
    if isinstance(data, str) and data not in text:
        text = f"{text}: {data}"
    return clause(text)


def is_token_limit(error: RequestError) -> bool:
    """Whether it is the error with which Grok reports a token limit, instead of a stop reason."""
    return isinstance(error.data, dict) and error.data.get("error_kind") == "max_tokens_truncation"


class ErrorMapper(ProgramErrors):
    start_hint = edit_config("Check that `command` in config.toml starts it in ACP mode.")

    def reported(self, error: RequestError) -> Problem:
        text = error_text(error)
        name = error.data.get("errorName", "") if isinstance(error.data, dict) else ""
        if error.code in _RATE_CODES or _RATE.search(text):
            return self.limited(text, used_up=bool(_USED_UP.search(text)))
        auth = error.code in _AUTH_CODES or bool(_AUTH.search(f"{text} {name}"))
        return self.classified(text, auth=auth, model=bool(_MODEL.search(text)))
