"""Reads Claude Code's reports of a subscription's windows, and of the limits that it meets."""

from typing import Any

from routedeck.bridges.common.errors import ProgramErrors
from routedeck.bridges.common.quota import is_number, reset_time
from routedeck.core.base.clock import now
from routedeck.core.model.backend import LimitReached, QuotaGate
from routedeck.core.model.usage import Window
from routedeck.core.text.terminal_safe import encodable

_OF_THE_ACCOUNT = {"five_hour": "5h", "seven_day": "7d"}
"""Any other window, such as `seven_day_opus`, covers some models only."""


class QuotaReader:
    def __init__(self, errors: ProgramErrors) -> None:
        self._errors = errors
        self._rejected: dict[str, Any] = {}

    def read(self, message: dict[str, Any], gate: QuotaGate) -> None:
        """Passes reports on. Raises if the turn should end instead of retrying a limit."""
        match message:
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                rejected = info.get("status") == "rejected" and not info.get("isUsingOverage")
                self._rejected = info if rejected else {}
                for name, window in _windows(info).items():
                    gate.report([window], whole_account=name in _OF_THE_ACCOUNT)
            # The event comes only when the state changes, and this with every refusal.
            case {"api_error_params": {"rate_limit_info": {"status": "rejected"} as info}}:
                self._rejected = dict(info)
            case {"subtype": "api_retry", "error_status": 429, "retry_delay_ms": delay}:
                resets_at = now() + int(delay) if is_number(delay) else None
                gate.met(self._errors.limited("the endpoint answered 429", resets_at=resets_at))

    def limit(self, text: str, kind: Any, status: Any) -> LimitReached | None:
        """The limit behind a failed turn, if that was one."""
        if kind == "billing_error":
            return self._errors.limited(text, used_up=True, whole_account=True)
        if kind != "rate_limit" and status != 429:
            return None
        window = self._rejected.get("rateLimitType")
        return self._errors.limited(
            text,
            used_up=bool(self._rejected),
            resets_at=reset_time(self._rejected.get("resetsAt")),
            whole_account=window in (*_OF_THE_ACCOUNT, "overage"),
        )


def _windows(info: dict[str, Any]) -> dict[str, Window]:
    named = str(info.get("rateLimitType"))
    given = {named: {"utilization": 1, **info} if info.get("status") == "rejected" else info}
    if isinstance(unified := info.get("unifiedWindows"), dict):
        given |= unified
    windows = {}
    for name, state in given.items():
        length = next((key for key in _OF_THE_ACCOUNT if name.startswith(key)), None)
        if length and isinstance(state, dict) and is_number(used := state.get("utilization")):
            label = _OF_THE_ACCOUNT[length] + name.removeprefix(length).replace("_", " ")[:20]
            share = round(min(used, 1), 2)
            windows[name] = Window(encodable(label), share, reset_time(state.get("resetsAt")))
    return windows
