"""Reviews of the index and of a branch, their exit status and output, SARIF, and the CI recipe."""

import json
import subprocess
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from routedeck.core.model.findings import Finding
from routedeck.core.model.verdicts import Check
from routedeck.core.rules.gate import why_blocked
from routedeck.core.views.rows import ReviewRow
from routedeck.core.views.sarif import sarif_of
from tests.kit.git import git
from tests.kit.manual import ROOT, example
from tests.kit.sandbox import verdict
from tests.manual import reader

SARIF = jsonschema.Draft4Validator(
    json.loads((ROOT / "tests/kit/sarif/sarif-schema-2.1.0.json").read_text())
)
COMMANDS, CI = example("guides/gates", "sh"), example("guides/gates", "yaml")
FINDINGS = [
    {"severity": "minor", "detail": "Rounds\ndown.", "file": "src/my cart.py", "line": 2},
    {"severity": "note", "detail": "No changelog."},
]


@pytest.fixture
def shop(sandbox, model_server):
    """On the branch `work`, one commit after `main`."""
    sandbox.add_api("judge", model_server, "south")
    model_server.script = lambda seen: verdict("partial", findings=FINDINGS)
    reader.put_on_path(sandbox, "pytest", "true")
    git(sandbox, "init", "-qb", "main")
    git(sandbox, "commit", "--allow-empty", "-qm", "Start")
    git(sandbox, "switch", "-qc", "work")
    (sandbox.project / "src").mkdir()
    (sandbox.project / "src/my cart.py").write_text("one\ntwo\n")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Add the cart")
    return sandbox


@pytest.mark.parametrize(
    ("stop", "check", "finding", "threshold", "passes"),
    [
        ("UNCONVERGED", Check(0), Finding("minor"), "major", True),
        ("VERIFIED", Check(0), Finding("major"), "major", False),
        ("UNCONVERGED", Check(0), Finding("major"), "blocker", True),
        ("UNCONVERGED", Check(0), Finding("unknown"), "blocker", False),
        ("UNCONVERGED", Check(0), Finding("blocker", status="open"), "note", False),
        ("UNCONVERGED", Check(0), Finding("blocker", status="dismissed"), "note", True),
        ("UNCONVERGED", Check(1), Finding("note"), "blocker", False),
        ("UNCONVERGED", Check(0, rewrote=("a",)), Finding("note"), "blocker", False),
        *(
            (stop, Check(0), Finding("note"), "blocker", False)
            for stop in (None, "VERDICT_UNREADABLE", "REVIEW_UNAVAILABLE", "NEEDS_CLARIFICATION")
        ),
    ],
)
def test_what_passes_the_gate(stop, check, finding, threshold, passes):
    assert (not why_blocked(stop, [check], [finding], threshold)) == passes


def test_a_branch_is_gated_and_its_findings_lead_to_their_lines(shop, model_server):
    shop.project /= "src"
    printed = shop.run("review", "--branch", "main", "--fail-on", "minor", "--id", "r", status=1)
    assert "\nmy cart.py:2: minor: Rounds down. [r.1]\nnote: No changelog. [r.2]\n" in printed.out
    assert printed.out.count("No changelog.") == 1
    assert "1 open finding is at or above minor" in printed.err
    shop.run("dismiss", "r.1", "--reason", "It is meant to.")
    dismissed, _ = shop.run("export", "r", "--format", "sarif").json["runs"][0]["results"]
    assert dismissed["suppressions"][0]["justification"] == "It is meant to."
    shop.run("review", "--branch=main", "--fail-on", "major", "--check", "false", status=1)
    model_server.script = lambda seen: "Looks fine."
    unread = shop.json("review", "--branch", "--fail-on", "blocker", status=1)
    (run,) = shop.run("export", unread["id"], "--format", "sarif").json["runs"]
    assert not run["invocations"][0]["executionSuccessful"]
    shop.run("review", "--branch", "--fail-on", "major", "--background", status=2)


def test_the_manuals_commands_run(shop, model_server):
    model_server.script = lambda seen: verdict("verified")
    (shop.project / "new").write_text("staged\n")
    git(shop, "add", "new")
    reader.run(shop, COMMANDS.script)
    assert {one["intent"] for one in shop.json("reviews")} == {"the index", "main..HEAD"}


@pytest.mark.long
def test_a_pre_commit_hook_reviews_what_git_is_about_to_commit(shop, model_server):
    hook = shop.project / ".git/hooks/pre-commit"
    hook.write_text(
        "#!/bin/sh\nroutedeck review --staged --fail-on major"
        """ --check 'test "$(cat src/*)" = three'\n"""
    )
    hook.chmod(0o755)
    (shop.project / "src/my cart.py").write_text("three\n")
    git(shop, "commit", "-qam", "Count on")
    assert "+three" in model_server.requests[-1].prompt


def test_the_ci_recipe_runs_in_a_shallow_checkout(shop):
    origin, shop.project = shop.project, shop.folder / "checkout"
    shop.project.mkdir()
    git(shop, "init", "-q")
    git(shop, "remote", "add", "origin", origin.as_uri())
    git(shop, "fetch", "-q", "--depth=1", "origin", "work:refs/remotes/pull/1/merge")
    git(shop, "checkout", "-q", "--detach", "refs/remotes/pull/1/merge")
    assert "--unshallow" in shop.run("review", "--branch", status=2).err

    for step in YAML(typ="safe").load(CI.text):
        argv, env = ["bash", "-ec", step.get("run", "")], shop.env | {"BASE": "main"}
        subprocess.run(argv, env=env, cwd=shop.project, check=True)
    SARIF.validate(log := json.loads(Path(shop.project, "review.sarif").read_text()))
    located, general = log["runs"][0]["results"]
    assert located["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20cart.py", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 2},
    }
    assert (located["level"], general["level"]) == ("warning", "note")


def test_sarif_suppresses_what_is_dismissed_and_keeps_fingerprints_when_lines_move():
    def results(*findings):
        named = {"id": "r", "source": "local", "key": "r", "place": "", "subject": "s"}
        row = ReviewRow(**named, status="failed", stop="UNCONVERGED", findings=findings)
        SARIF.validate(log := sarif_of(row))
        return log["runs"][0]["results"]

    first, twin, dismissed = results(
        Finding("major", "Wrong.", "r.1", "a.py", 3),
        Finding("major", "Wrong.", "r.2", "a.py", 9),
        Finding("blocker", "Gone.", "r.3", "a.py", status="fixed"),
        Finding("unknown", "See [this](http://x).", "r.4", status="dismissed", reason="Meant."),
    )
    (moved,) = results(Finding("major", "Wrong.", "later.1", "a.py", 30))
    assert first["partialFingerprints"] == moved["partialFingerprints"]
    assert first["partialFingerprints"] != twin["partialFingerprints"]
    assert (first["suppressions"], dismissed["suppressions"][0]["justification"]) == ([], "Meant.")
    assert dismissed["message"]["text"] == r"See \[this\](http://x)."


def test_the_console_reviews_the_index_and_a_branch_exports_and_sets_the_hook(shop, terminal):
    (shop.project / "new").write_text("staged\n")
    git(shop, "add", "new")
    console = terminal()
    console.wait_for("Found 1 route")
    for steps, name in ((1, "the index"), (2, "main..HEAD")):
        console.press("W")
        console.wait_for("Review your own changes")
        console.press(*["right"] * steps, "enter")
        console.wait_for_gone("Review your own changes")
        console.wait_for(name, "UNCONVERGED")
    console.press("E")
    console.wait_for(".sarif for SARIF")
    console.type("out.sarif\r")
    console.wait_for("Wrote")
    SARIF.validate(json.loads((shop.project / "out.sarif").read_text()))
    for keys, notice, exists in (((), "Installed the", True), (("right",), "Removed the", False)):
        console.press("O")
        console.wait_for("Review before each push")
        console.press(*keys, "enter")
        console.wait_for(notice)
        assert (shop.project / ".git/hooks/pre-push").exists() == exists


def test_a_verdict_that_contradicts_itself_passes_no_gate(shop, model_server):
    model_server.script = lambda seen: verdict("verified", onObjective=False)
    printed = shop.run("review", "--branch", "main", "--fail-on", "major", status=1)
    assert "there is no verdict" in printed.err
