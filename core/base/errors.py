"""Expected failures. Each has a code, one sentence for a person, and the mend if there is one."""

from collections.abc import Mapping
from typing import ClassVar


class Problem(Exception):
    """Something failed, and the cause is known."""

    exit_status: ClassVar[int] = 1

    def __init__(
        self,
        reason: str,
        message: str,
        hint: str | None = None,
        details: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint = hint
        self.details = details or {}

    @property
    def with_hint(self) -> str:
        """For a record that has one field for both."""
        return f"{self.message} {self.hint or ''}".strip()

    def as_dict(self) -> dict[str, object]:
        return {"reason": self.reason, "message": self.message, "hint": self.hint, **self.details}


class BadInput(Problem):
    """The command line or the config is wrong."""

    exit_status = 2


class Refusal(Problem):
    """The request is well formed, but a rule forbids it. Nothing was started."""

    exit_status = 3
