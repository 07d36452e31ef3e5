"""The keys of a mode, and the other settings that describe an agent, on the stand-in agent."""

import asyncio
import json

import msgspec
import pytest

from routedeck.bridges.acp.backend import AcpBackend
from routedeck.bridges.acp.launch import prepare_launch
from routedeck.bridges.acp.modes import mode_for
from routedeck.bridges.agents import known_agents
from routedeck.core.base.errors import Refusal
from routedeck.core.base.home import Home
from routedeck.core.config.backend_settings import PermissionMode
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.model.backend import Image, ResumeSpec, SessionSpec, UsageReport
from routedeck.core.model.permissions import PERMISSIONS
from routedeck.core.model.usage import Usage
from tests.bridges.acp.traces import requests, running
from tests.bridges.contract.rig import Turn, answer
from tests.kit.files import put
from tests.kit.problems import problem
from tests.kit.sandbox import until

LENT = {"modes": {"readonly": PermissionMode(lent_tools="acp", outside=True)}}


def mcp(tool, **arguments):
    return f"DO:mcp {tool} '{json.dumps(arguments)}'"


@pytest.mark.parametrize(
    ("table", "before", "after"),
    [
        ('type = "grok"', ["grok", "agent", "--no-leader"], ["stdio"]),
        (
            'type = "acp"\ncommand = ["grok", "agent", "--debug", "stdio"]',
            ["grok", "agent", "--debug", "--no-leader"],
            ["stdio"],
        ),
        ('type = "dsh"', ["dsh", "--profile", "acp", "--patch"], []),
        ('type = "acp"\ncommand = ["qwen", "--acp"]', ["qwen", "--acp"], []),
        ('type = "acp"\ncommand = ["my-gemini"]\nagent = "gemini"', ["my-gemini", "--acp"], []),
    ],
)
def test_the_least_config_gets_a_known_agents_settings(tmp_path, host, table, before, after):
    put(tmp_path, {"config.toml": f"[backends.one]\n{table}"})
    settings = RouteCatalog(Home(tmp_path), {}, known_agents()).backends["one"]
    assert settings.permissions == PERMISSIONS
    spec = SessionSpec(cwd=tmp_path, env={"HOME": str(tmp_path)})
    argv = prepare_launch(settings, mode_for(settings, spec), spec, host.folder, ["relay"]).argv
    assert (argv[: len(before)], argv[len(argv) - len(after) :]) == (before, after)
    assert argv.count(before[1]) == 1


async def test_lent_tools_keep_to_each_permission(start, host, tmp_path):
    put(tmp_path, {"a.txt": "a heron", ".env": "swordfish"})
    write = mcp("write", path="b.txt", content="x")
    session = await start(settings=LENT)
    assert await answer(session, "DO:cwd") == str(host.folder / "outside")
    assert await answer(session, mcp("read", path="a.txt")) == "1\ta heron"
    assert "may hold secrets" in await answer(session, mcp("read", path=".env"))
    assert "no tool write" in await answer(session, write)
    with_keys = await start(settings=LENT, read_key_files=True)
    assert await answer(with_keys, mcp("read", path=".env")) == "1\tswordfish"
    without = await start(settings=LENT, tools=frozenset(), permission="full")
    assert "no tool read" in await answer(without, mcp("read", path="a.txt"))

    asking = await start(settings=LENT, permission="ask")
    for allowed in False, True:
        host.allows = lambda proposal, allowed=allowed: allowed
        await answer(asking, write)
        assert (tmp_path / "b.txt").exists() == allowed
    assert len(host.proposals) == 2


async def test_a_lent_command_ends_with_the_turn(start, host, tmp_path):
    host.allows = lambda proposal: True
    session = await start(settings=LENT, permission="ask")
    command = "echo $$ > draft; mv draft pid; exec sleep 300"
    turn = asyncio.create_task(answer(session, mcp("shell", command=command)))
    await until((tmp_path / "pid").exists)
    turn.cancel()
    await until(lambda: not running(tmp_path / "pid"))
    await asyncio.gather(turn, return_exceptions=True)


async def test_a_private_folder_inside_the_project_is_not_outside(start, host, tmp_path):
    host.folder = tmp_path / "state"
    failure = await problem(start(settings=LENT, env={"HOME": "/nowhere"}))
    assert failure.reason == "PERMISSION_NOT_SUPPORTED"


async def test_files_and_links_are_made_in_the_private_folder(start, host, tmp_path):
    put(tmp_path, {"theirs": "the user's"})
    common = PermissionMode(
        args=("--a={folder}",), links={"l/one": "~/theirs", "l/two": "~/missing"}
    )
    own = PermissionMode(args=("--b={other}",), files={"f/p.json": '{"in": "{folder}"}'})
    for _ in range(2):
        session = await start(settings={"modes": {"all": common, "readonly": own}})
        assert await answer(session, "DO:argv") == f"--a={host.folder} --b={{other}}"
    assert json.loads((host.folder / "f/p.json").read_text()) == {"in": str(host.folder)}
    assert [link.readlink() for link in (host.folder / "l").iterdir()] == [tmp_path / "theirs"]


@pytest.mark.parametrize("name", ["/etc/a", "../a", "a/../../b", ""])
def test_a_modes_file_cannot_lie_elsewhere(name):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"files": {name: ""}}, PermissionMode)


async def test_only_a_mention_that_could_name_a_file_is_altered(start, tmp_path):
    put(tmp_path, {"Notes.txt": ""})
    kept = "@dataclass a@example.org @@ -1 +1 @@ "
    altered = "@.env @notes.txt:3 @/etc/a @~/a @'a b' @nowhere/../.env"
    said = await answer(await start(), f"{kept}{altered} DO:prompt")
    assert said.startswith(kept)
    assert said.count("@\N{WORD JOINER}") == 6


async def test_images_and_schemas_are_sent_or_refused(start, tmp_path):
    asked = {"images": [Image("image/png", b"png")], "schema": {"type": "object"}}
    for name, value in asked.items():
        assert (await problem(start(**{name: value}))).reason == "UNSUPPORTED_OPTION"
    settings = {"takes_images": True, "schema_meta": ("shape", "value")}
    session = await start("--log=log", settings=settings, **asked)
    await Turn(session, "One.")
    await Turn(session, "Two.")
    first, second = (sent["params"] for sent in requests(tmp_path / "log")[-2:])
    assert first["prompt"][1:] == [{"type": "image", "mimeType": "image/png", "data": "cG5n"}]
    assert second["prompt"][1:] == []
    assert first["_meta"] == second["_meta"] == {"shape": {"type": "object"}}


@pytest.mark.parametrize("login", ["plan", "key"])
async def test_use_under_a_plan_has_no_cost(start, tmp_path, login):
    put(tmp_path, {"login": login})
    session = await start(settings={"subscription_files": {"~/login": "plan"}})
    expected = Usage(5, 1, subscription=True) if login == "plan" else Usage(5, 1, cost_usd=0.5)
    assert (await Turn(session, "DO:usage 5 1 0.5")).of(UsageReport) == [UsageReport(expected)]


@pytest.mark.parametrize("name", ["grok", "opencode", "gemini", "qwen", "dsh"])
@pytest.mark.parametrize("permission", ["readonly", "ask"])
def test_no_interface_opens_where_a_key_would_lift_the_permission(tmp_path, host, name, permission):
    spec = SessionSpec(cwd=tmp_path, env={}, permission=permission, resume=ResumeSpec("a", []))
    with pytest.raises(Refusal) as refused:
        AcpBackend(known_agents()[name].backend).hand_over(spec, host)
    assert refused.value.reason == "ATTACH_UNSUPPORTED"


def test_an_agent_is_observed_only_with_lent_tools_and_no_hook(tmp_path):
    home = tmp_path / "a [home]"
    backend = AcpBackend(known_agents()["gemini"].backend)

    def is_observed(permission):
        spec = SessionSpec(cwd=tmp_path, env={"HOME": str(home)}, permission=permission)
        return backend.is_observed(spec)

    put(home, {".gemini/settings.json": {"ui": {}}})
    assert (is_observed("edit"), is_observed("full")) == (True, False)
    put(home, {".gemini/settings.json": {"hooks": {"AfterTool": []}}})
    assert not is_observed("edit")
