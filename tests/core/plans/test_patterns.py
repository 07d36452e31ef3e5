"""Each pattern from the command line to its result, on stand-in agent processes."""

import json

import pytest

from tests.core.plans.specs import plan, stage
from tests.kit.sandbox import verdict


@pytest.fixture
def run(sandbox):
    sandbox.add_stand_in("atlas", "north")
    verified = verdict("verified", verified=["a", "b"])
    sandbox.add_stand_in("birch", "south", f"--script=DO:say '{verified}'")

    def run(name, spec, *options):
        (sandbox.project / "plan.json").write_text(json.dumps(spec))
        sandbox.run("plan", "create", "plan.json", "--id", name)
        return sandbox.json("plan", "run", name, *options)

    return run


def states(shown):
    return {one["name"]: one["state"] for one in shown["progress"]}


def test_a_chain_hands_on_files_and_answers_and_a_router_takes_one_branch(sandbox, run):
    chain = plan(
        {"name": "write", "detail": "DO:write notes.txt kept DO:say written", "permission": "full"},
        {"name": "read", "detail": "DO:read notes.txt", "permission": "readonly"},
    )
    shown = run("chain", chain, "--permission", "full")
    assert (shown["stop"], shown["results"]) == ("FINISHED", {"read": "kept"})
    reader = sandbox.json("show", shown["progress"][1]["run"])
    assert (reader["permission"], reader["workflow"]) == ("readonly", "chain")
    assert "\nwritten\n</result-" in reader["prompt"]

    assert "--permission full" in sandbox.run("plan", "run", "chain", status=2).err

    router = plan(
        {"name": "sort", "detail": """DO:say '{"branch": "bug"}'""", "branches": ["bug", "idea"]},
        "bug",
        "idea",
        {"name": "reply", "detail": "DO:say thanks"},
        pattern="router",
    )
    shown = run("router", router)
    assert states(shown) == {"sort": "done", "bug": "done", "idea": "skipped", "reply": "done"}
    assert sandbox.run("wait", "router").out == "thanks\n"


def test_eight_workers_are_all_at_work_at_once(run):
    # None can end before every one has begun.
    barrier = " ".join(f"DO:wait {number}.pid" for number in range(8))
    workers = [stage(f"w{n}", detail=f"DO:pid {n}.pid {barrier} DO:say {n}") for n in range(8)]
    merge = stage("merge", *(one["name"] for one in workers), detail="DO:prompt")
    shown = run("wide", plan(*workers, merge, pattern="parallel-workers"))
    assert all(f"\n{number}\n</result-" in shown["results"]["merge"] for number in range(8))


def test_a_supervisor_has_every_stage_reviewed_and_an_evaluation_loop_what_it_delivers(run):
    for pattern, reviewed in (("supervisor", [1, 1]), ("evaluation-loop", [0, 1])):
        shown = run(pattern, plan("outline", "draft", pattern=pattern))
        assert [len(one["reviews"]) for one in shown["progress"]] == reviewed
        last = shown["progress"][-1]
        assert (last["state"], last["verdicts"], last["independent"]) == (
            "done",
            ["verified"],
            True,
        )
