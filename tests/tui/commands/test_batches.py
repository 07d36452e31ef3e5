import json
import threading

import pytest
import tomlkit

from tests.kit.model_server import Gate, Reply
from tests.kit.sandbox import batch_result

TASKS = [{"id": name, "prompt": f"Look at {name}"} for name in "ab"]
FILES = {
    "yaml": "tasks:\n" + "".join(f"  - id: {name}\n    prompt: Look at {name}\n" for name in "ab"),
    "toml": tomlkit.dumps({"brief": "Audit", "tasks": TASKS}),
    "json": json.dumps({"brief": "Audit", "tasks": TASKS}, indent=2),
}


@pytest.fixture
def batch(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")

    def run(text, *options, ending="yaml", status=0):
        (sandbox.project / f"b.{ending}").write_bytes(
            text.replace("\n", "\r\n").encode("utf-8-sig")
        )
        return sandbox.json("batch", f"b.{ending}", *options, status=status)

    return run


@pytest.mark.parametrize("ending", FILES)
def test_items_run_side_by_side_and_read_only(batch, model_server, ending):
    both = threading.Barrier(2, timeout=30)
    model_server.script = lambda c: (both.wait(), batch_result())[1]
    done = batch(FILES[ending], ending=ending)
    assert [(item["id"], item["result"]["summary"]) for item in done["tasks"]] == [
        ("a", "Seen."),
        ("b", "Seen."),
    ]
    assert sorted(model_server.requests[-1].tools) == ["glob", "grep", "read"]


def test_one_probe_is_announced_once(sandbox, batch, model_server):
    model_server.script = lambda c: batch_result()
    (sandbox.project / "b.yaml").write_text(FILES["yaml"])
    assert sandbox.run("batch", "b.yaml").err.count("Probing one") == 1


def test_each_item_keeps_its_own_outcome(sandbox, batch, model_server):
    replies = {
        "a": batch_result("partial"),
        "b": batch_result(uncertainties=["Hm?"]),
        "c": Reply("no", status=400),
    }
    model_server.script = lambda c: replies[c.prompt[0]]
    tasks = "".join(f"  - {{id: {name}, prompt: {name}}}\n" for name in "abc")
    done = batch(f"tasks:\n{tasks}  - {{id: d, prompt: d, task: {{pool: economy}}}}\n", status=1)
    assert done["state"] == "INCOMPLETE"
    assert [item["state"] for item in done["tasks"]] == [
        "PARTIAL",
        "RESULT_UNREADABLE",
        "INCOMPLETE",
        "UNAVAILABLE",
    ]
    assert "economy pool has no route" in sandbox.run("show", done["id"]).out


def test_cancelling_a_batch_cancels_its_items(sandbox, batch, model_server):
    gate = Gate()
    sandbox.limit(max_concurrent=1)
    model_server.script = lambda c: Reply("Hm", gate=gate)
    name = batch(FILES["yaml"], "--background")["id"]
    assert gate.reached.wait(30)
    cancelled = sandbox.json("cancel", name)
    assert cancelled["state"] == "INTERRUPTED_UNKNOWN"
    assert [item["state"] for item in cancelled["tasks"]] == ["CANCELLED_OR_UNKNOWN", "NOT_STARTED"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "tasks:\n  - {id: a, promt: x}\n  - {id: 2, prompt: y}",
            ["tasks.1.promt", '"prompt"', "tasks.2.id"],
        ),
        ("tasks: []", ["1 to 200"]),
        ("tasks:\n\t- x", ["not valid YAML", "line 2"]),
        ("tasks:\n  - {id: a, prompt: x}\n  - {id: a, prompt: y}", ["DUPLICATE_BATCH_TASK"]),
    ],
)
def test_a_bad_file_names_every_fault_and_starts_nothing(sandbox, batch, text, said):
    refusal = " ".join(map(str, batch(text, status=2).values()))
    assert all(part in refusal for part in said), refusal
    assert sandbox.json("batches") == []
