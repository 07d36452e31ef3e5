"""Logins, models, failures and shared threads, with the real Codex."""

import pytest

from routedeck.core.model.backend import (
    Diagnostic,
    ResumeSpec,
    Retrying,
    StructuredOutput,
    TextDelta,
    UsageReport,
)
from routedeck.core.model.usage import Usage
from tests.bridges.codex.steps import problem_of
from tests.bridges.contract.rig import Turn
from tests.kit import codex
from tests.kit.model_server import Gate, Reply

pytestmark = pytest.mark.real


async def test_each_way_for_a_turn_to_end(real):
    session = await real.open(effort="high", schema={"type": "object"})

    def turn(*replies):
        queue = iter(replies)
        real.server.script = lambda _: next(queue)
        return Turn(session, "Go on.")

    first, second = [(await turn(Reply("{}"))).of(Diagnostic) for _ in range(2)]
    assert (["metadata" in noted.text for noted in first], second) == ([True], [])

    for status, text, reason in (
        (404, "The model `x` does not exist", "MODEL_NOT_FOUND"),
        (429, "Slow down", "RATE_LIMITED"),
        (400, "No such field", "BACKEND_ERROR"),
    ):
        assert (await problem_of(turn(Reply(text, status=status)))).reason == reason

    cut = await turn(Reply("Half an", token_limit=True))
    assert (cut.stop, cut.answer) == ("token-limit", "Half an")
    assert cut.usage.tokens == 120

    mended = await turn(Reply("Half", fault="drop"), Reply('{"a": 1}', reasoning="Hm."))
    assert mended.of(StructuredOutput) == [StructuredOutput({"a": 1})]
    assert mended.answer == '{"a": 1}'
    assert TextDelta("Hm.", thought=True) in mended.updates
    assert mended.of(Retrying)
    assert mended.usage == Usage(100, 20, complete=False)
    assert {seen.body["reasoning"]["effort"] for seen in real.server.requests} == {"high"}


async def test_an_effort_that_the_model_lacks_is_refused(real):
    problem = await problem_of(real.open(model="gpt-5.5", effort="max"))
    assert problem.reason == "UNSUPPORTED_OPTION"
    assert "high, xhigh" in problem.hint


async def test_a_thread_at_work_can_be_forked_but_not_resumed(real):
    real.server.script = lambda _: "Noted."
    session = await real.open(permission="full")
    await Turn(session, "The finished turn.")
    gate = Gate()
    real.server.script = lambda _: Reply("Thinking", gate=gate)
    busy = Turn(session, "The unfinished turn.")
    await busy.until(gate.reached.is_set)

    held = await problem_of(real.open(resume=ResumeSpec(session.id, [])))
    assert (held.reason, "Nothing is lost" in held.hint) == ("BACKEND_ERROR", True)
    real.server.script = lambda seen: " ".join(seen.said("user"))
    forked = await real.ask(resume=ResumeSpec(session.id, [], fork=True), permission="full")
    assert "The finished turn." in forked.answer
    assert "The unfinished turn." not in forked.answer
    assert len(forked.of(UsageReport)) == 1

    await busy.cancel()
    assert not busy.usage.complete
    await session.close()
    resumed = await real.ask(resume=ResumeSpec(session.id, []), permission="full")
    assert len(resumed.of(UsageReport)) == 1
    unknown = ResumeSpec("01a2d58a-e0d2-7ba1-b145-000000000000", [])
    assert (await problem_of(real.open(resume=unknown))).reason == "SESSION_LOST"


async def test_a_subscription_needs_no_key_and_has_no_cost(real):
    provider = {"name": "Scripted", "base_url": real.server.url, "requires_openai_auth": True}
    codex.amend(
        real.home, model_providers={"scripted": provider}, chatgpt_base_url=real.server.origin
    )
    del real.env[codex.KEY_VARIABLE]
    problem = await problem_of(real.open())
    assert (problem.reason, "codex login" in problem.hint) == ("AUTH_FAILED", True)

    real.server.key = "made-up-access"
    codex.log_in(real.home, real.server.key)
    usage = (await real.ask()).usage
    assert (usage.subscription, usage.cost_usd, usage.tokens) == (True, None, 120)


def test_the_real_command_probes_and_delegates(sandbox, model_server):
    codex.add_to(sandbox, model_server, "coder", "openai")
    (sandbox.project / "notes.txt").write_text("a heron")
    read = Reply(calls=[codex.shell("cat notes.txt")])
    model_server.script = lambda seen: seen.results[0].splitlines()[-1] if seen.results else read
    run = sandbox.json("delegate", "What do the notes say?")
    assert (run["state"], run["route"], run["output"]) == ("COMPLETED", "coder", "a heron")
