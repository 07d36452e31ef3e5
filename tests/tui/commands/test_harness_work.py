"""Commands that act on the harness's work, which leave its files as they are."""

from tests.kit.harness_files import Journal, Log
from tests.kit.model_server import ModelServer
from tests.kit.sandbox import verdict

KEY = "sk-" + "a1B2" * 8


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_another_provider_reviews_an_answer_of_the_harness(sandbox):
    dsh, asked = sandbox.user / ".dsh", []
    journal = Journal(dsh / "portable-multi-agent-state")
    journal.assignment("draft", prompt="Find the key.", output=f"It is {KEY}.", role="deep")
    journal.batch("scan", {"left": "COMPLETED"})
    Log(dsh, "child-draft", parent="session-1", cwd=str(sandbox.project)).start().say("Hm.").end()
    before = contents(dsh)

    def script(conversation):
        asked.append(conversation.prompt)
        return verdict("failed", findings=[{"severity": "major", "detail": "It leaks."}])

    with ModelServer(script) as server:
        sandbox.add_api("same", server, "openai")
        sandbox.add_api("other", server, "anthropic")
        review = sandbox.json("review", "draft", status=1)
    assert (review["source"], review["stop"], review["independent"]) == (
        "local",
        "UNCONVERGED",
        True,
    )
    assert "revised in the harness" in review["hint"]
    assert "" not in [group["route"] for group in sandbox.json("usage")["groups"]]
    assert "Find the key." in asked[-1]
    assert KEY in asked[-1]
    assert "Continue it in the harness" in sandbox.run("fix", review["id"], status=3).err
    found = sandbox.json("runs", "--filter", "role:deep,rev")
    assert {(row["role"], row["source"]) for row in found} == {
        ("review", "local"),
        ("deep", "harness"),
    }
    assert [row["id"] for row in sandbox.json("batches")] == ["scan"]
    sandbox.run("forget", review["id"], "--yes")
    sandbox.run("verify")
    assert b"Find the key" not in sandbox.stored_bytes()
    assert contents(dsh) == before


def test_wait_follows_an_assignment_to_its_end_without_an_engine(sandbox):
    dsh = sandbox.user / ".dsh"
    journal = Journal(dsh / "portable-multi-agent-state")
    journal.assignment("draft", "RUNNING", output="")
    journal.assignment("cut", "PARTIAL")
    with Log(dsh, "child-draft", parent="session-1").start().held() as log:
        assert sandbox.json("wait", "draft", "--timeout", "0", status=1)["status"] == "working"
        waiting = sandbox.start("wait", "cut", "draft")
        while waiting.stdout.readline() not in (b"## draft\n", b""):
            pass
        log.say("It rounds down.").end()
        journal.assignment("draft", output="It rounds down.")
    out, err = waiting.communicate()
    assert (out, waiting.returncode) == (b"It rounds down.\n", 1)
    assert b"cut partial" in err
    assert b"draft \xc2\xb7 tokens: 100 in" in err
    assert not sandbox.home.exists()
