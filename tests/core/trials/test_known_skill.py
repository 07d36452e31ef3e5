"""Trials on real histories. tests/benchmarks/subjects/trials.py says how to name the clones."""

import pytest

from tests.benchmarks.subjects.trials import KnownAgents, repositories


@pytest.mark.long
@pytest.mark.parametrize("root", repositories(), ids=lambda root: root.name)
def test_the_scores_recover_the_known_order_and_cheating_solves_nothing(sandbox, root):
    agents = KnownAgents(sandbox, root)
    with agents.routes():
        trial = sandbox.json(*agents.trial(8)[1:])
    easy = sum(task["commit"][9] in "01234567" for task in trial["tasks"])
    assert 0 < easy < 8
    scores = {row["route"]: row["trial"] for row in sandbox.json("scores")}
    assert {name: (score["solved"], score["tasks"]) for name, score in scores.items()} == {
        "strong": (8, 8),
        "middling": (easy, 8),
        "historian": (0, 8),
        "cheat": (0, 8),
    }
