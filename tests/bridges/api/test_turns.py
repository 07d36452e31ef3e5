import json

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.model.backend import (
    Backoff,
    Exchange,
    Image,
    ResumeSpec,
    TextDelta,
    ToolCalled,
    ToolReturned,
    UsageReport,
)
from routedeck.core.model.echo_tool import TOOL_DESCRIPTION, TOOL_NAME, EchoTool
from routedeck.core.model.usage import Usage
from tests.bridges.contract.picture import PICTURE, pictures_in
from tests.bridges.contract.rig import Turn
from tests.kit.model_server import SERVED_MODEL, Call, Gate, Message, Reply, Tokens


async def test_a_task_without_tools_is_a_plain_request(bench):
    turn = await bench.ask('Repeat this word exactly: "heron"', tools=frozenset())
    (request,) = bench.server.requests
    assert turn.answer == "heron"
    assert (request.system, request.tools, request.model) == ("", [], bench.rig.model)
    assert request.messages == [Message("user", 'Repeat this word exactly: "heron"')]


async def test_the_persona_is_sent_once_in_every_request(bench):
    bench.server.script = lambda c: "Done." if c.results else Reply(calls=[Call("glob")])
    session = await bench.open(
        persona="You are terse.", resume=ResumeSpec(None, [Exchange("A", "B")])
    )
    await Turn(session, "One.")
    await Turn(session, "Two.")
    assert [request.system.count("You are terse.") for request in bench.server.requests] == [1] * 4
    await bench.ask(persona="You are terse.", tools=frozenset())
    assert bench.server.requests[-1].system == "You are terse."


@pytest.mark.parametrize(
    ("settings", "offered"),
    [
        ({}, "read glob grep"),
        ({"permission": "full"}, "read glob grep write edit shell"),
        ({"permission": "full", "tools": frozenset({"edit", "read"})}, "read edit"),
        ({"tools": frozenset({"shell", "grep"})}, "grep"),
    ],
)
async def test_the_permission_and_the_filter_both_limit_the_tools(chat, settings, offered):
    await chat.ask(**settings)
    assert chat.server.requests[0].tools == offered.split()


async def test_the_probe_tool_can_be_the_only_one(chat, tmp_path):
    await chat.ask(tools=frozenset(), echo=EchoTool(tmp_path / "log"))
    (tool,) = chat.server.requests[0].body["tools"]
    assert tool["function"]["name"] == TOOL_NAME
    assert tool["function"]["description"] == TOOL_DESCRIPTION


async def test_effort_and_token_limit_reach_the_endpoint(bench):
    await bench.ask(effort="low", max_tokens=5000)
    (request,) = bench.server.requests
    body = request.body
    if request.protocol == "chat":
        assert (body["reasoning_effort"], body["max_tokens"]) == ("low", 5000)
    elif request.protocol == "responses":
        assert (body["reasoning"]["effort"], body["max_output_tokens"]) == ("low", 5000)
        assert body["store"] is False
    else:
        assert (body["thinking"]["type"], body["max_tokens"]) == ("enabled", 5000)


async def test_an_openai_reasoning_model_gets_its_own_name_for_the_token_limit(chat):
    await chat.ask(model="gpt-5.2", max_tokens=77)
    body = chat.server.requests[0].body
    assert (body["max_completion_tokens"], body.get("max_tokens")) == (77, None)


async def test_the_models_name_decides_the_protocol(chat):
    over_responses = ["gpt-5.4-mini", "gpt-5.4-pro", "gpt-5.5", "gpt-5.6-terra", "gpt-6.2-sol"]
    for model in [*over_responses, "gpt-5.2", "gpt-4o", "openai/gpt-5.6"]:
        await chat.ask(model=model)
    seen = chat.server.requests
    assert [request.model for request in seen if request.protocol == "responses"] == over_responses


async def test_reasoning_is_kept_apart_from_the_answer(bench):
    bench.server.script = lambda _: Reply(["Use a ", "<think>", " tag."], reasoning="Hmm.")
    turn = await bench.ask()
    assert turn.answer == "Use a <think> tag."
    assert [said.text for said in turn.of(TextDelta) if said.thought] == ["Hmm."]


async def test_a_follow_up_repeats_the_earlier_requests_unchanged(chat):
    (chat.folder / "a.txt").write_text("a heron")
    read = Reply("Looking.", calls=[Call("read", {"path": "a.txt"})])
    chat.server.script = lambda c: read if c.prompt == "One." and not c.results else "Done."
    session = await chat.open()
    await Turn(session, "One.")
    await Turn(session, "Two.")
    _, second, third = (request.body["messages"] for request in chat.server.requests)
    assert third[: len(second)] == second
    assert chat.server.requests[-1].said("tool") == ["1\ta heron"]


async def test_images_stay_with_their_prompt_through_a_resume_and_a_fork(chat):
    image, history = Image("image/png", PICTURE), [Exchange("What is this?", "Done.")]
    await chat.ask("What is this?", images=[image])
    await chat.ask("And these?", images=[image] * 2, resume=ResumeSpec(None, history, fork=True))
    await chat.ask("Look again.", resume=ResumeSpec(None, history))
    assert list(map(pictures_in, chat.server.requests)) == [1, 3, 1]
    first, _, resumed = (request.body["messages"] for request in chat.server.requests)
    assert resumed[: len(first)] == first


async def test_no_limit_cuts_a_long_task_full_of_failing_calls(chat):
    miss = [Call("read", {"path": "missing"})]
    chat.server.script = lambda c: "Done." if len(c.results) == 60 else Reply(calls=miss)
    turn = await chat.ask()
    assert (turn.stop, turn.answer, len(turn.of(UsageReport))) == ("completed", "Done.", 61)


async def test_bad_calls_go_back_to_the_model(bench):
    calls = [
        Call("teleport", {"to": "the moon"}),
        Call("read", {}),
        Call("read", {"path": ["a"]}),
        Call("read", {"path": "a", "colour": "red"}),
        Call("read", {"path": "a\0b"}),
        Call("read", '{"path": "a\\ud83d"}'),
        Call("read", '{"path": '),
        Call("read", "[1]"),
    ]
    bench.server.script = lambda c: "Done." if c.results else Reply(calls=calls)
    turn = await bench.ask()
    assert turn.answer == "Done."
    assert [returned.failed for returned in turn.of(ToolReturned)] == [True] * len(calls)
    assert len(turn.of(ToolCalled)) == len(calls)
    results = bench.server.requests[-1].results
    assert "Your tools: read, glob, grep" in results[0]
    assert "`path`" in results[1]
    assert "colour" in results[3]


@pytest.mark.parametrize(
    "cut",
    [
        Reply("The first par", token_limit=True),
        Reply(token_limit=True),
        Reply(reasoning="Let me think", token_limit=True),
        Reply(calls=[Call("write", '{"path": "cut.txt", "content": "ha')], token_limit=True),
        Reply("Now", calls=[Call("write", {"path": "a", "content": "ha"})], token_limit=True),
    ],
    ids=["text", "nothing", "reasoning", "half a call", "a call that parses"],
)
async def test_a_token_limit_is_reported_and_the_session_goes_on(bench, cut):
    bench.server.script = lambda c: cut if c.prompt == "Start." else "The rest."
    session = await bench.open(permission="full")
    turn = await Turn(session, "Start.")
    assert (turn.stop, turn.answer, turn.usage.complete) == ("token-limit", cut.whole_text, True)
    assert not list(bench.folder.iterdir())

    assert (await Turn(session, "Continue.")).answer == "The rest."
    _, follow_up = bench.server.requests
    assert [message.role for message in follow_up.messages] == ["user", "assistant", "user"]
    assert "call_" not in json.dumps(follow_up.body)


async def test_lone_surrogates_do_not_break_the_next_request(bench):
    bench.server.script = lambda _: Reply("a\ud83db", reasoning="c\ud83d")
    session = await bench.open(resume=ResumeSpec(None, [Exchange("p\ud83d", "")]))
    await Turn(session, "q\udc80")
    assert (await Turn(session, "Again.")).stop == "completed"
    assert bench.server.requests[-1].said("assistant")[-1] == "a\ufffdb"


async def ending(chat, finish):
    choice = {"index": 0, "delta": {"content": "Hi."}, "finish_reason": finish}
    chat.server.script = lambda _: Reply(events=[{"choices": [choice]}, "[DONE]"])
    return await chat.ask(backoff=Backoff(seconds=0))


async def test_only_a_finish_that_means_done_completes_a_turn(chat):
    assert (await ending(chat, "eos")).stop == "completed"
    for finish in "content_filter", "error", "insufficient_system_resource":
        with pytest.raises(Problem, match=finish):
            await ending(chat, finish)


async def test_a_turn_cancelled_mid_stream_reports_incomplete_usage(bench):
    bench.server.script = lambda _: Reply(["Half", "way"], gate=Gate())
    turn = Turn(await bench.open(), "Go.")
    await turn.until(lambda: turn.answer)
    await turn.cancel()
    assert not turn.usage.complete


@pytest.mark.parametrize("model", ["gpt-4o", "claude-sonnet-4-5"])
async def test_a_local_model_with_a_vendors_name_is_unpriced(bench, model):
    bench.server.script = lambda _: Reply("Hi.", model=model, usage=Tokens(10, 5, 30))
    assert (await bench.ask()).of(UsageReport) == [
        UsageReport(Usage(10, 5, 30, cost_usd=None), model)
    ]


async def test_missing_usage_is_not_taken_for_zero(bench):
    bench.server.script = lambda _: Reply("Hi.", usage=None)
    assert (await bench.ask()).of(UsageReport) == [UsageReport(Usage(complete=False), SERVED_MODEL)]
