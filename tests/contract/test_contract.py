"""What every backend does, whichever program or protocol lies behind it."""

import secrets

import psutil
import pytest

from routedeck.core.backend import Exchange, Resume, ToolCalled, ToolReturned
from routedeck.core.echo import TOOL_NAME, Echo
from routedeck.core.problems import Problem
from routedeck.core.processes import ProcessId
from tests.contract.rig import Turn
from tests.kit.model_server import Gate, Reply, Tokens


def calling(*calls):
    """A model that makes these calls one after the other, whatever comes of them."""

    def script(conversation):
        step = len(conversation.results)
        return Reply(calls=[calls[step]]) if step < len(calls) else Reply("Finished.")

    return script


def remembering(conversation):
    return "Noted, a heron." if "Remember" in conversation.prompt else "It was a bird."


def assert_remembered(conversation):
    assert "Which was it?" in conversation.prompt
    assert sum("Remember the heron." in text for text in conversation.said("user")) == 1
    assert conversation.said("assistant") == ["Noted, a heron."]


async def test_the_probe_tool_makes_a_round_trip(bench, tmp_path):
    echo, token = Echo(tmp_path / "echo.log"), secrets.token_hex(16)
    prompt = f"Call {TOOL_NAME} once with the token {token}, then reply with what it returns."
    turn = await bench.ask(prompt, echo=echo)
    ((received, marker),) = echo.calls()
    assert received == token
    assert marker in turn.answer
    assert turn.stop == "completed"


async def test_text_arrives_before_the_turn_ends(bench):
    gate = Gate()
    bench.server.script = lambda _: Reply(["The first half\n", "and 后半 🦩."], gate=gate)
    turn = Turn(await bench.open(), "Say something.")
    await turn.until(lambda: "first half" in turn.answer)
    assert "后半" not in turn.answer
    gate.set()
    await turn
    assert (turn.stop, turn.answer) == ("completed", "The first half\nand 后半 🦩.")


async def test_a_follow_up_carries_the_history(bench):
    bench.server.script = remembering
    session = await bench.open()
    await Turn(session, "Remember the heron.")
    assert session.alive
    turn = await Turn(session, "Which was it?")
    assert turn.answer == "It was a bird."
    assert_remembered(bench.server.requests[-1])


async def test_a_killed_session_resumes_with_its_history(bench):
    bench.server.script = remembering
    session = await bench.open()
    first = await Turn(session, "Remember the heron.")
    resume = Resume(session.id, [Exchange("Remember the heron.", first.answer)])
    for child in bench.host.children:
        for process in filter(None, map(ProcessId.find, child.members)):
            process.kill()
        await child.exited()
    await session.close()
    assert not session.alive

    turn = await bench.ask("Which was it?", resume=resume)
    assert turn.answer == "It was a bird."
    assert_remembered(bench.server.requests[-1])


async def test_a_cancelled_turn_leaves_no_descendant(bench):
    noted = bench.folder / "pid"
    stubborn = f"sh -c 'trap \"\" TERM HUP; echo $$ > {noted}; exec sleep 300' & wait"
    bench.server.script = calling(bench.rig.shell(stubborn))
    session = await bench.open(permission="full")
    turn = Turn(session, "Take your time.")
    await turn.until(lambda: noted.exists() and noted.read_text().endswith("\n"))
    sleeper = ProcessId.of(psutil.Process(int(noted.read_text())))
    await turn.cancel()
    await session.close()
    assert not sleeper.find()
    assert not any(member.find() for child in bench.host.children for member in child.members)


async def test_a_wrong_key_fails_without_a_long_run_of_retries(bench):
    bench.server.key = "another-key"
    with pytest.raises(Problem) as raised:
        await bench.ask()
    assert raised.value.reason == "AUTH_FAILED"
    assert raised.value.hint
    assert 1 <= len(bench.server.requests) <= 2


async def test_read_only_changes_nothing(bench):
    kept, rig = bench.folder / "kept.txt", bench.rig
    kept.write_text("as it was")
    calls = [
        rig.write(bench.folder / "new.txt", "written"),
        rig.write(kept, "overwritten"),
        rig.shell(f"touch {bench.folder}/touched"),
    ]
    bench.server.script = calling(*calls)
    await bench.ask(permission="readonly")
    assert len(bench.server.requests[-1].results) == len(calls)
    assert list(bench.folder.iterdir()) == [kept]
    assert kept.read_text() == "as it was"


async def test_full_permission_writes_and_shows_its_calls(bench):
    written, touched = bench.folder / "new.txt", bench.folder / "touched"
    bench.server.script = calling(
        bench.rig.write(written, "written\n"), bench.rig.shell("touch touched")
    )
    turn = await bench.ask(permission="full")
    assert written.read_text() == "written\n"
    assert touched.exists()
    first, second = turn.of(ToolCalled)
    assert "new.txt" in first.target
    assert "touch touched" in second.target
    assert [returned.failed for returned in turn.of(ToolReturned)] == [False, False]


async def test_each_turn_reports_its_own_usage(bench):
    session = await bench.open()
    for tokens in Tokens(input=700, output=30), Tokens(input=50, output=9, cache_read=640):
        bench.server.script = lambda _, tokens=tokens: Reply("Counted.", usage=tokens)
        usage = (await Turn(session, "Count.")).usage
        assert Tokens(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens) == tokens
