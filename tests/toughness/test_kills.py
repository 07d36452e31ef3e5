"""`kill -9` at any moment loses nothing that was acknowledged, and repeats nothing."""

import contextlib
import random
import time

import psutil
import pytest

from tests.kit.sandbox import eventually
from tests.toughness.load import Load, engines_of


def kill(engines):
    """Whether one of them was still there."""
    hit = False
    for engine in engines:
        with contextlib.suppress(psutil.NoSuchProcess):
            engine.kill()
            hit = True
    return hit


@pytest.mark.unforked
@pytest.mark.timeout(3600)
def test_kills_under_load(sandbox, model_server, long, seed):
    load, lots = Load(sandbox, model_server, seed), random.Random(seed)
    with load.running():
        eventually((sandbox.project / "written").exists)
        for _ in range(200 if long else 3):
            # One in four falls in the start, while the engine settles what the last one left.
            if lots.random() < 0.25:
                eventually(lambda: engines_of(sandbox))
                time.sleep(lots.uniform(0, 1.5))
            else:
                load.until_heard(lots.randint(1, 15))
                time.sleep(lots.uniform(0, 0.1))
            eventually(lambda: kill(engines_of(sandbox)))
    account = load.check()
    print(account)
    assert account["runs"]["ENGINE_LOST"] and account["runs"]["COMPLETED"]
    assert not account["diffs_delayed"]
    assert "INTERNAL_ERROR" not in account["problems"] | account["runs"]
