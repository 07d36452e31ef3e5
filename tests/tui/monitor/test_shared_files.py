"""What the real programs report of their own files, against what the commands print.

Each list and a record of each kind go through the real command. The other records go through the
same function in this process, since a start of Python for each would add nothing but a minute.
"""

import json

import pytest

from routedeck.core.config.settings import HarnessSettings
from routedeck.core.text.terminal_safe import encodable
from routedeck.tui.services.context import ReadOnlyContext
from tests.bridges.harness.agreeing import agree, snake
from tests.kit.command_lines import invoke
from tests.kit.shared_data import shared_data


class Commands:
    def __init__(self, sandbox, name):
        folder = shared_data(name)
        self.expected = json.loads((folder / "expected.json").read_text())
        sandbox.env["DSH_HOME"] = str(folder)
        self._sandbox, self._seen = sandbox, set()

    def list(self, *command):
        rows = self._sandbox.json(*command)
        assert {row["source"] for row in rows} == {"harness"}
        return rows

    def show(self, row):
        asked = ["show", row["id"], *(["--owner", row["owner"]] if row["owner"] else [])]
        env = self._sandbox.env
        if (kind := (row.get("kind"), *row)) in self._seen:
            whole = json.loads(invoke(*asked, "--json", env=env).stdout)
        else:
            self._seen.add(kind)
            whole = self._sandbox.json(*asked)
        assert "harness, view-only" in invoke(*asked, env=env).stdout
        assert whole["key"] == row["key"]
        return whole


@pytest.fixture
def commands(sandbox, monkeypatch):
    monkeypatch.setattr("os.environ", dict(sandbox.env))
    return lambda name: Commands(sandbox, name)


@pytest.mark.parametrize("home", ["home-a", "home-b"])
def test_sessions_children_and_workflows(commands, home):
    routedeck = commands(home)
    expected = routedeck.expected
    sessions = {one["id"]: one for one in expected["rootSessions"] + expected["children"]}
    runs = routedeck.list("runs", "--all")
    assert sorted(row["id"] for row in runs) == sorted(sessions)
    for row in runs:
        theirs, whole = sessions[row["id"]], routedeck.show(row)
        agree(row, theirs, "state parent")
        agree(whole, theirs, " ".join(snake(theirs).keys() - {"usage", "log"}))
        for name, count in snake(theirs.get("usage") or {}).items():
            assert row["usage"][name] == count

    plans = {one["id"]: one for one in expected["workflows"]}
    workflows = routedeck.list("workflows")
    assert sorted(row["id"] for row in workflows) == sorted(plans)
    for row in workflows:
        theirs, whole = plans[row["id"]], routedeck.show(row)
        agree(row, theirs, "pattern state outcome outcome_text superseded_by")
        assert (row["owner"], row["version"]) == (theirs["session"], theirs["versions"][-1])
        assert [one["version"] for one in whole["versions"]] == theirs["versions"]


def test_assignments_batches_and_direct_tasks(commands):
    routedeck = commands("state-a")
    runs = {(row["owner"], row["id"]): row for row in routedeck.list("runs", "--all")}
    for owner, expected in routedeck.expected["owners"].items():
        for listed in expected["list"]["assignments"]:
            row = runs[owner, listed["run_id"]]
            whole, pages = routedeck.show(row), expected["delegate_read"][row["id"]]
            agree(row, listed, "state provider model effort created_at evidence_id role intent")
            agree(whole, listed, "reviews allowed_tools total_chars")
            agree(whole, pages[0], "prompt objective verdict evidence independence routed_by")
            assert whole["output"] == encodable("".join(page["text"] for page in pages))
        for name, batch in expected["batch_read"].items():
            items = routedeck.show(runs[owner, name])["items"]
            assert [item["run_id"] for item in items] == [one["run_id"] for one in batch["tasks"]]
            assert {runs[owner, item["run_id"]]["parent"] for item in items} == {name}
        for listed in expected["list"]["tasks"]:
            whole = routedeck.show(runs[owner, listed["task_id"]])
            agree(whole, listed, "provider model effort spent_micros cost_unknown created_at")
            assert whole["state"] == listed["status"]
            assert whole["output"] == expected["read"][whole["id"]]["text"]


def test_routes_and_review_loops(commands):
    routedeck = commands("state-a")
    routes = {(r["owner"], r["model"], r["effort"]): r for r in routedeck.list("routes")}
    reviews = {(row["owner"], row["id"]): row for row in routedeck.list("reviews")}
    for owner, expected in routedeck.expected["owners"].items():
        for record in expected["qualifications"]:
            whole = routedeck.show(routes.pop((owner, record["model"], record["effort"])))
            agree(whole, record, "provider issued_at expires_at duration_ms available issuer")
            agree(whole, record["attestation"] or {}, "attested_by basis")
            assert whole["data_classes"] == record["allowedDataClasses"]
        for name, loop in expected["iterate_results"].items():
            row = reviews[owner, name]
            assert routedeck.show(row)["cycles"] == row["cycles"]
            assert (row["stop"], row["final_subject"]) == (loop["stopped"], loop["finalSubject"])
            for cycle, theirs in zip(row["cycles"], loop["cycles"], strict=True):
                agree(cycle, theirs, "cycle review reviewed_by independent decision revise")
                assert (cycle["verdict"] or {}).get("verdict") == theirs["verdict"]
    assert not routes


@pytest.mark.parametrize("home", ["home-a", "state-a"])
def test_a_jump_to_a_child_or_a_review_has_its_way_back(sandbox, home):
    context = ReadOnlyContext(sandbox.env | {"DSH_HOME": str(shared_data(home))})
    views = context.views
    views.add_source(context.harness(HarnessSettings()))
    views.external["harness"].read_to_end(None)
    onward = [
        (run, link.row)
        for run in views.listing("runs").rows(0, 999)
        for link in views.links(run)
        if link.relation == "review"
        or (link.relation == "child" and link.row.depth == run.depth + 1)
    ]
    assert onward
    for run, reached in onward:
        assert run.key in [link.row.key for link in views.links(reached)]
