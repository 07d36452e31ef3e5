"""Turns of Codex, real or stand-in, as its tests take them."""

import json

import pytest

from routedeck.core.base.errors import Problem
from tests.bridges.codex.stand_in import event
from tests.bridges.contract.rig import Turn
from tests.kit.model_server import Reply


async def taking(bench, session, *calls):
    """A turn in which the model makes these calls at once. `results` is what it got back."""
    bench.server.script = lambda seen: "Finished." if seen.results else Reply(calls=calls)
    turn = await Turn(session, "Go on.")
    turn.results = bench.server.requests[-1].results
    assert len(turn.results) == len(calls)
    return turn


async def problem_of(awaitable):
    with pytest.raises(Problem) as raised:
        await awaitable
    return raised.value


def playing(session, *steps):
    return Turn(session, json.dumps(steps))


def used(whole, cached=0, output=0, **more):
    counts = {"inputTokens": whole, "cachedInputTokens": cached, "outputTokens": output}
    return event("thread/tokenUsage/updated", tokenUsage={"total": counts, "last": counts}, **more)
