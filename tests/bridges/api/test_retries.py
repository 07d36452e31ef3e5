"""Errors that pass: server errors, errors inside a stream, and replies that break off."""

import pytest

from routedeck.bridges.api.backend import ApiBackend
from routedeck.bridges.api.retries import Retries
from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.config.settings import Limits
from routedeck.core.model.backend import Backoff, Retrying
from tests.bridges.contract.rig import Turn
from tests.kit.model_server import Call, Reply, messages, responses
from tests.kit.ports import reserved_port
from tests.kit.problems import problem

FAST = Backoff(0.0001, 5)
LOG = Call("shell", {"command": "echo ran >> log"})


def in_stream(conversation, status):
    """A reply with status 200 whose stream has that status's error before any content."""
    if conversation.protocol == "chat":
        return Reply(events=[responses.error(status, "Busy.")])
    if conversation.protocol == "messages":
        start = next(messages.stream(Reply(model="m")))
        return Reply(events=[start, messages.error(status, "Busy.")])
    failed = responses.error_event("Busy.")
    code = "rate_limit_exceeded" if status == 429 else "server_is_overloaded"
    failed["response"]["error"]["code"] = code
    return Reply(events=[next(responses.stream(Reply(model="m"))), failed])


def test_the_default_pauses_grow_to_a_minute_and_last_about_ten():
    retries = Retries(Backoff(Limits().retry_pause_seconds, Limits().retry_seconds))
    pauses = list(iter(lambda: retries.next_pause(None, had_content=False), None))
    assert pauses[:7] == sorted(pauses[:7])
    assert (pauses[0] <= 0.5, 45 <= max(pauses) <= 60, 540 <= sum(pauses) <= 600) == (True,) * 3


def test_the_pause_that_a_server_asks_for_is_kept_if_it_fits():
    retries = Retries(Backoff(1, 100))
    assert [retries.next_pause(70, had_content=False) for _ in "ab"] == [70, None]


async def test_an_outage_neither_ends_the_turn_nor_repeats_a_tool(bench):
    outage = []

    def script(seen):
        if not seen.results:
            outage.extend(Reply(status=status) for status in (408, 500, 503, 529))
            outage.extend([in_stream(seen, 529), Reply(fault="drop")])
            outage.extend(
                Reply("Half", calls=[LOG], fault=fault) for fault in ("drop", "unfinished", "error")
            )
            return Reply(calls=[LOG])
        return outage.pop() if outage else "Done."

    bench.server.script = script
    turn = await bench.ask(permission="full", backoff=FAST)
    assert (turn.answer, len(turn.of(Retrying))) == ("Done.", 9)
    assert (bench.folder / "log").read_text() == "ran\n"
    assert bench.server.requests[-1].messages == bench.server.requests[1].messages


async def test_a_rate_limit_inside_a_stream_is_a_limit(bench):
    bench.server.script = lambda seen: in_stream(seen, 429)
    told = await problem(bench.ask(backoff=FAST))
    assert (told.reason, len(bench.server.requests)) == ("RATE_LIMITED", 1)


async def test_a_reply_that_always_breaks_off_is_paid_for_only_a_few_times(bench):
    bench.server.script = lambda _: Reply("Half", calls=[LOG], fault="drop")
    session = await bench.open(permission="full", backoff=FAST)
    turn = Turn(session, "Go.")
    with pytest.raises(Problem, match="broke off"):
        await turn
    assert (turn.answer, turn.usage.complete, session.alive) == ("Half", False, False)
    assert len(bench.server.requests) == 6
    assert not list(bench.folder.iterdir())


async def test_a_dead_endpoint_is_not_waited_for_while_a_standby_is_ready(chat):
    with reserved_port() as port:
        chat.backend = ApiBackend(ApiSettings(base_url=f"http://127.0.0.1:{port}"))
        for has_standby, retries in (True, 1), (False, 3):
            session = await chat.open(backoff=Backoff(0.001, 0.007), has_standby=has_standby)
            turn = Turn(session, "Go.")
            with pytest.raises(Problem, match="cannot be reached"):
                await turn
            assert len(turn.of(Retrying)) == retries
