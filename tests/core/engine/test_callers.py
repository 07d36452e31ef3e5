"""What a child may ask of routedeck."""

import shlex

import pytest

from tests.kit.attesting import STATEMENT


@pytest.fixture
def child_runs(sandbox):
    """The output of a shell command that a child of this permission runs."""
    sandbox.add_stand_in("one", "north")
    return lambda command, *options: sandbox.run("delegate", f"DO:run {command} 2>&1", *options).out


@pytest.mark.parametrize(
    "disguise",
    ["", "env -u ROUTEDECK_RUN_TOKEN", "env ROUTEDECK_RUN_TOKEN=made-up", "setsid -f"],
    ids=["openly", "without its token", "with another token", "outside its tree"],
)
def test_a_read_only_child_gets_no_writing_descendant(sandbox, child_runs, disguise):
    said = child_runs(f"{disguise} routedeck delegate Go --permission full")
    assert "PERMISSION_ESCALATION_BLOCKED" in said
    assert len(sandbox.json("runs")) == 1


def test_a_child_cannot_steer_a_more_privileged_run_or_the_engine(sandbox, child_runs):
    sandbox.run("delegate", "Go.", "--id", "writer", "--permission", "full")
    said = child_runs(
        "(routedeck send writer More; routedeck review writer; routedeck cancel writer; "
        "routedeck delegate Go --cwd ..; routedeck engine stop)"
    )
    assert said.count("PERMISSION_ESCALATION_BLOCKED") == 3
    assert said.count("OPERATOR_ONLY") == 2
    assert sandbox.row("writer").turns == 1


def test_even_a_full_child_only_requests_an_attestation(sandbox, child_runs):
    child_runs(
        f"routedeck attest one {shlex.join(STATEMENT)}", "--permission", "full", "--id", "asker"
    )
    (request,) = sandbox.json("requests")
    assert request["requested_by"] == "asker"
    assert "OPERATOR_ONLY" in child_runs(
        f"routedeck approve {request['id']}", "--permission", "full"
    )
    assert sandbox.json("routes")[0]["attested_by"] is None


def test_a_waiting_parent_lends_its_slot_to_its_child(sandbox, child_runs):
    sandbox.limit(max_concurrent=1)
    assert "ok" in child_runs("routedeck delegate Go --id inner", "--id", "outer")
    tree = [(run["id"], run["parent"], run["depth"]) for run in sandbox.json("runs")]
    assert tree == [("outer", None, 0), ("inner", "outer", 1)]


def test_depth_is_capped(sandbox, child_runs):
    sandbox.limit(max_depth=1)
    assert "DEPTH_LIMIT" in child_runs("routedeck delegate Go")


def test_a_descendant_counts_among_the_authors(sandbox, child_runs):
    sandbox.add_stand_in("two", "south")
    child_runs("routedeck delegate Go --route two", "--id", "outer")
    assert sandbox.json("explain", "--reviews", "outer")["independent"] is False


def test_a_writer_that_lent_its_folder_goes_on_only_once_it_is_back(sandbox):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "task").write_text("DO:sleep 1.5 DO:write done")
    start = "routedeck delegate - --id inner --permission full --background < task"
    steps = f"DO:run {start}; routedeck wait inner --timeout 0.2; ls"
    assert "done" in sandbox.run("delegate", steps, "--permission", "full").out.split()
