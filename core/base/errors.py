"""Expected failures. Each has a reason code, a message, and a hint with its fixes if any."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import to_builtins

from routedeck.core.base.fixes import Hint, HintLike


class Problem(Exception):
    """Something failed, and the cause is known."""

    exit_status: ClassVar[int] = 1

    def __init__(
        self,
        reason: str,
        message: str,
        hint: HintLike = None,
        details: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.message = message
        self.hint, self.fix = Hint.of(hint)
        self.details = details or {}

    @property
    def advice(self) -> Hint:
        """The hint with its fixes, to pass on to another problem."""
        return Hint(self.hint, self.fix)

    @property
    def with_hint(self) -> str:
        """The message and the hint as one string, for a record that has one field for both."""
        return f"{self.message} {self.hint or ''}".strip()

    def as_dict(self) -> dict[str, object]:
        advice = {"hint": self.hint, "fix": to_builtins(list(self.fix))}
        return {"reason": self.reason, "message": self.message, **advice, **self.details}


class BadInput(Problem):
    """The command line or the config is wrong."""

    exit_status = 2


class Refusal(Problem):
    """The request is well formed, but a rule forbids it. Nothing was started."""

    exit_status = 3
