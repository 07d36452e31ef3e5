"""Reports of quotas, shaped as Claude Code 2.1.358 and Codex 0.177.4 give them."""

import pytest

from routedeck.bridges.claude.quota import QuotaReader as ClaudeReader
from routedeck.bridges.codex.quota import QuotaReader as CodexReader
from routedeck.bridges.common.errors import ProgramErrors
from routedeck.core.config.settings import Limits
from routedeck.core.model.backend import NoQuotaGate
from routedeck.core.model.usage import Window
from routedeck.core.routing.quota import next_limit

ERRORS = ProgramErrors("agent", None)
RESET = 1_799_086_331


class Gate(NoQuotaGate):
    def __init__(self):
        self.windows = {}

    def report(self, windows, *, whole_account):
        self.windows |= dict.fromkeys(windows, whole_account)


@pytest.mark.parametrize(
    ("kind", "name", "whole"), [("five_hour", "5h", True), ("seven_day_opus", "7d opus", False)]
)
def test_claude_code_names_the_window_that_is_used_up(kind, name, whole):
    reader, gate = ClaudeReader(ERRORS), Gate()
    info = {"status": "rejected", "resetsAt": RESET, "rateLimitType": kind}
    info["unifiedWindows"] = {
        "seven_day": {"utilization": 0.4},
        "five_hour_x": {"utilization": "?"},
    }
    reader.read({"type": "rate_limit_event", "rate_limit_info": info}, gate)
    assert gate.windows == {Window(name, 1, RESET * 1000): whole, Window("7d", 0.4): True}
    limit = reader.limit("No.", "rate_limit", 429)
    assert (limit.used_up, limit.resets_at, limit.whole_account) == (True, RESET * 1000, whole)

    reader.read(
        {"type": "rate_limit_event", "rate_limit_info": info | {"isUsingOverage": True}}, gate
    )
    assert not reader.limit("Slow down.", "rate_limit", 429).used_up


@pytest.mark.parametrize(("name", "whole"), [("codex", True), ("codex_spark", False)])
def test_codex_resets_when_its_last_full_window_does(name, whole):
    reader, gate = CodexReader(ERRORS), Gate()
    primary = {"usedPercent": 100, "windowDurationMins": 300, "resetsAt": RESET}
    secondary = {"usedPercent": 40, "windowDurationMins": 10080, "resetsAt": RESET + 9}
    error = {"message": "No.", "codexErrorInfo": "usageLimitExceeded"}
    for used, reset in (40, RESET), (100, RESET + 9):
        weekly = secondary | {"usedPercent": used}
        reader.read({"limitId": name, "primary": primary, "secondary": weekly}, gate)
        limit = reader.limit(error)
        assert (limit.resets_at, limit.whole_account) == (reset * 1000, whole)
    assert {window.name for window in gate.windows} == {"5h", "7d"}
    reader.read({"limitId": name, "primary": None, "secondary": {"usedPercent": "x"}}, gate)
    assert reader.limit(error).resets_at is None


def test_pauses_double_until_the_limit_counts_as_a_used_up_quota():
    limit, now, pauses = None, RESET * 1000, []
    while not limit or limit.short:
        limit = next_limit(limit, now, Limits(), resets_at=None, used_up=False)
        assert next_limit(limit, now + 1, Limits(), resets_at=None, used_up=False) == limit
        pauses.append((limit.until - now) / 1000)
        now = limit.until
    assert pauses == [0.5, 1, 2, 4, 8, 16, 32, *[60] * 8, 900]


@pytest.mark.parametrize("offset", [-(10**9), -1, 0, 10**15])
def test_a_strange_reset_neither_spins_nor_holds_for_ever(offset):
    now = RESET * 1000
    limit = next_limit(None, now, Limits(), resets_at=now + offset, used_up=True)
    assert 500 <= limit.until - now <= 32 * 86_400_000
