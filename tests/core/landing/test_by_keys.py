"""From three tasks to three commits by keys alone, with the real Claude Code and Codex."""

import re
from pathlib import Path

import pytest

from tests.core.changes.environments.copies import shell
from tests.core.changes.environments.test_projects import ITSDANGEROUS, set_up
from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict

pytestmark = [pytest.mark.real, pytest.mark.long, pytest.mark.timeout(900)]

ENCODING, SIGNER = "src/itsdangerous/encoding.py", "src/itsdangerous/signer.py"
FEATURES = {
    # The first two add to the end of one file, so they conflict.
    "to_hex": (ENCODING, "def to_hex(data):\n    return data.hex()\n", "(b'a') == '61'"),
    "to_upper": (ENCODING, "def to_upper(data):\n    return data.upper()\n", "(b'a') == b'A'"),
    "is_blank": (SIGNER, "def is_blank(data):\n    return not data\n", "(b'')"),
}
COMMENT = "Spaces are blank too."
WAIT = 200


def script(seen):
    if seen.model == "codex":
        if not seen.results:
            return Reply(calls=[codex.shell("grep -rc '^<<<<<<<' src --include='*.py'")])
        return verdict("failed" if ".py:1" in seen.results[0] else "verified")
    said = "\n".join([seen.system, *seen.said("user")])
    asked, place = re.search(r"Add (\w+)\.", said), re.search(r"/\S+/changes/[^/]+/worktree", said)
    if not (asked and seen.tools) or seen.results[1:]:
        return "It is done."
    name, folder = asked[1], Path(place[0])
    source, code, holds = FEATURES[name]
    file = folder / source
    if not seen.results:
        return Reply(calls=[Call("Read", {"file_path": str(file)})])
    text, tests = file.read_text(), {}
    if "These files conflict" in seen.prompt:
        text = re.sub(r"(?ms)^<<<<<<< [^\n]*\n|^\|{7} .*?^=======|^>>>>>>> [^\n]*\n", "", text)
    elif COMMENT in seen.prompt:
        text = text.replace("return not data\n", "return not data.strip()\n")
    else:
        text += f"\n\n{code}"
        test = f"from itsdangerous.{file.stem} import {name}\n\n\ndef test_it():\n"
        tests = {folder / f"tests/test_{name}.py": f"{test}    assert {name}{holds}\n"}
    writes = ({file: text} | tests).items()
    return Reply(calls=[Call("Write", {"file_path": str(p), "content": c}) for p, c in writes])


def test_three_features_end_as_three_commits(sandbox, terminal, model_server):
    set_up(sandbox, "projects", "itsdangerous", ITSDANGEROUS)
    (sandbox.user / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    project = {"check": ["pytest -q"], "worktree": True, "review": True}
    sandbox.config["projects"] = {str(sandbox.project): project}
    claude.add_to(sandbox, model_server, "claude", "anthropic", pools=["balanced"])
    codex.add_to(sandbox, model_server, "codex", "openai", pools=["advanced"])
    model_server.script = script
    start, console = git(sandbox, "rev-parse", "HEAD").strip(), terminal(size=(160, 44))

    def wait_for(name, state):
        console.wait_for(re.compile(f"{name} .*{state}"), seconds=WAIT)

    def select(name):
        console.press("escape", "2", "/", "ctrl+u")
        console.type(f"{name}\rg")
        console.wait_for(f"{name} · may edit", "L land")

    console.wait_for("claude", "codex")
    for name in FEATURES:
        console.type(f"dAdd {name}.\x0f{name}")
        console.press("ctrl+t")
        console.wait_for("check: pytest -q")
        console.press("enter")
        console.wait_until(lambda text: "─ Delegate" not in text, WAIT)
    for name in FEATURES:
        wait_for(name, "verified")

    select("is_blank")
    console.press("i")
    console.wait_for("+ def is_blank")
    console.type(f"c{COMMENT}\rs\r")
    console.wait_for("not data.strip()", "verdict stale", "checks pass", seconds=WAIT)
    console.type("r\r")
    console.wait_until(lambda text: "verified" in text and "verdict stale" not in text, WAIT)
    console.press("L")
    console.wait_for("One commit goes on")
    console.type(" for signers\r")
    console.wait_for_gone("One commit goes on")
    console.press("escape")
    for name in ("to_hex", "to_upper"):
        select(name)
        console.press("L")
        console.wait_for("One commit goes on")
        console.press("enter")
        console.wait_for_gone("One commit goes on")
    console.press("escape")
    for name in FEATURES:
        wait_for(name, "landed")

    log = git(sandbox, "log", "--format=%s|%(trailers:key=Verdict,separator=)", f"{start}..")
    subjects = ["Add is_blank for signers", "Add to_hex", "Add to_upper"]
    assert sorted(log.splitlines()) == [f"{subject}|Verdict: verified" for subject in subjects]
    assert any("These files conflict" in one.prompt for one in model_server.requests)
    assert "not data.strip()" in (sandbox.project / SIGNER).read_text()
    assert git(sandbox, "status", "--porcelain") == ""
    assert len(list(sandbox.project.glob("tests/test_*.py"))) == 3
    shell(".venv/bin/pytest -q", sandbox.project, sandbox.env)
