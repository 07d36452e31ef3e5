"""Past a stated limit, input is refused however large it is. Just below, it works."""

import json
import os
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from routedeck.core.base.errors import BadInput
from routedeck.core.base.files import MAX_SETTINGS
from routedeck.core.base.processes import LINE_LIMIT
from routedeck.core.config.documents import MAX_DOCUMENT
from routedeck.core.engine.common.validation import MAX_IMAGES
from routedeck.core.engine.runs.transcript import MAX_OUTPUT
from routedeck.core.ipc.protocol import MAX_REQUEST
from routedeck.core.model.requests import MAX_BATCH_ITEMS, MAX_PROMPT, CreatePlan
from routedeck.core.plans.spec import MAX_STAGES
from routedeck.core.plans.validation import MAX_PLAN
from routedeck.tui.dispatch import Routedeck
from tests.bridges.mcp.client import Agent
from tests.core.plans.specs import plan, stage
from tests.kit.sandbox import ROUTEDECK, batch_result
from tests.toughness.forms import only_long
from tests.toughness.limited import under_ulimit
from tests.toughness.raw_client import RawClient

MIB = 1024 * 1024
# Address space, of which each thread takes some 70 MiB. The engine inherits the cap.
CAP_MIB = 1024


@pytest.fixture
def capped(sandbox):
    sandbox.launcher = under_ulimit(f"-v {CAP_MIB * 1024}")
    sandbox.add_stand_in("one", "north")
    return sandbox


def huge(path):
    """Four times the cap, on no disk space."""
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.truncate(4 * CAP_MIB * MIB)
    return path


def prose(length):
    return ("Round the totals, 审查 them. " * (length // 26 + 1))[:length]


def test_the_docs_state_the_limits_that_hold():
    page = (Path(__file__).parents[2] / "docs/reference/security.md").read_text()
    table = page.partition("| What | Limit |")[2].partition("\n\n")[0]
    for what, limit in {
        "A prompt": f"{MAX_PROMPT:,} characters",
        "A turn's output": f"{MAX_OUTPUT:,} characters",
        "A line from an agent": f"{LINE_LIMIT // MIB} MiB",
        "A request": f"{MAX_REQUEST // MIB} MiB",
        "A plan,": f"{MAX_PLAN:,} bytes and {MAX_STAGES} stages",
        "A batch |": f"{MAX_BATCH_ITEMS} tasks",
        "A batch or plan file": f"{MAX_DOCUMENT // MIB} MiB",
        "The config": f"{MAX_SETTINGS // MIB} MiB",
        "The images": f"{MAX_IMAGES // MIB} MiB",
    }.items():
        (row,) = [line for line in table.splitlines() if line.startswith(f"| {what}")]
        assert f"| {limit}" in row


@pytest.mark.parametrize(
    ("arguments", "name", "limit"),
    [
        (["batch"], "tasks.json", "4 MiB"),
        (["plan", "create"], "plan.yaml", "4 MiB"),
        (["ask", "Go.", "--schema"], "schema.json", "1 MiB"),
        (["ask", "Go.", "--image"], "photo.png", "20 MiB"),
    ],
)
def test_a_huge_file_is_refused(capped, arguments, name, limit):
    assert f"over {limit}" in capped.run(*arguments, huge(capped.project / name), status=2).err


@pytest.mark.parametrize("name", ["config.toml", *only_long("roles/big.toml", "roles/big.json")])
def test_a_huge_config_or_role_is_refused(capped, name):
    huge(capped.home / name)
    assert "over 1 MiB" in capped.run("delegate", "Go.", "--role", "big", status=2).err


def test_endless_standard_input_is_refused(capped):
    capped.launcher = ["/bin/sh", "-c", f'{shutil.which("yes")} | "$@"', "sh", *capped.launcher]
    assert f"{MAX_PROMPT:,}" in capped.run("ask", "-", status=2).err


@pytest.mark.long
def test_what_a_command_line_can_hold_is_taken_or_refused_by_name(capped):
    longest = "x" * 131_000
    capped.run("delegate", longest)
    for option in ("--objective", "--intent", "--id", "--route", "--role", "--cwd", "--model"):
        refused = capped.run("delegate", "Go.", option, longest, status=None)
        assert refused.status in (2, 3), option


def test_the_socket_refuses_an_endless_line_and_goes_on(capped):
    capped.run("qualify", "one")
    with RawClient(capped) as client:
        with pytest.raises(ConnectionError):
            for _ in range(4 * CAP_MIB):
                client.socket.sendall(b"x" * MIB)
        assert "over 32 MiB" in client.reply().problem["message"]
    deck = Routedeck(capped.env)
    for length, limit in ((MAX_REQUEST, "32 MiB"), (MAX_PROMPT + 1, "4,000,000")):
        with pytest.raises(BadInput, match=limit):
            deck.delegate("x" * length, cwd=capped.project)
    with pytest.raises(BadInput, match=f"{MAX_PLAN:,} bytes"):
        capped.context().client.request(CreatePlan(spec=plan(stage("a", detail="x" * MAX_PLAN))))
    capped.run("delegate", "Go.")


@pytest.mark.long
def test_mcp_refuses_a_huge_line_by_its_id_and_goes_on(capped):
    agent = Agent(capped.env, capped.project, [*capped.launcher, ROUTEDECK, "mcp"])
    call = '"jsonrpc":"2.0","method":"tools/call"'
    for before, after in ((f'{{"id":77,{call},', "}"), ("{", f',{call},"id":77}}')):
        agent.process.stdin.write(f'{before}"params":{{"id":1,"name":"'.encode())
        for _ in range(2 * CAP_MIB):
            agent.process.stdin.write(b"x" * MIB)
        agent.process.stdin.write(f'"}}{after}\n'.encode())
        agent.process.stdin.flush()
        answer = json.loads(agent.process.stdout.readline())
        assert (answer["id"], answer["error"]["message"]) == (77, "The request is over 32 MiB.")
    too_long = agent.refusal("orchestrator_delegate", run_id="a", prompt="x" * (MAX_PROMPT + 1))
    assert f"{MAX_PROMPT:,}" in too_long["message"]
    assert agent.delegate("b", prose(MAX_PROMPT))["state"] == "COMPLETED"
    agent.close()


@pytest.mark.parametrize(
    ("steps", "said"),
    [(f"DO:big {MAX_OUTPUT + 1}", "16,000,000"), *only_long((f"DO:big {LINE_LIMIT}", "32 MiB"))],
)
def test_an_agent_that_says_too_much_is_stopped(capped, steps, said):
    assert said in capped.json("delegate", steps, status=1)["message"]


def a_prompt(sandbox, share):
    prompt = prose(int(MAX_PROMPT * share))
    assert sandbox.json("ask", "-", stdin=prompt.encode())["prompt"] == prompt


def an_answer(sandbox, share):
    length = int(MAX_OUTPUT * share)
    assert len(sandbox.json("delegate", f"DO:big {length}")["output"]) == length


def a_plan(sandbox, share):
    names = [f"s{number}" for number in range(int(MAX_STAGES * share))]
    detail = "Round the totals. " * (MAX_PLAN // MAX_STAGES // 19)
    file = sandbox.project / "plan.yaml"
    file.write_text(json.dumps(plan(*(stage(name, detail=detail) for name in names))))
    assert sandbox.json("plan", "create", file)["stages"] == len(names)


def a_batch(sandbox, share):
    prompt = "Round the totals. " * (MAX_DOCUMENT // MAX_BATCH_ITEMS // 19)
    count = int(MAX_BATCH_ITEMS * share)
    file = sandbox.project / "tasks.json"
    file.write_text(
        json.dumps({"tasks": [{"id": f"t{n}", "prompt": f"{n} {prompt}"} for n in range(count)]})
    )
    sandbox.config["backends"]["one"]["command"].append(f"--script=DO:say '{batch_result()}'")
    sandbox.save()
    assert sandbox.json("batch", file)["state"] == "COMPLETED"
    assert sandbox.json("engine", "status")["warm"] == 0


def a_config(sandbox, share):
    sandbox.save()
    table = '[projects."/srv/project-{:06}"]\ndata_class = "confidential"\n'
    count = int(MAX_SETTINGS * share * 0.99) // len(table.format(0))
    with (sandbox.home / "config.toml").open("a") as config:
        config.write("\n" + "".join(map(table.format, range(count))))
    sandbox.run("delegate", "Go.")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads peak memory from /proc")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("work", [a_prompt, *only_long(an_answer, a_plan, a_batch, a_config)])
def test_just_below_a_limit_it_works_under_the_cap(capped, long, work):
    """With --long it prints what a quarter of the limit costs, and what all of it does."""
    for share in (0.25, 1) if long else (1,):
        capped.run("qualify", "one")
        engine = psutil.Process(capped.engine_pid())
        before = sum(engine.cpu_times()[:2]) + sum(os.times()[2:4])
        work(capped, share)
        seconds = sum(engine.cpu_times()[:2]) + sum(os.times()[2:4]) - before
        peak = Path(f"/proc/{engine.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        print(
            f"{work.__name__} at {share:.0%}: {seconds:.1f} s of CPU, engine {int(peak) >> 10} MiB"
        )
        capped.run("engine", "stop")
