"""Maps Claude Code's errors to problems with a hint."""

from typing import Any

from routedeck.bridges.common.errors import ProgramFailures, clause
from routedeck.core.base.errors import Problem, Refusal


class ErrorMapper(ProgramFailures):
    def reported(self, text: str, kind: Any, status: Any) -> Problem:
        if kind == "authentication_failed" or status == 401:
            return self.not_logged_in(text)
        if kind == "rate_limit" or status == 429:
            return self.rate_limited(text)
        if kind == "model_not_found":
            return self.model_not_found(text)
        return self.failed(f"failed: {clause(text)}")

    def unsupported(self, what: str) -> Refusal:
        hint = "Change that, or choose another route."
        return Refusal("UNSUPPORTED_OPTION", f"{self.program} {what}.", hint)

    def not_held(self, permission: str, why: str) -> Refusal:
        return Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{self.program} cannot be given the permission {permission}: {why}.",
            "Choose another permission, or another route.",
        )

    def too_old(self, oldest: str) -> Problem:
        message = f"{self.program} is not known to be version {oldest} or later."
        return Problem("BACKEND_ERROR", message, "Run `claude update`.")
