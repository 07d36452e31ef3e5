"""Properties of the pure parts: text in any chunks, and usage in either way of counting."""

import json

import pytest
from acp import schema
from hypothesis import given
from hypothesis import strategies as st

from routedeck.bridges.acp.events import EventTranslator
from routedeck.bridges.acp.transport import PipeTransport, is_rpc
from routedeck.bridges.acp.usage import UsageMeter
from routedeck.core.model.usage import Price, Usage

counts = st.integers(0, 10**6)


@given(st.text(st.sampled_from("a审😀\ud83d\ude00")), st.integers(1, 4))
def test_text_is_the_same_wherever_its_utf16_units_are_cut(text, size):
    data = text.encode("utf-16-le", "surrogatepass")
    activity, said = EventTranslator(UsageMeter(complete=True, resumed=False)), []
    for at in range(0, len(data), 2 * size):
        chunk = data[at : at + 2 * size].decode("utf-16-le", "surrogatepass")
        content = {"type": "text", "text": chunk}
        said += activity.translate({"sessionUpdate": "agent_message_chunk", "content": content})
    said += activity.finish()
    assert "".join(piece.text for piece in said) == data.decode("utf-16-le", "replace")


@given(counts, counts, counts, counts, counts, st.booleans())
def test_no_token_is_counted_twice(fresh, answer, thought, read, written, beside):
    count = {
        "totalTokens": fresh + answer + thought + read + written,
        "inputTokens": fresh if beside else fresh + read + written,
        "outputTokens": answer if beside else answer + thought,
        "thoughtTokens": thought,
        "cachedReadTokens": read,
        "cachedWriteTokens": written,
    }
    spent = UsageMeter(complete=True, resumed=False).closing(count)
    assert spent.usage == Usage(fresh, answer + thought, read, written)


def test_totals_after_a_resume_do_not_count_the_earlier_turns_again():
    def totals(tokens, dollars):
        cost = {"amount": dollars, "currency": "USD"}
        count = {"totalTokens": tokens}
        return schema.UsageUpdate(used=0, size=0, cost=cost, cumulativeUsage=count)

    meter = UsageMeter(complete=True, resumed=True)
    assert meter.running(totals(5000, 3.0)).usage == Usage(complete=False)
    assert meter.running(totals(5100, 3.5)).usage == Usage(100, cost_usd=0.5)


def test_a_closing_count_is_kept_beside_the_served_model():
    count = {"totalTokens": 8, "inputTokens": 5, "outputTokens": 3}
    spent = UsageMeter(complete=True, resumed=False).closing(
        count, {"usage": {"modelUsage": {"m": {}}}}
    )
    assert (spent.usage, spent.served_model) == (Usage(5, 3), "m")


async def test_an_error_beside_an_empty_result_is_an_error(host, tmp_path):
    reply = {"jsonrpc": "2.0", "id": 0, "result": None, "error": "No such session"}
    child = await host.start(["/bin/echo", json.dumps(reply)], cwd=tmp_path, env={})
    transport = PipeTransport(
        child, is_message=is_rpc, on_noise=pytest.fail, on_oversize=pytest.fail
    )
    received = await transport.receive()
    await transport.close()
    assert received == {"jsonrpc": "2.0", "id": 0, "error": {"message": "No such session"}}


@pytest.mark.parametrize(("price", "cost"), [(Price(input=2, output=10), 12.0), (None, None)])
def test_naming_the_served_model_leaves_the_cost_as_it_was(price, cost):
    meter = UsageMeter(complete=True, resumed=False)
    count = {"input_tokens": 10**6, "output_tokens": 10**6}
    (call,) = meter.per_call({"sessionUpdate": "response_completed", "usage": count})
    closing = meter.closing(None, {"usage": {"modelUsage": {"m": {}}}})
    assert (call.usage.at(price) + closing.usage.at(price)).cost_usd == cost
