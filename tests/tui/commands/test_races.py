"""Races through the command line."""

import subprocess

import pytest

from tests.kit.manual import example
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.sandbox import eventually, verdict
from tests.manual import reader

WRITE = ("delegate", "Set the price.", "--permission", "edit", "--id", "r")
MANUAL = example("guides/comparing", "sh", "--race 2")
BOTH = ("--route", "dear", "--route", "cheap")


def writes_its_name(conversation):
    if conversation.results or not conversation.tools:
        return f"Answer of {conversation.model}."
    return Reply(calls=[Call("write", {"path": "price", "content": f"{conversation.model}\n"})])


@pytest.fixture
def deck(sandbox, model_server):
    sandbox.add_api("dear", model_server, "north", price={"input": 50, "output": 50})
    sandbox.add_api("cheap", model_server, "south", price={"input": 1, "output": 1})
    (sandbox.user / ".gitconfig").write_text("[user]\nname=T\nemail=t@t\n")
    script = "git init -q && git commit -qm first --allow-empty"
    subprocess.run(script, shell=True, cwd=sandbox.project, env=sandbox.env, check=True)
    model_server.script = writes_its_name
    return sandbox


def test_the_id_of_a_race_stands_for_its_best_attempt(deck):
    race = deck.json(*WRITE, *BOTH)
    assert (race["id"], race["best"]) == ("r", "r-2")
    attempts = [(one["id"], one["route"], one["rank"]) for one in race["attempts"]]
    assert attempts == [("r-1", "dear", 2), ("r-2", "cheap", 1)]
    assert "r-2 (cheap) is best: of the 2 that passed, it cost least" in deck.run("show", "r").out
    assert "+cheap" in deck.run("diff", "r").out
    assert "-cheap\n+dear" in deck.run("diff", "r-1", "--against", "r").out
    hidden = deck.as_monitor("show r --json", "--metadata-only").out
    assert '"r-2"' in hidden
    assert not any(text in hidden for text in ("Set the price", "Answer of", "+cheap"))
    assert "Discarded: r-1." in deck.run("land", "r").err
    assert (deck.project / "price").read_text() == "cheap\n"
    deck.run("forget", "r", "--yes")
    deck.run("verify")


def test_with_no_pass_there_is_no_best_and_the_status_is_1(deck):
    assert deck.json(*WRITE, "--race", "2", "--check", "false", status=1)["best"] is None
    assert "no attempt passed" in deck.run("apply", "r", status=3).err
    assert deck.json("discard", "r")["discarded"] == ["r-1", "r-2"]


def test_a_question_races_and_equal_answers_tie(deck):
    out = deck.run("ask", "Why?", "--route", "cheap", "--race", "2", "--id", "q").out
    assert out.count("Answer of cheap.") == 2
    assert "q-1 (cheap) and q-2 (cheap) tie: each passed, and they cost the same." in out


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        ["--first"],
        ["--race", "1"],
        ["--race", "-1", "--route", "dear"],
        ["--race", "9"],
        ["--race", "3", *BOTH],
        [*BOTH, "--no-worktree"],
        [*BOTH, "--failover"],
        [*BOTH, "--on-limit", "handover"],
        [*BOTH, "--plan"],
        [*BOTH, "--model", "dear"],
    ],
)
def test_options_that_a_race_cannot_honour_are_refused(deck, options):
    deck.run(*WRITE, *options, status=2)


def test_after_an_engine_kill_only_what_had_passed_counts(deck, model_server):
    gate = Gate()
    model_server.script = lambda asked: (
        Reply("Half", gate=gate)
        if asked.model == "cheap" and asked.results
        else writes_its_name(asked)
    )
    deck.run(*WRITE, *BOTH, "--background")
    deck.until_state("r-1", "COMPLETED")
    eventually(gate.reached.is_set)
    deck.kill_engine()
    gate.set()
    assert deck.row("r").status == "lost"
    race = deck.json("wait", "r")
    assert (race["state"], race["best"]) == ("INTERRUPTED_UNKNOWN", "r-1")
    assert race["attempts"][1]["why"] == "it was cut off"


def test_the_example_of_the_manual_runs(deck, model_server):
    model_server.script = lambda asked: (
        verdict("verified") if "Review the work" in asked.prompt else writes_its_name(asked)
    )
    reader.put_on_path(deck, "pytest", "cat price")
    printed = reader.run(deck, MANUAL.script.replace("opus", "dear").replace("terra", "cheap"))
    assert "− coupons-1 dear" in printed
    assert (deck.row("coupons").chosen, deck.row("coupons-1").fate) == ("coupons-2", "discarded")
