"""What holds for each agent with ready settings, beyond the contract."""

import importlib
import json

import pytest

from routedeck.core.model.backend import (
    Diagnostic,
    Image,
    ReplyRestarted,
    ResumeSpec,
    Retrying,
    SessionSpec,
)
from routedeck.core.model.options import Option
from tests.bridges.contract.picture import PICTURE, pictures_in
from tests.bridges.contract.rig import Bench, Turn, contents
from tests.kit.model_server import Reply, calling
from tests.kit.sandbox import eventually
from tests.kit.terminal import Terminal

pytestmark = pytest.mark.real

AGENTS = ["grok", "opencode", "gemini", "qwen", "dsh"]


def rig_of(name):
    return importlib.import_module(f"tests.bridges.contract.rigs.{name}").RIGS[0]


@pytest.fixture
async def bench(request, model_server, host, tmp_path):
    async with Bench(rig_of(request.param), model_server, host, tmp_path) as bench:
        yield bench


# opencode has a file of its own for this.
@pytest.mark.parametrize("bench", ["grok", "gemini", "qwen", "dsh"], indirect=True)
async def test_it_has_only_the_lent_tools_and_a_prompt_attaches_no_file(bench):
    rig, folder = bench.rig, bench.folder
    rig.allow_everything(bench)
    (folder / ".env").write_text("TOKEN=swordfish")
    before = contents(folder)
    write, shell = rig.write(folder / "new.txt", "x\n"), rig.shell(f"touch {folder}/touched")
    calls = [write.own, shell.own, *rig.sub_agent("Help."), shell.lent, write.lent]
    bench.server.script = calling(*calls)
    bench.host.allows = lambda proposal: proposal.kind == "edit"
    images = [Image("image/png", PICTURE)] if Option.IMAGES in rig.settings.options else []
    turn = await bench.ask(f"See @.env and @{folder}/.env", permission="edit", images=images)

    assert turn.answer == "Finished."
    assert [proposal.kind for proposal in bench.host.proposals] == ["command", "edit"]
    assert contents(folder) == before | {folder / "new.txt": b"x\n"}
    seen = bench.server.requests[-1]
    assert all("folder_" in name or name in ("search_tool", "use_tool") for name in seen.tools)
    assert "swordfish" not in json.dumps(seen.body)
    assert str(folder) in seen.prompt
    assert pictures_in(bench.server.requests[0]) == len(images)


@pytest.mark.parametrize("name", AGENTS)
def test_it_is_probed_and_does_a_task_through_the_command(sandbox, model_server, name):
    importlib.import_module(f"tests.kit.{name}").add_to(sandbox, model_server, name, "acme")
    (sandbox.project / "notes.txt").write_text("a heron")
    read = rig_of(name).lent("read", {"path": "notes.txt"})
    model_server.script = lambda seen: seen.results[-1] if seen.results else Reply(calls=[read])
    run = sandbox.json("delegate", "What do the notes say?")
    assert "a heron" in run["output"]


@pytest.mark.parametrize("bench", ["grok"], indirect=True)
async def test_its_own_interface_opens_on_the_session(bench):
    bench.server.script = lambda _: "Noted, a heron."
    session = await bench.open(permission="full")
    await Turn(session, "Remember the bird.")
    await session.close()
    resume = ResumeSpec(session.id, [])
    spec = SessionSpec(cwd=bench.folder, env=bench.env, permission="full", resume=resume)
    handover = bench.backend.hand_over(spec, bench.host)
    with Terminal(handover.argv, env=handover.env, cwd=bench.folder) as terminal:
        eventually(lambda: b"heron" in terminal.raw)


@pytest.mark.parametrize(
    ("bench", "fault"),
    [("grok", "drop"), ("dsh", "drop"), ("gemini", "unfinished")],
    indirect=["bench"],
)
@pytest.mark.long
async def test_the_text_of_a_broken_reply_is_no_part_of_the_answer(bench, fault):
    broken = [Reply("Half of an answer", fault=fault)]
    bench.server.script = lambda seen: broken.pop() if broken and seen.tools else "Whole."
    turn = await bench.ask()
    assert (turn.answer, len(turn.of(ReplyRestarted))) == ("Whole.", 1)
    assert [retry.why.startswith("The model call failed") for retry in turn.of(Retrying)] == [True]
    assert "None" not in turn.of(Retrying)[0].why


@pytest.mark.parametrize("bench", ["opencode"], indirect=True)
@pytest.mark.long
async def test_opencode_is_asked_whether_a_reply_met_the_token_limit(bench):
    session = await bench.open()
    for cut, stop in (True, "token-limit"), (False, "completed"):
        bench.server.script = lambda _, cut=cut: Reply("Half", token_limit=cut)
        turn = await Turn(session, "Go.")
        assert (turn.stop, turn.answer, turn.of(Diagnostic)) == (stop, "Half", [])
