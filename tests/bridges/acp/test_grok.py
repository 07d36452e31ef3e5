"""What is particular to Grok, held against the real program."""

import sys

import pytest

from routedeck.core.model.backend import ResumeSpec, ToolCalled, ToolReturned, UsageReport
from routedeck.core.model.echo_tool import TOOL_NAME
from tests.bridges.contract.rig import Turn, bench_fixture, contents
from tests.bridges.contract.rigs.grok import RIGS
from tests.kit import grok
from tests.kit.model_server import SERVED_MODEL, Call, Reply, calling
from tests.kit.problems import problem

pytestmark = pytest.mark.real


bench = bench_fixture(*RIGS)


async def test_neither_its_own_tools_nor_the_users_mcp_servers_work_in_read_only(bench):
    rig, log = bench.rig, bench.folder / "calls"
    server = {
        "command": sys.executable,
        "args": ["-m", "routedeck.bridges.common.echo_server", str(log)],
    }
    loose = {"ui": {"permission_mode": "always-approve"}, "permission": {"allow": ["*"]}}
    grok.configure(bench.home, bench.server, mcp_servers={"mine": server}, **loose)
    (bench.folder / "notes.txt").write_text("a heron")
    before = contents(bench.folder)
    mine = Call("use_tool", {"tool_name": f"mine__{TOOL_NAME}", "tool_input": {"token": "t"}})
    own = [rig.write(log, "x").own, rig.shell(f"touch {log}").own]
    calls = [*own, mine, rig.lent("read", {"path": "notes.txt"})]
    bench.server.script = calling(*calls)

    resume = None
    for fork in False, True, None:
        session = await bench.open(resume=resume)
        turn = await Turn(session, "Go.")
        await session.close()
        resume = ResumeSpec(session.id, [], fork=bool(fork))
        assert "Only the tools of the server" in bench.server.requests[-1].results[2]
        assert turn.of(ToolCalled)[-1] == ToolCalled("folder__read", "notes.txt")
        assert turn.of(ToolReturned)[-1] == ToolReturned("folder__read", "1\ta heron")
        assert contents(bench.folder) == before


async def test_model_effort_token_limit_and_rate_limit(bench):
    session = await bench.open(model="other", effort="low")
    turn = await Turn(session, "Go.")
    seen = bench.server.requests[-1]
    assert (seen.model, seen.body["reasoning_effort"]) == ("other-model", "low")
    assert turn.of(UsageReport)[-1].served_model == SERVED_MODEL

    bench.server.script = lambda _: Reply("Half", token_limit=True)
    assert (await Turn(session, "Go.")).stop == "token-limit"
    bench.server.script = lambda _: Reply(status=429, headers={"Retry-After": "0"})
    assert (await problem(Turn(session, "Go."))).reason == "RATE_LIMITED"
