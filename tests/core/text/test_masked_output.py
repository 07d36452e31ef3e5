"""A program that reads a result is told when a secret was masked in it."""

import pytest

from routedeck.tui.dispatch import Routedeck

KEY = "sk-" + "a1B2" * 8
WARNING = "A secret was masked"


def test_standard_error_says_when_a_result_was_masked(sandbox):
    sandbox.add_stand_in("one", "anthropic")
    plain = sandbox.run("delegate", "DO:say [REDACTED:key]")
    assert (plain.out, WARNING in plain.err) == ("[REDACTED:key]\n", False)
    for command in (
        ["delegate", f"DO:say {KEY}", "--id", "job"],
        ["show", "job", "--json"],
        ["export", "job"],
    ):
        masked = sandbox.run(*command)
        assert ("[REDACTED:key]" in masked.out, WARNING in masked.err) == (True, True), command
    with pytest.warns(UserWarning, match=WARNING):
        Routedeck(sandbox.env).show("job")
    assert KEY.encode() not in sandbox.stored_bytes()
