"""Maps Claude Code's errors to problems with a hint."""

from typing import Any

from routedeck.bridges.common.errors import ProgramErrors
from routedeck.core.base.errors import Problem, Refusal


class ErrorMapper(ProgramErrors):
    def reported(self, text: str, kind: Any, status: Any) -> Problem:
        auth = kind == "authentication_failed" or status == 401
        return self.classified(text, auth=auth, model=kind == "model_not_found")

    def not_enforced(self, permission: str, why: str) -> Refusal:
        return Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{self.program} cannot be given the permission {permission}: {why}.",
            "Choose another permission, or another route.",
        )

    def too_old(self, oldest: str) -> Problem:
        message = f"{self.program} is not known to be version {oldest} or later."
        return Problem("BACKEND_ERROR", message, "Run `claude update`.")
