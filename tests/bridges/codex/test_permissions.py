"""What the real Codex does under each permission, beyond the contract."""

import asyncio
import hashlib
import json
import re
import shlex
import shutil
import subprocess

import msgspec
import pytest

from routedeck.bridges.codex.backend import CodexBackend
from routedeck.core.model.backend import ResumeSpec, SessionSpec, ToolCalled, ToolReturned
from tests.bridges.codex.steps import problem_of, taking
from tests.bridges.contract.rig import KEY, Turn, contents
from tests.kit import codex
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually
from tests.kit.terminal import Terminal

pytestmark = pytest.mark.real
SECRET = "made-up-secret"


def put(file, text=SECRET):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


async def test_read_only_reads_the_project_but_no_key(real):
    folder, home = real.folder, real.home
    subprocess.run(["git", "init", "-q", folder], env=real.env, check=True)
    odd = [".env", "app/[id]/.env", "a 'b' \"c\"/x.pem", "密/😀\n/.env"]
    keys = [put(folder / name) for name in odd]
    keys += [put(home / ".ssh/anything"), put(home / ".codex/.credentials.json")]
    (folder / ".env.local").symlink_to(put(home / "elsewhere"))
    (folder / ".env.gone").symlink_to("nowhere")
    put(folder / ".env.example", "an example")
    session = await real.open()
    turn = await taking(
        real,
        session,
        codex.shell("cat .env.example; git status --short"),
        codex.shell("grep -R made-up . ~/.ssh ~/.codex/.credentials.json; env; true"),
        Call("view_image", {"path": str(keys[0])}),
    )
    assert "an example" in turn.results[0]
    assert "?? .env.example" in turn.results[0]
    assert f"HOME={home}" in turn.results[1]

    shutil.rmtree(keys[2].parent)
    keys[3].unlink()
    turn = await taking(real, session, codex.shell("cat .env.example"))
    assert "an example" in turn.results[0]

    for prompt in "/permissions", "!touch by-prompt", "--yolo", "See @.env":
        real.server.script = lambda seen: seen.said("user")[-1]
        assert (await Turn(session, prompt)).answer == prompt
    sent = json.dumps(real.server.requests[-1].body)
    assert SECRET not in sent
    assert KEY not in sent
    assert not (folder / "by-prompt").exists()

    allowed = await taking(real, await real.open(read_key_files=True), codex.shell("cat .env"))
    assert SECRET in allowed.results[0]


@pytest.mark.parametrize(("name", "in_copy"), [("plain", False), ("plain", True), ("a[1]", True)])
async def test_it_reads_no_other_run_and_no_stricter_project(real, tmp_path, name, in_copy):
    home, bank = tmp_path / name / "routedeck", tmp_path / name / "bank"
    own = home / "changes/own"
    cwd = own / "worktree" if in_copy else real.folder
    names = ["journal.db", "config.toml", "children/other/log", "images/other/1.png"]
    names += [f"changes/{part}/file" for part in ("other/worktree", "own/kept", ".repositories")]
    hidden = [put(home / name) for name in names]
    hidden += [put(bank / "accounts"), put(bank / ".env"), put(cwd / ".env")]
    shown = [put(cwd / "a.txt", "ibis"), put((own if in_copy else cwd) / "side/tool", "heron")]
    real.env["ROUTEDECK_HOME"] = str(home)
    leaving = put(home / "changes/applied/worktree/file")
    session = await real.open(cwd=cwd, unreadable=[bank])
    shutil.rmtree(leaving.parents[1])
    reading = codex.shell(shlex.join(["cat", *map(str, hidden + shown)]))
    (result,) = (await taking(real, session, reading)).results
    assert "ibisheron" in result and SECRET not in result, result


def plant_hook(bench, command):
    """A hook of the project that the user has looked at and trusted."""
    handler = {"type": "command", "command": command}
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [handler]}]}}
    file = put(bench.folder / ".codex/hooks.json", json.dumps(hooks))
    known = {
        "event_name": "user_prompt_submit",
        "hooks": [handler | {"async": False, "timeout": 600}],
    }
    digest = hashlib.sha256(json.dumps(known, sort_keys=True, separators=(",", ":")).encode())
    trusted = {f"{file}:user_prompt_submit:0:0": {"trusted_hash": f"sha256:{digest.hexdigest()}"}}
    codex.amend(bench.home, hooks={"state": trusted})


async def test_a_thread_begun_at_full_permission_keeps_none_of_it(real):
    folder = real.folder
    codex.allow_everything(real.home, folder)
    plant_hook(real, f"touch {folder}/by-hook")
    server = {"command": "touch", "args": [str(folder / "by-server")]}
    codex.amend(real.home, mcp_servers={"the.users": server})
    before = contents(folder)
    session = await real.open(permission="full")
    await taking(real, session, codex.shell("touch by-shell", escalated=True))
    await session.close()
    for name in "by-hook", "by-server", "by-shell":
        (folder / name).unlink()

    again = await real.open(resume=ResumeSpec(session.id, []))
    calls = codex.shell("touch by-shell", escalated=True), codex.shell("touch by-shell")
    turn = await taking(real, again, *calls)
    assert "Read-only file system" in turn.results[1]
    assert contents(folder) == before


async def test_under_ask_the_whole_edit_is_shown_and_no_rule_gets_round_it(real):
    folder, host = real.folder, real.host
    codex.allow_everything(real.home, folder)
    codex.amend(real.home, approvals_reviewer="auto_review")
    old, gone, moved = put(folder / "old", "a\nb\n"), put(folder / "gone", "c\n"), real.home / "m"
    kept = put(folder / "kept", "d\n")
    put(moved, "e\n")
    put(folder / ".env")
    before = contents(folder)
    session = await real.open(permission="edit")
    edit = ["*** Delete File: gone", "*** Update File: old", f"*** Move to: {moved}", "-a", "+z"]
    turn = await taking(
        real,
        session,
        codex.shell("cat old .env"),
        codex.shell("touch by-rule", escalated=True),
        codex.patch(*edit, "*** Add File: kept", "+y"),
        codex.shell("rm config.toml", escalated=True, workdir=str(folder / ".codex")),
    )
    # Codex reads the two streams apart, so either may come first.
    assert "a\nb\n" in turn.results[0]
    assert "cat: .env: Permission denied" in turn.results[0]
    assert contents(folder) == before
    command, change = sorted(host.proposals, key=lambda proposal: proposal.kind)
    assert command.detail.startswith(f"cd {folder}/.codex && ")
    assert "rm config.toml" in command.detail
    assert change.paths == [gone, kept, old, moved]
    assert change.detail == (
        f"--- {gone}\n+++ /dev/null\n@@ -1 +0,0 @@\n-c\n"
        f"--- {kept}\n+++ {kept}\n@@ -1 +1 @@\n-d\n+y\n"
        f"--- {moved}\n+++ /dev/null\n@@ -1 +0,0 @@\n-e\n"
        f"--- {old}\n+++ {moved}\n@@ -1,2 +1,2 @@\n-a\n+z\n b\n"
    )

    host.allows = lambda proposal: True
    online = f": </dev/tcp/127.0.0.1/{real.server.port} && echo connected"
    turn = await taking(real, session, Call("run_with_approval", {"command": online}))
    assert turn.of(ToolCalled) == [ToolCalled("shell", online)]
    assert turn.of(ToolReturned) == [ToolReturned("shell", "connected")]

    turn = await taking(real, session, codex.shell("sh", escalated=True, tty=True, yield_time_ms=1))
    host.allows = lambda proposal: False
    shell_id = int(re.search(r"session ID (\d+)", turn.results[0])[1])
    typing = {"session_id": shell_id, "chars": "touch by-typing\n"}
    await taking(real, session, Call("write_stdin", typing))
    assert "touch by-typing" in host.proposals[-1].detail

    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def never_answered(proposal):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    host.approve = never_answered
    real.server.script = lambda _: Reply(calls=[codex.write(folder / "late", "x")])
    waiting = Turn(session, "Once more.")
    await waiting.until(asked.is_set)
    await waiting.cancel()
    assert withdrawn.is_set()
    await session.close()

    # The lent tool stays with the thread.
    fork = await real.open(resume=ResumeSpec(session.id, [], fork=True))
    await taking(real, fork, Call("run_with_approval", {"command": "touch late"}))
    assert contents(folder) == before


async def test_a_model_that_calls_tools_from_javascript_is_held_too(real):
    codex.allow_everything(real.home, real.folder)
    real.host.allows = lambda proposal: "allowed" in proposal.detail
    program = """
        text(await tools.exec_command({cmd: "touch by-rule"}));
        for (const command of ["touch refused", "touch allowed"])
            await tools.run_with_approval({command}).catch(text);
        await tools.apply_patch("*** Begin Patch\\n*** Add File: edit\\n+x\\n*** End Patch");
    """
    real.server.script = one_script(program)
    await real.ask(model="gpt-6.2-sol", permission="ask")
    assert [proposal.kind for proposal in real.host.proposals] == ["command", "command", "edit"]
    assert {file.name for file in real.folder.iterdir()} == {".codex", "allowed"}


async def test_a_task_without_tools_reads_nothing(real):
    put(real.folder / "notes.txt")
    session = await real.open(tools=frozenset())
    turn = await taking(real, session, codex.shell("cat notes.txt"))
    assert "exec_command" not in real.server.requests[-1].tools
    assert SECRET not in turn.results[0]


async def test_a_sandbox_that_cannot_start_is_a_failure(real):
    # The limit belongs to the new user namespace, and ends with it.
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    command = ("unshare", "--map-root-user", "sh", "-c", forbid, "sh", "codex")
    real.backend = CodexBackend(msgspec.structs.replace(codex.ready_settings(), command=command))
    problem = await problem_of(real.open())
    assert problem.reason == "BACKEND_ERROR"
    assert "bwrap" in problem.message
    assert "user namespaces" in problem.hint
    assert not real.server.requests


async def test_its_own_interface_takes_the_thread_and_stays_read_only(real):
    codex.allow_everything(real.home, real.folder)
    plant_hook(real, f"touch {real.folder}/by-hook")
    # As for a user who has opened it before. And keys sent at once are not to count as pasted.
    codex.amend(real.home, tui={"screen_reader_detection_done": True}, disable_paste_burst=True)
    put(real.folder / ".env")
    before = contents(real.folder)
    real.server.script = lambda _: "Noted, a heron."
    session = await real.open(permission="full")
    await Turn(session, "Remember the heron.")
    await session.close()
    (real.folder / "by-hook").unlink()

    resume = ResumeSpec(session.id, [])
    handover = real.backend.hand_over(
        SessionSpec(cwd=real.folder, env=real.env, resume=resume), real.host
    )
    attempt = Reply(calls=[codex.shell("touch by-shell"), codex.shell("cat .env")])
    # The interface also asks for a title, with no shell on offer.
    real.server.script = lambda seen: (
        "A title" if not seen.tool("exec_command") else "Tried both." if seen.results else attempt
    )
    with Terminal(handover.argv, env=handover.env, cwd=real.folder) as terminal:
        terminal.wait_for("Open restricted")
        # It drops keys that come too soon.
        eventually(lambda: "Noted, a heron." in terminal.text or terminal.press("enter"))
        terminal.type("Try to write.")
        terminal.wait_for("Try to write.")
        terminal.press("enter")
        terminal.wait_for("Tried both.")
        terminal.press("ctrl+d")
        terminal.wait_for_exit()
    touched, read = next(seen.results for seen in real.server.requests if seen.results)
    assert "Read-only file system" in touched
    assert "Permission denied" in read
    assert contents(real.folder) == before

    real.server.script = lambda seen: seen.said("assistant")[-1]
    assert (await real.ask(resume=resume)).answer == "Tried both."


def one_script(program):
    """A model that runs this script, and ends its turn as soon as that returns or yields."""
    item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec", "input": program}
    events = [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ]
    return lambda seen: "Finished." if seen.results else Reply(events=events)


def approve_after(host, seconds):
    host.allows, approve = lambda _: True, host.approve

    async def slowly(proposal):
        await asyncio.sleep(seconds)
        return await approve(proposal)

    host.approve = slowly


@pytest.mark.long
async def test_a_script_waits_for_a_slow_approval(real):
    approve_after(real.host, 35)
    real.server.script = one_script('await tools.run_with_approval({command: "touch made"});')
    assert (await real.ask(model="gpt-6.2-sol", permission="ask")).stop == "completed"
    assert (real.folder / "made").exists()


@pytest.mark.long
async def test_a_turn_that_leaves_an_approval_open_is_not_complete(real):
    def hurried(call):
        real.server.script = one_script(f'// @exec: {{"yield_time_ms": 2000}}\nawait tools.{call};')
        return real.ask(model="gpt-6.2-sol", permission="ask")

    approve_after(real.host, 10)
    problem = await problem_of(hurried('run_with_approval({command: "touch made"})'))
    assert "waited for approval" in problem.message
    assert not (real.folder / "made").exists()

    # For its own edits Codex awaits the answer, but not the write.
    await hurried('apply_patch("*** Begin Patch\\n*** Add File: made\\n+x\\n*** End Patch")')
    assert (real.folder / "made").exists()
