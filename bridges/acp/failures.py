"""Turns what an agent reports into a problem that a person can act on."""

import re

from acp import RequestError

from routedeck.core.problems import Problem
from routedeck.core.processes import LINE_LIMIT, Child
from routedeck.core.text.drawable import drawable

# Agents wrap most provider errors in one code, so the text has to tell them apart.
_AUTH_CODES = (-32000, 401, 403)
_AUTH = re.compile(
    r"\b401\b|unauthori[sz]ed|authenticat|ProviderAuth|not logged in|api[ _-]?key", re.IGNORECASE
)
_RATE_CODES = (-32003, 429)
_RATE = re.compile(r"\b429\b|rate.?limit|too many requests|quota|usage limit", re.IGNORECASE)
_DETAIL_KEPT = 400


def error_text(error: RequestError) -> str:
    data = error.data.get("details") if isinstance(error.data, dict) else error.data
    text = str(error).removeprefix("Internal error: ")
    if isinstance(data, str) and data not in text:
        text = f"{text}: {data}"
    return _clause(text)


def _clause(text: str, *, end: bool = False) -> str:
    # Cut between words: part of a key would no longer be recognised and masked.
    words = drawable(text, one_line=True).rstrip(".")
    if len(words) <= _DETAIL_KEPT:
        return words
    if end:
        return "… " + words[-_DETAIL_KEPT:].partition(" ")[2]
    return words[:_DETAIL_KEPT].rpartition(" ")[0] + " …"


class Failures:
    def __init__(self, program: str, login_hint: str | None) -> None:
        self.program = program
        self._login_hint = login_hint or f"Log in to {program} in a terminal, then try again."
        self._try_it = f"Run {program} in a terminal to see whether it works there."

    def reported(self, error: RequestError) -> Problem:
        text = error_text(error)
        name = error.data.get("errorName", "") if isinstance(error.data, dict) else ""
        if error.code in _RATE_CODES or _RATE.search(text):
            return Problem(
                "RATE_LIMITED",
                f"{self.program} hit a rate limit: {text}.",
                "Wait and try again, or choose another route.",
            )
        if error.code in _AUTH_CODES or _AUTH.search(f"{text} {name}"):
            return Problem(
                "AUTH_FAILED", f"{self.program} could not log in: {text}.", self._login_hint
            )
        return self.failed(f"failed: {text}")

    def failed(self, what: str) -> Problem:
        return Problem("BACKEND_ERROR", f"{self.program} {what}.", self._try_it)

    def exited(self, child: Child) -> Problem:
        status = child.returncode or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return Problem("AGENT_EXITED", f"{self.program} {how}{_last_words(child)}.", self._try_it)

    def silent(self, child: Child, seconds: float) -> Problem:
        return Problem(
            "HANDSHAKE_TIMEOUT",
            f"{self.program} did not open a session within {seconds:g} s{_last_words(child)}.",
            "Check that `command` in config.toml starts it in ACP mode.",
        )

    def oversize(self) -> Problem:
        return Problem(
            "MESSAGE_TOO_LARGE",
            f"{self.program} sent a message of more than {LINE_LIMIT >> 20} MiB.",
            "Ask for less output at a time.",
        )

    def session_lost(self, why: str) -> Problem:
        return Problem(
            "SESSION_LOST",
            f"{self.program} cannot continue the earlier session: {why}.",
            "Its context is lost. Start a new run.",
        )


def _last_words(child: Child) -> str:
    return f": {_clause(child.stderr, end=True)}" if child.stderr else ""
