"""Files that the real programs wrote, against what those programs report of them."""

import json

import pytest

from routedeck.bridges.harness.journal.routes import evidence_id
from routedeck.core.text.terminal_safe import encodable
from tests.bridges.harness.agreeing import agree, snake
from tests.bridges.harness.reading import Reader, spoken
from tests.kit.shared_data import shared_data


def load(name):
    folder = shared_data(name)
    expected = json.loads((folder / "expected.json").read_text())
    return Reader(folder, expected.get("now")).settle(), expected


def shown(reader, row):
    detail = reader.detail(row)
    return (
        {name: getattr(row, name) for name in row.__struct_fields__} | detail.facts | detail.texts
    )


@pytest.fixture(scope="module")
def state():
    reader, expected = load("state-a")
    return reader, expected["owners"].items()


def test_evidence_ids_match_the_plugin():
    lines = (shared_data("vectors") / "evidence-ids.jsonl").read_text().splitlines()
    vectors = list(map(json.loads, lines))
    assert [evidence_id(one["record"]) for one in vectors] == [one["evidenceId"] for one in vectors]


@pytest.mark.parametrize("home", ["home-a", "home-b"])
def test_sessions_and_children(home):
    reader, expected = load(home)
    sessions = expected["rootSessions"] + expected["children"]
    assert {row.id for row in reader.snapshot.runs} == {session["id"] for session in sessions}
    for session in sessions:
        row = reader.run(session["id"])
        found = shown(reader, row)
        agree(found, session, " ".join(snake(session).keys() - {"usage", "log"}))
        if "log" in session:
            assert found["log"].endswith(f"/{session['log']}")
            assert row.depth == ("parent" in session)
            for name, count in snake(session["usage"]).items():
                assert getattr(row.usage, name) == count


@pytest.mark.parametrize("home", ["home-a", "home-b"])
def test_workflows(home):
    reader, expected = load(home)
    assert len(reader.snapshot.workflows) == len(expected["workflows"])
    for workflow in expected["workflows"]:
        row = reader.one("workflows", workflow["id"])
        agree(
            shown(reader, row), workflow, "session pattern state outcome outcome_text superseded_by"
        )
        first, *later = versions = reader.detail(row).versions
        assert [one.version for one in versions] == workflow["versions"]
        assert first.diff is None
        assert all(one.reason and one.diff for one in later)
        assert (row.status == "crashed") == (row.state == "active")


def test_relays_and_roles():
    reader, _ = load("home-a")
    children = [row for row in reader.snapshot.runs if row.kind == "child"]
    assert {row.excerpt: (row.role, row.status, row.reason) for row in children} == {
        "侦察错误处理": ("explore", "done", None),
        "Fix swallowed exception": ("codex-full", "done", None),
        "只读审查": ("claude-readonly", "done", None),
        "写发布说明": ("grok-native-full", "failed", "CLI_FAILED"),
        "Ask ACP agent": ("general", "failed", "NEVER_FORWARDED"),
        "Final check": ("code-review", "done", None),
        "全量回归": ("general", "crashed", None),
        "Docs sweep": ("general", "crashed", None),
    }
    cut_off = next(row for row in children if row.excerpt == "Docs sweep")
    assert spoken(reader.entries(cut_off.id)).startswith("正在检查 README.md，so")


def test_assignments(state):
    reader, owners = state
    for owner, expected in owners:
        assert expected["delegate_read"].keys() == {
            one["run_id"] for one in expected["list"]["assignments"]
        }
        for listed in expected["list"]["assignments"]:
            row = reader.run(listed["run_id"], owner)
            found, pages = shown(reader, row), expected["delegate_read"][row.id]
            agree(found, listed, "state provider model effort total_chars created_at evidence_id")
            agree(found, listed, "role intent reviews allowed_tools")
            agree(found, pages[0], "prompt original_prompt context_run evidence independence")
            agree(found, pages[0], "objective verdict verdict_source routed_by selection_grounds")
            agree(found, pages[0], "started_at finished_at continuation_safe")
            assert found["output"] == encodable("".join(page["text"] for page in pages))
            for one, theirs in zip(found["rounds"], pages[0]["rounds"], strict=True):
                agree(one, theirs, "number child_id state provider model effort")
            for one, theirs in zip(found["failovers"], pages[0]["failovers"], strict=True):
                agree(one, theirs, " ".join(theirs))
            assert row.evidence_link == ("superseded" if "yesterday" in row.id else "sound")
    statuses = reader.statuses()
    assert (statuses["auth-inflight"], statuses["auth-crashed"]) == ("working", "overdue")


def test_batches(state):
    reader, owners = state
    for owner, expected in owners:
        for batch_id, batch in expected["batch_read"].items():
            row = reader.run(batch_id, owner)
            found = shown(reader, row)
            agree(found, batch, "created_at finished_at deadline_at")
            # A plugin that is not running a batch reports a state that it never stores.
            in_flight = batch_id == "auth-live"
            assert row.state == ("RUNNING" if in_flight else batch["state"])
            start = reader.snapshot.runs.index(row) + 1
            beneath = reader.snapshot.runs[start : start + batch["task_count"]]
            assert [one.id for one in beneath] == [item["run_id"] for item in batch["tasks"]]
            for item, result, theirs in zip(
                found["items"], found["results"], batch["tasks"], strict=True
            ):
                agree(item | result, theirs, "id run_id provider model effort result duration_ms")
                agree(item, theirs, "" if in_flight else "state reason round_commitments")


def test_direct_tasks(state):
    reader, owners = state
    for owner, expected in owners:
        for listed in expected["list"]["tasks"]:
            row = reader.run(listed["task_id"], owner)
            found, read = shown(reader, row), expected["read"][row.id]
            agree(found, listed, "provider model effort spent_micros cost_unknown created_at")
            agree(found, read, "revision request_hash max_rounds held_micros total_chars prompt")
            assert (row.state, row.turns) == (listed["status"], listed["roundCount"])
            assert found["output"] == read["text"]
            assert (row.usage and row.usage.tokens) == (read["usage"] or {}).get("totalTokens")
    assert reader.run("auth-notes").usage.cost_usd is None
    assert reader.run("auth-essay").usage.cost_usd > 0


def test_routes(state):
    reader, owners = state
    states = {
        None: "qualified",
        "UNAVAILABLE_AT_PROBE": "failed",
        "EXPIRED_QUALIFICATION": "expired",
    }
    for owner, expected in owners:
        rows = {(r.model, r.effort): r for r in reader.snapshot.routes if r.owner == owner}
        assert len(rows) == len(expected["qualifications"])
        for record in expected["qualifications"]:
            row = rows[record["model"], record["effort"]]
            agree(shown(reader, row), record, "issued_at expires_at duration_ms available issuer")
            assert row.probes == {case["name"]: case["passed"] for case in record["caseResults"]}
            assert list(row.data_classes) == record["allowedDataClasses"]
            assert row.domain == record["domainEvidence"]
            agree(shown(reader, row), record["attestation"] or {}, "attested_by basis")
        for pool, capacity in expected["capacity"]["pools"].items():
            assert {(row.id, row.state) for row in rows.values() if pool in row.pools} == {
                (route["route_id"], states[route.get("reason")])
                for route in capacity["routes"]
                if route.get("reason") != "MISSING_EXACT_QUALIFICATION"
            }


def test_review_loops(state):
    reader, owners = state
    loops = {name: loop for _, one in owners for name, loop in one["iterate_results"].items()}
    singles = {"auth-review", "auth-review-moved", "auth-self-review"}
    assert {row.id for row in reader.snapshot.reviews} == loops.keys() | singles
    for name, loop in loops.items():
        row = reader.one("reviews", name)
        assert (row.stop, row.final_subject) == (loop["stopped"], loop["finalSubject"])
        assert row.reason == loop["cycles"][-1].get("unreadableCause")
        assert reader.detail(row).facts["compactions"] == snake(loop.get("compactions", []))
        for cycle, theirs in zip(row.cycles, loop["cycles"], strict=True):
            found = {name: getattr(cycle, name) for name in cycle.__struct_fields__}
            agree(
                found,
                theirs,
                " ".join(
                    found.keys() - {"verdict", "checks", "earlier", "other_findings", "panel"}
                ),
            )
            assert (cycle.verdict and cycle.verdict.verdict) == theirs["verdict"]
    assert not reader.one("reviews", "auth-review-moved").independent
    assert reader.one("reviews", "auth-review").cycles[0].verdict.summary.endswith("\ufffd")
