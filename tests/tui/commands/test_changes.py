"""Writers in a git repository: their diff, its review, and what the operator does with it."""

import sys

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.kit.git import git
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.sandbox import verdict


@pytest.fixture
def repo(sandbox, model_server):
    """A committed project whose test fails, with uncommitted work of the user's beside it."""
    (sandbox.project / "double.py").write_text("def double(n):\n    return n\n")
    (sandbox.project / "check.py").write_text("from double import double\nassert double(3) == 6\n")
    git(sandbox, "init", "-q")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Start")
    (sandbox.project / "notes.txt").write_text("the user's own\n")
    sandbox.add_api("author", model_server, "north")
    sandbox.add_api("judge", model_server, "south")
    return sandbox


def writing(body, judge=verdict("verified")):  # noqa: B008
    def script(conversation):
        if conversation.model == "judge":
            return judge
        if conversation.results:
            return "I changed double()."
        source = f"def double(n):\n    return {body(conversation)}\n"
        return Reply(calls=[Call("write", {"path": "double.py", "content": source})])

    return script


def test_worktree_check_fails_revise_check_passes_verified_apply(repo, model_server):
    model_server.script = writing(lambda c: "2 * n" if "AssertionError" in c.prompt else "n + 2")
    before = (
        git(repo, "status", "--porcelain"),
        git(repo, "for-each-ref"),
        git(repo, "worktree", "list"),
    )
    job = ["Mend double().", "--id", "fix", "--permission", "edit", "--worktree", "--review"]
    review = repo.json("delegate", *job, "--check", f"{sys.executable} -B check.py")

    assert (review["stop"], review["independent"]) == ("VERIFIED", True)
    assert [(cycle["checks"][0]["status"], cycle["decision"]) for cycle in review["cycles"]] == [
        (1, "REVISING"),
        (0, "VERIFIED"),
    ]
    first, second = [one for one in model_server.requests if "Review the work" in one.prompt]
    assert "+    return n + 2" in first.prompt
    assert "the user's own" not in first.prompt
    assert "-    return n + 2" in second.prompt
    assert "Mend double()." not in second.prompt
    assert len(second.said("user")) == 2, "the reviewer goes on in its own session"
    assert (repo.project / "double.py").read_text().endswith("return n\n")
    assert before == (
        git(repo, "status", "--porcelain"),
        git(repo, "for-each-ref"),
        git(repo, "worktree", "list"),
    )

    assert "+    return 2 * n" in repo.run("diff", "fix").out
    assert repo.run("runs").out.count("to land") == 2, "the author and its revision"
    repo.run("apply", "fix")
    assert "to land" not in repo.run("runs").out
    assert (repo.row("fix").fate, repo.row("fix").worktree) == ("applied", None)
    assert (repo.project / "double.py").read_text().endswith("2 * n\n")
    assert repo.json("show", review["id"])["stale"] is False
    assert repo.json("send", "fix", "More.", status=3)["reason"] == "RUN_IS_CLOSED"
    (repo.project / "double.py").write_text("edited by hand")
    assert repo.json("show", review["id"])["changed_since"] == [str(repo.project / "double.py")]
    assert "verified, check failed ▸ verified, stale" in repo.run("reviews").out


def test_verified_beside_a_failing_check_is_not_verified(repo, model_server):
    model_server.script = writing(lambda c: "0")
    repo.run("delegate", "Mend it.", "--id", "fix", "--permission", "edit")
    review = repo.json("review", "fix", "--cycles", "1", "--check", "echo broken; exit 4", status=1)
    assert review["stop"] == "CHECK_FAILED"
    assert review["cycles"][0]["checks"] == [
        {"status": 4, "command": "echo broken; exit 4", "output": "broken\n"}
    ]


def test_undo_takes_back_the_run_and_nothing_else(repo, model_server):
    model_server.script = writing(lambda c: "0")
    done = repo.run("delegate", "Mend it.", "--id", "fix", "--permission", "edit")
    assert "It changed 1 file" in done.err
    assert repo.json("diff", "fix")["files"] == [str(repo.project / "double.py")]
    repo.run("undo", "fix")
    assert git(repo, "status", "--porcelain") == "?? notes.txt\n"
    assert repo.json("undo", "fix", status=3)["reason"] == "ALREADY_SETTLED"


def test_a_conflict_loses_nothing(repo, model_server):
    model_server.script = writing(lambda c: "0")
    repo.run("delegate", "Mend it.", "--id", "fix", "--permission", "edit", "--worktree")
    mine = "def double(n):\n    return n << 1\n"
    (repo.project / "double.py").write_text(mine)
    assert "double.py" in repo.run("apply", "fix", status=None).err
    assert (repo.project / "double.py").read_text() == mine
    assert repo.row("fix").worktree
    repo.run("discard", "fix")
    assert "+    return 0" in repo.run("diff", "fix").out


def test_a_fork_does_not_go_on_in_a_worktree_that_is_gone(repo, model_server):
    model_server.script = lambda c: "Done."
    ask = repo.context().client.request
    scope = Scope(cwd=str(repo.project), permission="edit")
    ask(requests.Delegate(id="fix", prompt="Go.", scope=scope, worktree=True))
    ask(requests.Wait(id="fix"))
    ask(requests.Fork(id="look", source="fix", prompt="Look.", permission="readonly"))
    ask(requests.Wait(id="look"))
    ask(requests.Dispose(id="fix", how="discard"))
    with pytest.raises(Refusal, match="worktree that it worked in is gone"):
        ask(requests.Send(id="look", prompt="Look again."))


def test_two_writers_never_share_a_repository_but_readers_and_worktrees_do(repo, model_server):
    gate = Gate()
    model_server.script = lambda c: Reply("Hm", gate=gate if c.prompt == "Hold." else None)
    (repo.project / "part").mkdir()
    repo.run("delegate", "Hold.", "--id", "first", "--permission", "edit", "--background")
    assert gate.reached.wait(30)
    repo.run("delegate", "Go.", "--id", "second", "--permission", "full", "--cwd", "part", "-b")
    repo.run("delegate", "Go.")
    repo.run("delegate", "Go.", "--permission", "edit", "--worktree")
    assert repo.row("second").state == "QUEUED"
    gate.set()
    repo.run("wait", "second")


def test_a_writer_that_was_cut_off_waits_to_be_reconciled(repo, model_server):
    gate, script = Gate(), writing(lambda c: "0")
    model_server.script = lambda c: Reply("Hm", gate=gate) if c.results else script(c)
    repo.run("delegate", "Mend it.", "--id", "fix", "--permission", "edit", "--background")
    assert gate.reached.wait(30)
    repo.kill_engine()
    assert "+    return 0" in repo.run("reconcile", "fix").out
    assert [row["kind"] for row in repo.json("requests")] == ["reconcile"]
    run = repo.json("reconcile", "fix", "--undo", "--note", "Half done.")
    assert (run["state"], run["decision"], run["decision_note"]) == (
        "INTERRUPTED_UNKNOWN",
        "undone",
        "Half done.",
    )
    assert git(repo, "status", "--porcelain") == "?? notes.txt\n"
    assert repo.json("requests") == []


def test_the_users_own_changes_can_be_reviewed(repo, model_server):
    model_server.script = lambda c: verdict("partial")
    unknown = repo.json("review", "--working-tree", status=1)
    assert (unknown["stop"], unknown["independent"], len(unknown["cycles"])) == (
        "UNCONVERGED",
        False,
        1,
    )
    assert "+the user's own" in model_server.requests[-1].prompt

    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Keep notes")
    stated = repo.json("review", "--commits", "HEAD~1..HEAD", "--author", "north", status=1)
    assert (stated["cycles"][0]["reviewed_by"], stated["independent"]) == ("judge", True)
    assert "Keep notes" in model_server.requests[-1].prompt
    assert repo.json("review", "--working-tree", status=3)["reason"] == "REVIEW_SUBJECT_EMPTY"


def test_a_read_only_run_says_how_to_go_on_with_writing(repo):
    said = repo.run("delegate", "Look.", "--id", "look").err
    assert "no file changed" in said
    assert "routedeck fork look --permission edit" in said
