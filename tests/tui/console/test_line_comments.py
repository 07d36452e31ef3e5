"""Comments, the editor and large diffs, with a real engine and a real terminal."""

import pytest

from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually, verdict

SECRET = "plain-words-only-7"


@pytest.fixture
def shop(sandbox, model_server):
    """A run in a worktree. Each turn writes the next of `sandbox.turns`."""
    (sandbox.project / "src").mkdir()
    (sandbox.project / "src/cart.py").write_text("a = 1\nb = 2\n")
    (sandbox.project / "other.py").write_text("c = 3\n")
    git(sandbox, "init", "-q")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Start")
    sandbox.add_api("author", model_server, "north")
    sandbox.turns = [{"src/cart.py": "a = 1\nb = 20\n"}]

    def script(conversation):
        if conversation.model == "judge":
            return sandbox.verdicts.pop(0)
        if not sandbox.turns:
            return "Done."
        files = sandbox.turns.pop().items()
        return Reply(calls=[Call("write", {"path": path, "content": text}) for path, text in files])

    model_server.script = script
    sandbox.run("delegate", "Change b.", "--id", "fix", "--permission", "edit", "--worktree")
    return sandbox


def test_comments_go_in_one_turn_and_the_editor_opens_at_the_line(shop, model_server, terminal):
    (editor := shop.bin / "editor").write_text('#!/bin/sh\necho "at = $1" >> "$2"\n')
    editor.chmod(0o755)
    shop.turns = [{"src/cart.py": "a = 1\nb = 21\n"}]
    console = terminal(env={"EDITOR": str(editor)})
    console.wait_for("i diff")
    console.type("icKeep this.\rjjcOdd, please.\r")
    console.wait_for("2 comments to send")
    console.type("sThanks.\r")
    assert "to send" not in console.wait_for("+ b = 21", "v last cycle")
    assert model_server.requests[-1].prompt.endswith(
        "src/cart.py:2 (a line that you removed)\n> b = 2\nKeep this.\n\n"
        "src/cart.py:2\n> b = 20\nOdd, please.\n\nThanks."
    )
    assert shop.until_state("fix", "COMPLETED") and shop.row("fix").turns == 2
    console.wait_for_gone("working")
    console.press("v")
    console.wait_for("since the last turn", "- b = 20")
    console.press("G", "e")
    console.wait_for("+ at = +2")
    assert (shop.project / "src/cart.py").read_text() == "a = 1\nb = 2\n"


def test_send_at_and_a_diff_beyond_the_record(shop, model_server, terminal):
    for place, why in (("cart.py", "not FILE:LINE"), ("other.py:2", "ends at line 1")):
        assert why in shop.run("send", "fix", "Hm.", "--at", place, status=2).err
    outside = f"{shop.project}/other.py:1"
    assert "has no file" in shop.run("send", "fix", "Hm.", "--at", outside, status=2).err
    shown = terminal("diff", "fix")
    shown.wait_for("1 file +1 −1", "── src/cart.py", " 1  1   a = 1", "    2 + b = 20")

    lines = "".join(f"line {number} {'.' * 200}\n" for number in range(3000))
    shop.turns = [
        {"big.txt": f"{lines}last {SECRET}\n", "uv.lock": "v = 1\n", ".env": "A=hidden\n"}
    ]
    shop.run("send", "fix", "Why 20?", "--at", "cart.py:2", env={"SHOP_TOKEN": SECRET})
    assert model_server.requests[-1].prompt.endswith("src/cart.py:2\n> b = 20\nWhy 20?")
    assert "is cut here" in eventually(lambda: shop.json("show", "fix")["diff"])
    patch = shop.run("diff", "fix").out
    assert "+last [REDACTED:key]\n" in patch
    assert "+v = 1" in patch
    assert "hidden" not in patch
    monitor = terminal("watch")
    monitor.wait_for("i diff")
    monitor.press("i", "G")
    monitor.wait_for("3001 + last [REDACTED:key]", "lock file")


def test_findings_are_dismissed_and_fixed_and_the_change_lands(shop, model_server, terminal):
    shop.add_api("judge", model_server, "south")
    git(shop, "config", "user.name", "maintainers")
    git(shop, "config", "user.email", "maintainers@example.com")
    findings = [
        {"severity": "major", "detail": detail, "file": "src/cart.py", "line": line}
        for line, detail in ((1, "Rename a."), (2, "It must be odd."))
    ]
    shop.verdicts = [verdict("partial", findings=findings), verdict("verified")]
    shop.run("review", "fix", "--cycles", "1", status=1)
    shop.turns = [{"src/cart.py": "a = 1\nb = 21\n"}]
    console = terminal()
    console.wait_for("i diff")
    console.type("igjjxIt is public.\r")
    console.wait_for("dismissed  Rename a.", "Reason: It is public.", "f fix")
    console.type("f\r")
    console.wait_for("✓ verified", "+ b = 21", "fixed  It must be odd.", "L land")
    console.press("v")
    console.wait_for("since the last review", "- b = 20")
    console.press("L")
    console.wait_for("enter land")
    console.press("enter")
    eventually(lambda: git(shop, "show", "HEAD:src/cart.py") == "a = 1\nb = 21\n")
    console.wait_for("· landed")
