"""Resumed tool calls, a full context, and vendors with rules of their own."""

import json

import pytest

from routedeck.bridges.api.backend import ApiBackend
from routedeck.bridges.api.trimming import REMOVED
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.model.backend import Diagnostic, Exchange, ResumeSpec, ToolUse
from tests.kit.model_server import Call, Reply, Tokens, calling
from tests.kit.model_server import chat as chat_protocol
from tests.kit.problems import problem

FULL = "Invalid request: Your request exceeded model token limit: 5000"


def reader(chat, names, context):
    """A model with a context of that many tokens, which reads these files of 1,000 each."""
    for name in names:
        (chat.folder / name).write_text(f"{name * 79}\n" * 50)
    read = calling(*(Call("read", {"path": name}) for name in names))
    refused = []

    def script(seen):
        tokens = len(json.dumps(seen.body["messages"])) // 4
        if tokens > context:
            refused.append(seen)
            return Reply(FULL, status=400)
        reply = read(seen)
        return Reply(reply.text, calls=reply.calls, usage=Tokens(tokens))

    chat.server.script = script
    return refused


@pytest.mark.parametrize(("known", "refusals"), [(5000, 0), (None, 1)])
async def test_old_results_make_room_for_new_ones(chat, known, refusals):
    chat.backend = ApiBackend(ApiSettings(base_url=chat.server.url, context_tokens=known))
    chat.server.key = None
    refused = reader(chat, "abcdefghija", 5000)
    turn = await chat.ask()
    first, *_, last = chat.server.requests[-1].results
    assert (turn.answer, len(refused), first) == ("Finished.", refusals, REMOVED)
    assert last.count("a" * 79) == 50, "a repeated read must not refer to a removed result"
    assert "removed to fit the model's context" in turn.of(Diagnostic)[0].text


async def test_a_result_larger_than_the_context_is_cut(chat):
    reader(chat, "a", 600)
    assert (await chat.ask()).answer == "Finished."
    assert chat.server.requests[-1].results[0].endswith("Ask for less at a time.]")


async def test_a_prompt_larger_than_the_context_is_named(chat):
    reader(chat, "a", 10)
    assert "larger context" in (await problem(chat.ask())).hint


EARLIER = Exchange(
    "Look.", "", [ToolUse("c1", "glob", {}, "a.py"), ToolUse("c2", "shell", {"command": "make"})]
)


async def test_a_resumed_model_is_told_of_a_call_that_was_cut_off(bench):
    await bench.ask(resume=ResumeSpec(None, [EARLIER]))
    done, cut = bench.server.requests[-1].said("tool")
    assert (done, "may have taken effect" in cut) == ("a.py", True)


@pytest.mark.parametrize("model", ["deepseek-flash", "deepseek-v4-pro", "kimi-k2.6", "kimi-k3"])
async def test_deepseek_and_kimi_get_reasoning_back_with_every_call(chat, model):
    replies = ["Done.", Reply(calls=[Call("glob")], reasoning="Hm."), Reply(calls=[Call("glob")])]
    chat.server.script = lambda _: replies.pop()
    await chat.ask(model=model, max_tokens=99, resume=ResumeSpec(None, [EARLIER]))
    body = chat.server.requests[-1].body
    calls = [message for message in body["messages"] if message.get("tool_calls")]
    assert [call["reasoning_content"] for call in calls] == ["", "", "", "Hm."]
    assert body["max_tokens"] == 99


async def test_moonshots_empty_balance_is_no_rate_limit(chat, monkeypatch):
    error = {"message": "Insufficient balance", "type": "exceeded_current_quota_error"}
    monkeypatch.setattr(chat_protocol, "error", lambda *_: {"error": error})
    chat.server.script = lambda _: Reply(status=429)
    assert "quota is used up" in (await problem(chat.ask(model="kimi-k3"))).message
