"""`usage`, and the commands that take several ids."""

import random
from collections import Counter

import pytest

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.structs import replace
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Usage
from routedeck.core.views.spending import grouped, journal_spending
from tests.kit.git import git
from tests.kit.harness_files import Log
from tests.kit.journals import Scribe


def test_usage_totals_by_route_project_and_day(sandbox):
    assert "No usage" in sandbox.run("usage").err
    with Scribe(sandbox.home, at=now() - 48 * HOUR_MS) as scribe:
        one, two, mute = (scribe.route(name) for name in ("one", "two", "mute"))
        proof = scribe.evidence(one, usage=Usage(7, cost_usd=0.25))
        scribe.run("old", one, proof, usage=Usage(100, cost_usd=1))
    with Scribe(sandbox.home) as scribe:
        scribe.run("priced", one, proof, usage=Usage(30, cost_usd=0.5), ago=20_000)
        scribe.run("unpriced", two, proof, usage=Usage(70), scope=Scope(cwd="/srv/b"), ago=20_000)
        scribe.run("silent", mute, proof, ago=20_000)

    def groups(by, *options):
        found = sandbox.json("usage", "--by", by, *options)["groups"]
        return [(one[by], one["tokens"], one["cost_usd"], one["complete"]) for one in found]

    unknown = [("two", 70, None, False), ("mute", 0, None, False)]
    assert groups("route") == [("one", 137, 1.75, True), *unknown]
    assert groups("route", "--since", "1d") == [unknown[0], ("one", 30, 0.5, True), unknown[1]]
    assert [one[:2] for one in groups("project")] == [("/srv/shop", 130), ("/srv/b", 70), (None, 7)]
    assert groups("day")[-1][1:] == (100, 0.5, False)
    lines = [line.split()[:3] for line in sandbox.run("usage").out.splitlines()]
    assert lines[2:] == [
        ["two", "70", "unknown"],
        ["mute", "0+", "unknown"],
        ["total", "207+", "$1.75+"],
    ]
    assert sandbox.json("usage", "--since", "soon", status=2)["reason"] == "INVALID_TIME"


def test_usage_counts_the_harness_and_names_a_host_that_is_down(sandbox):
    Log(sandbox.user / ".dsh", "lead").start().say("Done.").end()
    sandbox.config["hosts"] = {"far": {"ssh": "far"}}  # There is no ssh on the sandbox's PATH.
    sandbox.save()
    report = sandbox.json("usage", status=1)
    assert report["groups"][0]["route"].startswith("harness:")
    assert report["total"]["tokens"] == 110
    assert (list(report["not_counted"]), report["total"]["complete"]) == (["far"], False)


@pytest.mark.parametrize("seed", range(3))
def test_every_token_counts_once_in_the_step_of_its_turn(sandbox, seed):
    rng, base, runs, turns = random.Random(seed), now() - 99 * HOUR_MS, [], []
    for hour in range(12):
        with Scribe(sandbox.home, at=(at := base + hour * HOUR_MS)) as scribe:
            proof = scribe.evidence(route := scribe.route(f"r{hour}"))
            usage = Usage(rng.randrange(1, 99))
            runs.append(scribe.run(f"n{hour}", route, proof, usage=usage, ago=20_000))
            old = runs.pop(rng.randrange(len(runs)))
            more = replace(old, usage=old.usage + usage, turns=old.turns + 1, finished_at=at)
            runs.append(scribe.journal.change("run.ended", old, more))
            turns += [(at, route.id, usage.tokens), (at, old.route.id, usage.tokens)]
    starts = [base + hour * HOUR_MS - 60_000 for hour in sorted(rng.sample(range(12), 4))]
    due = Counter()
    for at, route, tokens in turns:
        if at >= starts[0]:
            due[route, sum(start <= at for start in starts) - 1] += tokens
    shares = journal_spending(sandbox.context().journal, starts)
    found = grouped(shares, lambda share: (share.route, share.step))
    assert {key: spent.tokens for key, spent in found.items()} == due


def test_wait_apply_and_discard_take_several_ids(sandbox):
    git(sandbox, "init", "-q")
    git(sandbox, "commit", "--allow-empty", "-qm", "Start")
    sandbox.add_stand_in("one", "north")
    for name in "abc":
        writer = ("--permission", "full", "--worktree", "--background")
        sandbox.run("delegate", f"DO:write {name}.txt {name}", "--id", name, *writer)
    assert [one["state"] for one in sandbox.json("wait", "a", "b", "c")] == ["COMPLETED"] * 3
    assert "## b\n" in sandbox.run("wait", "a", "b", "--timeout", "9").out

    a, missing, b = sandbox.json("apply", "a", "nope", "b", status=2)
    assert (a["fate"], b["fate"]) == ("applied", "applied")
    assert (missing["id"], missing["reason"]) == ("nope", "UNKNOWN_ASSIGNMENT")
    told = sandbox.run("discard", "a", "c", status=3)
    assert told.out == "c: changes to 1 file were discarded.\n"
    assert sorted(file.name for file in sandbox.project.glob("*.txt")) == ["a.txt", "b.txt"]
