"""The harness's work through the reading commands, on files from the kit's builders."""

import json

import pytest

from tests.kit.harness_files import OPUS, Journal, Ledger, Log, write_registry
from tests.kit.journals import fill_journal
from tests.kit.sandbox import eventually


def by_id(rows):
    return {row["id"]: row for row in rows}


def test_the_journal_fills_routes_runs_and_reviews(sandbox, state_root):
    journal = Journal(state_root)
    journal.qualify()
    journal.qualify(OPUS, passed=False)
    journal.assignment("draft", output="It rounds down.")
    journal.review("loop-review-1", "draft", "verified")
    journal.batch("scan", {"left": "COMPLETED"})
    journal.assignment("b4-scan-left")
    journal.task("notes", output="Version two is out.")

    routes = by_id(sandbox.json("routes"))
    assert {name: row["state"] for name, row in routes.items()} == {
        "codex-terra": "qualified",
        "claude-opus": "failed",
    }
    runs = by_id(sandbox.json("runs", "--all"))
    assert runs.keys() == {"draft", "loop-review-1", "scan", "b4-scan-left", "notes"}
    assert {row["source"] for row in runs.values()} == {"harness"}
    assert runs["draft"]["evidence_id"] == routes["codex-terra"]["evidence_id"]
    assert (runs["draft"]["evidence_link"], runs["b4-scan-left"]["parent"]) == ("sound", "scan")
    (review,) = sandbox.json("reviews")
    assert (review["id"], review["stop"], review["independent"]) == ("loop", "VERIFIED", True)
    assert sandbox.json("show", "notes")["output"] == "Version two is out."
    shown = sandbox.run("show", "draft").out
    assert "harness, view-only" in shown
    assert "It rounds down." in shown
    assert not sandbox.home.exists()


@pytest.mark.parametrize("form", [{"version": 0}, {"version": 4, "zstd": True}])
def test_sessions_children_and_plans(sandbox, dsh, form):
    root = Log(dsh, "lead", **form).start("Mend the site.").say("Done.").end()
    Log(dsh, "relay", parent="lead", **form).describe("fixer", "codex").start().say("Hm.").end()
    write_registry(dsh, {"relay": ("codex", "full")})
    ledger = Ledger(dsh)
    ledger.create(root, "wf-1")
    ledger.adapt(root, "One more stage.", stages=[{"name": "draft"}, {"name": "check"}])

    lead, relay = sandbox.json("runs", "--all")
    assert (lead["status"], lead["usage"]["input_tokens"]) == ("done", 100)
    assert (relay["parent"], relay["depth"], relay["permission"]) == ("lead", 1, "full")
    assert relay["reason"] == "NEVER_FORWARDED"
    (workflow,) = sandbox.json("workflows")
    assert (workflow["version"], workflow["pattern"]) == (2, "prompt-chaining")
    second = sandbox.json("show", "wf-1")["versions"][1]
    assert second["reason"] == "One more stage."
    assert "+ stage check" in second["diff"]
    spoken = {entry["kind"]: entry["text"] for entry in sandbox.json("logs", "lead")}
    assert (spoken["prompt"], spoken["text"].strip()) == ("Mend the site.", "Done.")


def test_an_id_of_several_owners_lists_the_choices(sandbox, state_root):
    owners = ["session-1", "session-10", "session-2b9e"]
    for owner in owners:
        Journal(state_root, owner).assignment("draft", output=f"By {owner}.", intent=f"for {owner}")

    listed = sandbox.run("show", "draft", status=2)
    assert "AMBIGUOUS_ID" in listed.err
    choices = [line.split() for line in listed.out.splitlines()[1:]]
    assert sorted(owner for _, owner, *_ in choices) == owners
    for key, owner, *about in choices:
        assert f"for {owner}" in " ".join(about)
        assert f"By {owner}." in sandbox.run("logs", key).out
    matches = sandbox.json("show", "draft", status=2)["matches"]
    assert {match["key"] for match in matches} == {key for key, *_ in choices}
    assert sandbox.json("show", "draft", "--owner", "session-1")["output"] == "By session-1."
    assert sandbox.json("show", "draft", "--owner", "2b")["output"] == "By session-2b9e."
    assert sandbox.json("show", "draft", "--owner", "other", status=2)["reason"] == "UNKNOWN_ID"


def test_a_review_that_shares_its_runs_id_is_shown_with_it(sandbox, state_root):
    journal = Journal(state_root)
    journal.assignment("draft")
    journal.review("check", "draft", output="I read it all.")
    assert sandbox.json("show", "check")["output"] == "I read it all."
    assert "cycle 1" in sandbox.run("show", "check").out
    (review,) = sandbox.json("reviews")
    assert sandbox.json("show", review["key"])["stop"] == "VERIFIED"


def test_our_id_comes_first_unless_an_owner_is_named(sandbox, state_root):
    fill_journal(sandbox.home, 1)
    Journal(state_root).assignment("run-000000")
    assert sandbox.json("show", "run-000000")["source"] == "local"
    assert sandbox.json("show", "run-000000", "--owner", "session-1")["source"] == "harness"


@pytest.mark.parametrize(
    "command",
    [
        "send draft more",
        "resume draft",
        "fork draft more",
        "attach draft",
        "diff draft",
        "undo draft",
        "apply draft",
        "discard draft",
        "reconcile draft --keep",
        "cancel draft",
        "explain --reviews draft",
        "approve draft",
        "deny draft",
        "qualify codex-terra",
        "attest codex-terra --by Ada --basis Tried --domain",
    ],
)
def test_acting_on_the_harnesss_work_is_refused_before_any_engine(sandbox, state_root, command):
    for owner in ("session-1", "session-2"):
        journal = Journal(state_root, owner)
        journal.qualify()
        journal.assignment("draft", "RUNNING")
    assert "VIEW_ONLY" in sandbox.run(*command.split(), status=3).err
    assert not sandbox.home.exists()


def test_further_places_are_read_beside_the_default_ones(sandbox, dsh):
    Log(dsh, "usual").start().end()
    Log(sandbox.user / "other", "in-other-home").start().end()
    Journal(sandbox.folder / "state").assignment("in-other-root")
    registry = write_registry(sandbox.folder / "kept", {"in-other-registry": ("codex", "full")})
    assert by_id(sandbox.json("runs")).keys() == {"usual"}
    sandbox.config["harness"] = {
        "homes": ["~/other", "/no/such/folder"],
        "state_roots": [str(sandbox.folder / "state")],
        "registries": [str(registry)],
    }
    sandbox.save()
    others = {"in-other-home", "in-other-root", "in-other-registry"}
    assert by_id(sandbox.json("runs")).keys() == {"usual", *others}


def test_a_broken_config_is_reported_and_hides_no_record(sandbox, state_root):
    Journal(state_root).assignment("draft")
    sandbox.home.mkdir()
    (sandbox.home / "config.toml").write_text("[harness")
    for command in (["runs"], ["show", "draft"]):
        outcome = sandbox.run(*command)
        assert "draft" in outcome.out
        assert outcome.err.count("BAD_CONFIG") == 1


@pytest.mark.parametrize("command", ["show", "logs", "cancel", "runs --filter", "show a --owner"])
def test_an_argument_that_is_not_text_is_a_usage_error(sandbox, command):
    assert "not UTF-8" in sandbox.run(*command.split(), "\udcff", status=2).err


def test_logs_follows_a_session_to_its_end(sandbox, dsh):
    with Log(dsh, "lead").start("Count.").held() as log:
        following = sandbox.start("logs", "lead", "-f", "--json")
        assert json.loads(following.stdout.readline())["text"] == "Count."
        log.say("One, two.").end()
        assert b"One, two." in following.communicate()[0]
    assert following.returncode == 0


def test_logs_stops_following_when_nobody_reads(sandbox, dsh):
    with Log(dsh, "lead").start("Count.").held(), sandbox.start("logs", "lead", "-f") as following:
        following.stdout.readline()
        following.stdout.close()
        assert eventually(following.poll) == 1
        assert following.stderr.read() == b""
