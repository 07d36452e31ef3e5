"""Maps Codex's errors to problems with a hint."""

from routedeck.bridges.common.errors import ProgramErrors, clause
from routedeck.bridges.common.json_lines import Message
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint, option


class ErrorMapper(ProgramErrors):
    def reported(self, error: Message) -> Problem:
        kind, status = kind_of(error)
        auth = kind == "unauthorized" or status == 401
        return self.classified(text_of(error), auth=auth, model=kind == "modelNotFound")

    def not_resumed(self, why: str) -> Problem:
        if "active writer" in why:
            return Problem(
                "BACKEND_ERROR",
                f"Another {self.program} has this session open.",
                "Quit it and try again, or fork the run. Nothing is lost.",
            )
        # A config error does not mean that the session is lost.
        if "configuration" in why:
            return self.failed(f"could not open the session: {clause(why)}")
        return self.session_lost(clause(why))

    def left_unanswered(self) -> Problem:
        return Problem(
            "BACKEND_ERROR",
            f"{self.program} ended its turn while a command or an edit waited for approval or ran.",
            Hint.of("`", Fix("send"), "` tells it to continue."),
        )

    def no_sandbox(self, why: str) -> Problem:
        return Problem(
            "BACKEND_ERROR",
            f"The sandbox of {self.program} cannot start, so it could read nothing: {clause(why)}.",
            Hint.of(
                "On Linux it needs user namespaces, which containers and AppArmor often forbid. "
                "Allow them, choose another route, or use `",
                option("permission", "full"),
                "`.",
            ),
        )

    def not_enforced(self, permission: str) -> Refusal:
        return Refusal(
            "PERMISSION_NOT_SUPPORTED",
            f"{self.program} did not take the settings of the permission {permission}.",
            "A managed requirements.toml may forbid them. Update it, or choose another route.",
        )


def text_of(error: Message) -> str:
    return str(error.get("additionalDetails") or error.get("message") or "no reason given")


def kind_of(error: Message) -> tuple[str, int | None]:
    """Codex's name for the error, and the HTTP status behind it."""
    match error.get("codexErrorInfo"):
        case str(kind):
            return kind, None
        case dict(info) if len(info) == 1:
            ((kind, details),) = info.items()
            return kind, details.get("httpStatusCode") if isinstance(details, dict) else None
    return "other", None
