import hashlib
import sys

import pytest

from routedeck.core.model.backend import Diagnostic, ResumeSpec
from routedeck.core.model.echo_tool import EchoTool
from tests.bridges.contract.rig import Turn, answer
from tests.bridges.pty import STAND_IN
from tests.kit.problems import problem
from tests.kit.sandbox import is_running, until


@pytest.mark.parametrize("reading", ["--plain", "--editor", "--hidden"])
async def test_the_answer_is_all_that_is_left_however_the_program_reads(start, reading):
    session = await start(*STAND_IN, reading)
    for line in "5", "", "审查 🦩 [/x]", "what is you> for?", "/quit !ls -x":
        assert await answer(session, line) == line
    # Each side of the pieces that a line is typed in, and far past a terminal's limit.
    for size in 504, 505, 506, 4096, 30_000:
        text = ("é0123456789" * size).encode()[:size].decode(errors="ignore")
        assert await answer(session, f"digest {text}") == hashlib.sha256(text.encode()).hexdigest()
    printed = "\n\x1b[1m🦩\x1b[0m\n\n\x1b]0;t\x07two".encode() + b"\xff"
    assert await answer(session, f"bytes {printed.hex()}") == "🦩\n\ntwo\ufffd"


async def test_lines_arrive_before_the_turn_ends_and_usage_is_unknown(start, tmp_path):
    turn = Turn(await start(*STAND_IN), "hold gate")
    await turn.until(lambda: turn.answer == "First.")
    (tmp_path / "gate").touch()
    await turn
    assert (turn.stop, turn.answer, turn.usage.complete) == ("completed", "First.\nSecond.", False)


async def test_several_lines_are_one_question_and_no_character_is_a_key(start):
    session = await start(*STAND_IN, "--editor")
    turn = await Turn(session, "one\r\n\ttwo\n")
    assert turn.answer == "one     two"
    assert turn.of(Diagnostic) == [Diagnostic("The prompt's 2 lines were typed as one.")]
    for key in "\x03", "\x04", "\x1b[A", "\x7f", "\r":
        assert (await problem(Turn(session, f"a{key}b"))).reason == "INVALID_PROMPT"
    assert await answer(session, "still here") == "still here"


async def test_a_long_pause_after_a_false_prompt_does_not_fool_us_with_an_editor(start, tmp_path):
    turn = Turn(await start(*STAND_IN, "--editor", quiet_seconds=0.01), "quote gate")
    await turn.until(lambda: turn.answer)
    # The pause lasts until the same text has fooled a session that has no editor.
    plain = await start(*STAND_IN, quiet_seconds=0.2)
    assert await answer(plain, "quote gate") == "It said:"
    (tmp_path / "gate").touch()
    assert (await turn).answer == "It said:\nyou> hello"


async def test_output_after_a_false_prompt_is_told_and_joins_no_other_answer(start, tmp_path):
    session = await start(*STAND_IN)
    assert await answer(session, "quote gate") == "It said:"
    (tmp_path / "gate").touch()
    await until((tmp_path / "answered").exists)
    turn = await Turn(session, "next")
    assert turn.answer == "next"
    assert "printed: hello" in turn.of(Diagnostic)[0].text


@pytest.mark.parametrize("status", [0, 3])
async def test_an_exit_is_a_failure_though_a_descendant_holds_the_terminal(start, tmp_path, status):
    session = await start(*STAND_IN)
    turn = Turn(session, f"leave {status}")
    failure = await problem(turn)
    assert failure.reason == "AGENT_EXITED"
    assert failure.message.endswith(f"status {status}: Out of memory.")
    assert (turn.answer, session.alive) == ("Out of memory", False)
    assert not is_running(int((tmp_path / "pid").read_text()))


async def test_a_cancelled_turn_leaves_no_descendant(start, tmp_path):
    session, noted = await start(*STAND_IN), tmp_path / "pid"
    turn = Turn(session, "leave never")
    await turn.until(noted.exists)
    await turn.cancel()
    assert not session.alive
    await session.close()
    assert not is_running(int(noted.read_text()))


async def test_a_start_that_fails_says_why_and_leaves_nothing(start, host, tmp_path):
    assert (await problem(start("no-such-program"))).reason == "PROGRAM_NOT_STARTED"
    spaced = tmp_path / "it's my program"
    spaced.write_text("#!/bin/sh\necho Log in first >&2; exit 7")
    spaced.chmod(0o755)
    assert (await problem(start(str(spaced)))).message.endswith("status 7: Log in first.")
    failure = await problem(start(*STAND_IN, prompt=">>> ", start_seconds=3))
    assert failure.reason == "HANDSHAKE_TIMEOUT"
    assert failure.message.endswith("not a model. you>.")
    assert all(child.ended for child in host.children)


async def test_model_and_effort_fill_their_places(start):
    spec = {"model": "{effort} x", "effort": "low"}
    session = await start(*STAND_IN, "{model}", "--think={effort}", spec=spec)
    assert await answer(session, "arguments") == "['{effort} x', '--think=low']"
    assert "needs the model" in (await problem(start(*STAND_IN, "{model}"))).message


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"permission": "readonly"}, "PERMISSION_NOT_SUPPORTED"),
        ({"permission": "edit"}, "PERMISSION_NOT_SUPPORTED"),
        ({"resume": ResumeSpec(None, [])}, "SESSION_LOST"),
        ({"resume": ResumeSpec(None, [], fork=True)}, "FORK_UNSUPPORTED"),
        ({"echo": EchoTool(None)}, "UNSUPPORTED_OPTION"),
        ({"model": "large"}, "UNSUPPORTED_OPTION"),
        ({"effort": "high"}, "UNSUPPORTED_OPTION"),
        ({"schema": {}}, "UNSUPPORTED_OPTION"),
    ],
)
async def test_what_cannot_be_had_starts_nothing(start, host, spec, reason):
    assert (await problem(start(*STAND_IN, spec=spec))).reason == reason
    assert not host.children


async def test_pythons_own_repl(start):
    session = await start(sys.executable, "-I", prompt=r"(>>>|\.\.\.) ", lines="each")
    assert await answer(session, "def twice(x):\n\treturn 2 * x\n\ntwice(21)\n42") == "42\n42"
    assert await answer(session, f"len('{'x' * 12_000}')") == "12000"
    assert await answer(session, "print('>>> a\\n>>> ')") == ">>> a\n>>> "
    assert await answer(session, "print(twice('ab'), end='')") == "abab"


@pytest.mark.parametrize("terminal", ["dumb", "xterm-256color"])
async def test_bash(start, terminal):
    env = {"PS1": "bash$ ", "TERM": terminal}
    session = await start("bash", "--norc", prompt=r"^bash\$ ", env=env)
    assert await answer(session, "bird=heron") == ""
    assert await answer(session, "echo $bird; echo 鹭 >&2") == "heron\n鹭"


def test_the_command_probes_it_for_text_and_works_with_it(sandbox):
    backend = {"type": "pty", "command": list(STAND_IN), "prompt": "you> ", "quiet_seconds": 0.05}
    sandbox.add_route("typed", backend, stand_in=True)
    sandbox.run("qualify", "typed", status=None)
    (route,) = sandbox.json("routes")
    assert route["state"] == "text-only"

    run = sandbox.json("delegate", "heron", "--route=typed", "--permission=full", "--tools=")
    assert run["output"] == "heron"
    assert sandbox.json("send", run["id"], "egret")["output"] == "egret"
    assert (
        sandbox.json("send", run["id"], "ibis", env={"MY_API_KEY": "a-new-key"})["output"] == "ibis"
    )
    assert sandbox.run("logs", run["id"]).out.count("restarted") == 1
    sandbox.run("engine", "stop")
    assert "SESSION_LOST" in sandbox.run("send", run["id"], "again", "--json", status=1).out

    sandbox.add_route("typed", backend | {"prompt": "(you"}, pools=())
    assert "not a regular expression" in sandbox.run("routes", status=2).err
