"""Reads Codex's reports of a subscription's windows, and of the limits that it meets."""

from collections.abc import Iterator
from typing import Any

from routedeck.bridges.codex.errors import kind_of, text_of
from routedeck.bridges.common.errors import ProgramErrors
from routedeck.bridges.common.json_lines import Message
from routedeck.bridges.common.quota import is_number, reset_time
from routedeck.core.model.backend import LimitReached, QuotaGate
from routedeck.core.model.usage import Window


class QuotaReader:
    def __init__(self, errors: ProgramErrors) -> None:
        self._errors = errors
        self._windows: list[Window] = []
        self._whole_account = True

    def read(self, snapshot: Any, gate: QuotaGate) -> None:
        """Takes `account/rateLimits/updated`. A refusal's own report comes just before it."""
        if isinstance(snapshot, dict):
            # A model with a quota of its own has another id.
            self._whole_account = snapshot.get("limitId") in (None, "codex")
            self._windows = list(_windows(snapshot))
            gate.report(self._windows, whole_account=self._whole_account)

    def limit(self, error: Message) -> LimitReached | None:
        """The limit behind an error, if that was one."""
        (kind, status), text = kind_of(error), text_of(error)
        if "SpendLimit" in kind:
            return self._errors.limited(text, used_up=True, whole_account=True)
        if kind == "usageLimitExceeded":
            # The error names the reset only in words, to the minute and in local time.
            full = (window.resets_at or 0 for window in self._windows if window.used >= 1)
            return self._errors.limited(
                text,
                used_up=True,
                resets_at=max(full, default=0) or None,
                whole_account=self._whole_account,
            )
        # While it retries a limit that came inside a stream, only the text tells.
        if kind == "rateLimitExceeded" or status == 429 or text.startswith("rate limit exceeded"):
            return self._errors.limited(text)
        return None


def _windows(snapshot: Message) -> Iterator[Window]:
    for name in ("primary", "secondary"):
        state = snapshot.get(name)
        if isinstance(state, dict) and is_number(percent := state.get("usedPercent")):
            minutes = state.get("windowDurationMins")
            label = _length(int(minutes)) if is_number(minutes) and minutes else name
            yield Window(label, round(min(percent / 100, 1), 2), reset_time(state.get("resetsAt")))


def _length(minutes: int) -> str:
    units = ((24 * 60, "d"), (60, "h"), (1, "m"))
    return next(f"{minutes // size}{unit}" for size, unit in units if not minutes % size)
