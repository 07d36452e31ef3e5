"""Builds the problems, with hints, that are common to all agent programs."""

import asyncio
import contextlib

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import edit_config
from routedeck.core.base.processes import LINE_LIMIT, ChildProcess
from routedeck.core.model.backend import LimitReached, ResumeSpec
from routedeck.core.text.redaction import WORD_CHARACTERS
from routedeck.core.text.terminal_safe import terminal_safe

_DETAIL_KEPT = 400
_GRACE_SECONDS = 1.0


def clause(text: str, *, end: bool = False) -> str:
    """Shortens another program's text to its start or end, for use inside one sentence."""
    words = terminal_safe(text, one_line=True).rstrip(".")
    if len(words) <= _DETAIL_KEPT:
        return words
    # Cut between words: part of a key would not be recognised and masked.
    if end:
        return f"… {words[-_DETAIL_KEPT:].lstrip(WORD_CHARACTERS).lstrip()}"
    return f"{words[:_DETAIL_KEPT].rstrip(WORD_CHARACTERS).rstrip()} …"


class ProgramErrors:
    start_hint = edit_config("Check `command` in config.toml, and that the program is up to date.")

    def __init__(self, program: str, login_hint: str | None) -> None:
        self.program = program
        self._login_hint = login_hint or f"Log in to {program} in a terminal, then try again."
        self._try_it = f"Run {program} in a terminal to see whether it works there."

    def not_logged_in(self, why: str) -> Problem:
        message = f"{self.program} could not log in: {clause(why)}."
        return Problem("AUTH_FAILED", message, self._login_hint)

    def limited(
        self,
        text: str,
        *,
        used_up: bool = False,
        resets_at: int | None = None,
        whole_account: bool = False,
    ) -> LimitReached:
        what = "has used up its quota" if used_up else "hit a rate limit"
        return LimitReached(
            f"{self.program} {what}: {clause(text)}.",
            "Wait and try again, or choose another route.",
            resets_at=resets_at,
            whole_account=whole_account,
            used_up=used_up,
        )

    def classified(self, text: str, *, auth: bool, model: bool) -> Problem:
        """The problem for an error that the program reported, by the first kind that applies."""
        if auth:
            return self.not_logged_in(text)
        return self.model_not_found(text) if model else self.failed(f"failed: {clause(text)}")

    def unsupported(
        self, what: str, hint: str = "Change that, or choose another route."
    ) -> Refusal:
        return Refusal("UNSUPPORTED_OPTION", f"{self.program} {what}.", hint)

    def model_not_found(self, why: str) -> Problem:
        return Problem(
            "MODEL_NOT_FOUND",
            f"{self.program} cannot use the model: {clause(why)}.",
            edit_config("Check the route's `model` in config.toml."),
        )

    def failed(self, what: str) -> Problem:
        return Problem("BACKEND_ERROR", f"{self.program} {what}.", self._try_it)

    async def exited(self, child: ChildProcess) -> Problem:
        """The problem for a program whose pipes closed.

        Waits briefly for its exit, then ends it.
        """
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(child.exited(), _GRACE_SECONDS)
        await child.end()
        status = child.returncode or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return Problem("AGENT_EXITED", f"{self.program} {how}{_stderr_tail(child)}.", self._try_it)

    def silent(self, child: ChildProcess, seconds: float) -> Problem:
        return Problem(
            "HANDSHAKE_TIMEOUT",
            f"{self.program} did not open a session within {seconds:g} s{_stderr_tail(child)}.",
            self.start_hint,
        )

    def oversize(self) -> Problem:
        return Problem(
            "MESSAGE_TOO_LARGE",
            f"{self.program} sent a message of more than {LINE_LIMIT >> 20} MiB.",
            "Ask for less output at a time.",
        )

    def cannot_fork(self) -> Refusal:
        message = f"{self.program} cannot copy a session."
        return Refusal("FORK_UNSUPPORTED", message, "Start a new run.")

    def session_id(self, resume: ResumeSpec | None) -> str:
        """The id of the session to continue. Raises if there is none."""
        if not (resume and resume.session_id):
            raise self.session_lost("its id was not recorded")
        return resume.session_id

    def session_lost(self, why: str) -> Problem:
        return Problem(
            "SESSION_LOST",
            f"{self.program} cannot continue the earlier session: {why}.",
            "Its context is lost. Start a new run.",
        )


def _stderr_tail(child: ChildProcess) -> str:
    return f": {clause(child.stderr, end=True)}" if child.stderr else ""
