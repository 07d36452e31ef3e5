"""Routing by score in seeded simulations. `--long -s` prints the figures of the manual.

The constants of `ranking.py` were chosen on the seeds 0 to 29, which are not used here.
"""

import dataclasses
from statistics import mean

import pytest

from tests.core.routing.simulation import World, share_of_best, state

long = pytest.mark.long
WORST_FIRST = {"a": 0.4, "b": 0.6, "c": 0.8}


def worlds(names, count):
    return (World(names, seed) for seed in range(1000, 1000 + count))


@pytest.mark.parametrize(
    ("skills", "count"),
    [
        (WORST_FIRST, 8),
        pytest.param(WORST_FIRST, 200, marks=long),
        pytest.param({"a": 0.5, "b": 0.7, "c": 0.9}, 50, marks=long),
        pytest.param({"a": 0.75, "b": 0.55, "c": 0.35}, 50, marks=long),
        pytest.param({"a": 0.55, "b": 0.65}, 50, marks=long),
    ],
)
def test_scoring_comes_close_to_always_picking_the_best(skills, count):
    shares = [share_of_best(world.work(skills, 200), skills) for world in worlds(skills, count)]
    reached = mean(share >= 0.9 for share in shares)
    print(f"\n{skills}: {mean(shares):.1%} of the best; 90% or more in {reached:.0%} of runs")
    assert mean(shares) >= 0.9


@pytest.mark.parametrize(
    ("changed", "count"),
    [
        ({"a": 0.8, "b": 0.6, "c": 0.4}, 5),
        pytest.param({"a": 0.8, "b": 0.6, "c": 0.4}, 100, marks=long),
        pytest.param({"a": 0.95, "b": 0.6, "c": 0.8}, 50, marks=long),
    ],
)
def test_it_follows_a_change_of_skill(changed, count):
    later = []
    for world in worlds("abc", count):
        world.work(WORST_FIRST, 200)
        later += world.work(changed, 200)[100:]
    share, best = share_of_best(later, changed), later.count("a") / len(later)
    print(f"\n{changed}: {share:.1%} of the best after 100 tasks; {best:.0%} go to the new best")
    assert share >= 0.9 and best > 0.5


@pytest.mark.parametrize(
    ("names", "skill", "races", "count"),
    [
        ("abc", 0.6, False, 4),
        ("ab", 0.5, True, 4),
        pytest.param("abc", 0.6, False, 1000, marks=long),
        pytest.param("ab", 0.5, True, 1000, marks=long),
        pytest.param("ab", 0.85, False, 200, marks=long),
    ],
)
def test_equal_routes_seldom_get_a_winner_though_one_looks_after_every_task(
    names, skill, races, count
):
    def ever_claims(world):
        skills = dict.fromkeys(names, skill)
        for _ in range(100 if races else 200):
            world.race(skills) if races else world.work(skills, 1)
            if world.winners():
                return True
        return False

    false = sum(map(ever_claims, worlds(names, count)))
    print(f"\n{names} at {skill}, races {races}: a winner in {false} of {count}")
    assert false <= count * 0.05


def test_races_do_find_the_better_route():
    found = []
    for world in worlds("ac", 40):
        for _ in range(60):
            world.race({"a": 0.4, "c": 0.8})
        found += world.winners()
    assert set(found) == {("c", "a")} and len(found) >= 32


def test_the_order_stands_until_something_is_judged():
    selections = [World("abc", seed).select() for seed in range(20)]
    assert {one.chosen().route.id for one in selections} == {"a"}
    assert "the pool's order decides" in selections[0].routing.why


def test_a_seed_decides_and_the_reason_says_whether_it_was_a_try():
    reasons = {}
    for world in worlds("ab", 60):
        for succeeded in (True, True, False):
            world.add("b", succeeded)
        routing, chosen = world.select().routing, world.select().chosen().route.id
        assert world.select().routing == routing
        reasons[chosen] = routing.why
    assert reasons == {
        "a": "a (no recent score) is tried this time, though b ranks higher here "
        "(2 of 3 recent tasks succeeded).",
        "b": "b ranks first here (2 of 3 recent tasks succeeded), ahead of a (no recent score).",
    }


def test_no_score_outweighs_evidence_or_independence():
    world = World("abc", part="reviewer")
    world.states = [state("a", 0, "north"), state("b", 1, "south"), state("c", 2, "east", False)]
    world.needs = dataclasses.replace(world.needs, authors=["north"])
    for number in range(90):
        world.add("abc"[number % 3], number % 3 != 1, good=number % 2 > 0)
    selection = world.select()
    assert selection.chosen().route.id == "b"
    assert [one.route.id for one in selection.worth_probing()] == ["c"]


def test_the_reviewer_depends_on_the_author():
    world = World("ab", part="reviewer")
    for number in range(20):
        for author, best in ("xa", "yb"):
            for name in "ab":
                world.add(name, name == best, good=number % 2 > 0, author=author)
    assert [world.select(explore=False, author=one).chosen().route.id for one in "xy"] == [*"ab"]
