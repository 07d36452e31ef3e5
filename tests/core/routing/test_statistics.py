"""Intervals and claims of a winner, against published values and exact sums."""

import math

import pytest

from routedeck.core.routing.statistics import paired_evidence, rate, unpaired_evidence
from tests.core.routing.simulation import World


def chance(count, of, share):
    return math.comb(of, count) * share**count * (1 - share) ** (of - count)


@pytest.mark.parametrize(
    ("count", "of", "low", "high"),
    [
        (0, 1, 0, 0.975),
        (3, 3, 0.025 ** (1 / 3), 1),
        (1, 10, 0.0025, 0.4450),
        (5, 10, 0.1871, 0.8129),
        (50_000, 100_000, 0.4969, 0.5031),
    ],
)
def test_an_interval_is_the_exact_one(count, of, low, high):
    found = rate(count, of)
    assert (found.low, found.high) == pytest.approx((low, high), abs=2e-4)
    assert found.too_few == (of < 5)


def test_an_interval_covers_the_true_rate_at_every_small_count():
    for of in range(1, 21):
        for share in (step / 50 for step in range(51)):
            held = (k for k in range(of + 1) if rate(k, of).low <= share <= rate(k, of).high)
            assert sum(chance(k, of, share) for k in held) >= 0.95


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_evidence_between_equals_averages_at_most_one(share):
    paired = sum(chance(k, 15, 0.5) * math.exp(paired_evidence(k, 15 - k)) for k in range(16))
    unpaired = sum(
        chance(a, 12, share)
        * chance(b, 5, share)
        * math.exp(unpaired_evidence([k < a for k in range(12)], [k < b for k in range(5)]))
        for a in range(13)
        for b in range(6)
    )
    assert paired == pytest.approx(1) and unpaired <= 1


def test_the_same_tasks_show_a_winner_sooner_and_speak_against_the_order():
    world, apart = World("ab"), World("ab")
    for _ in range(7):
        assert not world.winners()
        world.race({"a": 0, "b": 1})
    for _ in range(12):
        world.race({"a": 1, "b": 1})
    for one in world.outcomes:
        apart.add(one.model, one.succeeded)
    assert world.winners() == {("b", "a")} and not apart.winners()
    (won,), (lost,) = (world.scores()[name].comparisons for name in "ba")
    assert (won.on, won.same_tasks, won.wins, won.losses) == ("same tasks", 19, 7, 0)
    assert (lost.result, lost.against, lost.wins) == ("worse", "b", 0)
    assert "b is clearly a better author here than a" in world.scores()["b"].advice[0]
    assert not world.scores()["a"].advice and not world.scores("score")["b"].advice


def test_one_commit_that_is_set_again_and_again_is_one_task():
    world = World("ab")
    for _ in range(40):
        world.add("a", False, shared="commit/1", solved=False)
        world.add("b", True, shared="commit/1", solved=True)
    assert not world.winners() and world.scores()["b"].trial.tasks == 1


def test_easier_tasks_make_no_winner_against_the_same_tasks():
    world = World("ab")
    for _ in range(60):
        world.add("a", True)
        world.add("b", False)
    assert world.winners() == {("a", "b")} and not world.scores()["a"].advice
    for _ in range(2):
        world.race({"a": 0, "b": 1})
    assert not world.winners()


def test_a_lead_of_long_ago_is_not_claimed():
    world = World("ab")
    for _ in range(200):
        world.race({"a": 1, "b": 0})
    for _ in range(40):
        world.race({"a": 0, "b": 1})
    assert not world.winners()


def reviewed(world, skills, attempts):
    """`skills` has each reviewer's chance to catch broken work, and to pass good work."""
    for number in range(attempts):
        good = number % 10 > 0 if attempts > 100 else number % 2 > 0
        for name, chances in skills.items():
            right = world.random.random() < chances[good]
            terms = {"good": good, "verified": right == good, "shared": f"attempt/{number}"}
            world.add(name, right, author="x", **terms)


@pytest.mark.parametrize("attempts", [60, 200])
def test_a_reviewer_gains_nothing_by_passing_or_rejecting_everything(attempts):
    """Of 200 attempts nine in ten are good, so `lax` is right more often than `fair`."""
    world = World(["lax", "harsh", "fair"], part="reviewer")
    reviewed(world, {"lax": (0, 1), "harsh": (1, 0), "fair": (0.8, 0.8)}, attempts)
    assert world.select(explore=False).chosen().route.id == "fair"
    assert not any(winner in ("lax", "harsh") for winner, _ in world.winners())
    lax = world.scores()["lax"].review
    assert lax.caught.count == lax.rejected_good.count == 0 < lax.caught.of


def test_a_reviewer_wins_by_catching_more_without_rejecting_more():
    world = World(["lax", "fair"], part="reviewer")
    reviewed(world, {"lax": (0, 1), "fair": (0.9, 1)}, 30)
    assert world.winners() == {("fair", "lax")}
    assert world.scores()["fair"].advice[0].endswith("before it in advanced.")
