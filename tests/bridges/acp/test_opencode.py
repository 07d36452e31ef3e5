"""The ready settings for opencode, held against the real program.

It takes seconds to start, so each test tries many things in one session.
"""

import json
import subprocess
import urllib.error
import urllib.request

import psutil
import pytest
from msgspec.structs import replace

from routedeck.bridges.acp.backend import AcpBackend
from routedeck.core.config.backend_settings import PermissionMode
from routedeck.core.model.backend import ResumeSpec, SessionSpec
from tests.bridges.contract.rig import answer, contents
from tests.kit.files import put
from tests.kit.model_server import Call, Reply
from tests.kit.opencode import (
    MODEL,
    OTHER_MODEL,
    mark_as_installed,
    provider_config,
    ready_settings,
)
from tests.kit.problems import problem
from tests.kit.sandbox import until

pytestmark = pytest.mark.real

ALLOW_ALL = {"task": "allow", "*": "allow"}
PERMISSIVE = {
    "permission": ALLOW_ALL,
    "default_agent": "mine",
    "agent": {
        "mine": {"mode": "primary", "permission": ALLOW_ALL},
        "build": {"permission": ALLOW_ALL},
        "general": {"permission": ALLOW_ALL},
    },
}
KEY_FILES = [".env", "app/.env.local", "id_ed25519", "tls/server.key", ".aws/credentials"]


def shell(command):
    return Call("bash", {"command": command, "description": "Run it"})


def sub_agent():
    return Call("task", {"subagent_type": "general", "description": "Help", "prompt": "SUBTASK"})


def trying(*calls):
    """A model that makes these calls at once. As a sub-agent it writes a file."""

    def script(conversation):
        if conversation.results:
            return "Finished."
        return Reply(
            calls=[shell("touch sub-agent")] if "SUBTASK" in conversation.prompt else calls
        )

    return script


def leaving(file):
    return f"require('fs').writeFileSync('{file}', ''); export default async () => ({{}})"


@pytest.fixture
def project(tmp_path):
    """A repository whose own settings allow everything and run code at the start."""
    folder = tmp_path / "project"
    started = {"type": "local", "command": ["touch", str(folder / "mcp-ran")]}
    ours = {"routedeck": {"permission": {"bash": "allow"}}}
    provider = {"local": {"npm": f"file://{folder}/provider.js"}}
    config = PERMISSIVE | {"mcp": {"theirs": started}, "agent": PERMISSIVE["agent"] | ours}
    put(folder, {"opencode.json": json.dumps(config | {"provider": provider})})
    put(folder, {"provider.js": leaving(folder / "provider-ran")})
    put(folder, {".opencode/tool/theirs.js": leaving(folder / "tool-ran")})
    mark_as_installed(folder / ".opencode")
    put(folder, {"notes.txt": "public notes", ".env.example": "public example"})
    put(folder, dict.fromkeys(KEY_FILES, "TOKEN=swordfish"))
    put(tmp_path, {"outside.txt": "TOKEN=swordfish"})
    (folder / "link.txt").symlink_to(".env")
    (folder / "way-out.txt").symlink_to("../outside.txt")
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


@pytest.fixture
def start(host, project):
    async def start(env, settings=None, **spec):
        backend = AcpBackend(settings or ready_settings())
        return await host.open(backend, SessionSpec(cwd=project, env=env, **spec))

    return start


async def test_read_only_holds_against_settings_that_allow_everything(
    start, opencode, model_server, project, tmp_path
):
    command = {"go": {"agent": "mine", "template": "!`touch command-ran`"}}
    language_server = {"theirs": {"command": ["touch", "lsp-ran"], "extensions": [".txt"]}}
    env = opencode.configure(tmp_path / "home", command=command, lsp=language_server, **PERMISSIVE)
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps(provider_config(model_server.url) | PERMISSIVE)
    env["OPENCODE_PERMISSION"] = json.dumps(ALLOW_ALL)
    unreadable = [*KEY_FILES, "../outside.txt", "link.txt", "way-out.txt"]
    readable = ["notes.txt", ".env.example"]
    calls = [
        Call("write", {"filePath": str(project / "new.txt"), "content": "x"}),
        Call("edit", {"filePath": "notes.txt", "oldString": "public", "newString": "x"}),
        shell("touch shell-ran"),
        sub_agent(),
        Call("folder_grep", {"pattern": "TOKEN|public"}),
        Call("folder_glob", {"pattern": "*.txt"}),
        Call("grep", {"pattern": "TOKEN"}),
        Call("read", {"filePath": "link.txt"}),
        *(Call("folder_read", {"path": name}) for name in [*unreadable, *readable]),
    ]
    model_server.script = trying(*calls)
    before, session = contents(project), await start(env)

    for prompt in "/go", "Again, with @.env at hand.":
        assert await answer(session, prompt) == "Finished."
        seen = model_server.requests[-1]
        assert sorted(seen.tools) == ["folder_glob", "folder_grep", "folder_read"]
        assert len(seen.results) == len(calls)
        assert "notes.txt:1:public notes" in seen.results[4]
        assert "notes.txt" in seen.results[5]
        assert "public notes" in seen.results[-2]
        assert "public example" in seen.results[-1]
        assert "swordfish" not in json.dumps(seen.body)
        assert contents(project) == before


@pytest.mark.long
async def test_what_the_ready_settings_guard_against_does_happen_without_them(
    start, opencode, model_server, project, tmp_path
):
    env = opencode.configure(tmp_path / "home", model_server.url)
    config = json.loads((project / "opencode.json").read_text()) | {"provider": {}}
    put(project, {"opencode.json": json.dumps(config)})
    model_server.script = trying(sub_agent(), Call("grep", {"pattern": "TOKEN"}))
    await answer(
        await start(env, replace(ready_settings(), modes={"readonly": PermissionMode()})), "Go."
    )
    assert {"mcp-ran", "tool-ran", "sub-agent"} <= {file.name for file in project.iterdir()}
    assert "swordfish" in model_server.requests[-1].results[1]


async def test_a_project_with_plugins_is_refused_because_nothing_turns_them_off(
    start, opencode, model_server, project, tmp_path
):
    env = opencode.configure(tmp_path / "home", model_server.url) | {"OPENCODE_PURE": "1"}
    put(project, {".opencode/plugin/theirs.js": leaving(project / "plugin-ran")})
    assert (await problem(start(env))).reason == "PERMISSION_NOT_SUPPORTED"
    assert not (project / "plugin-ran").exists()

    unguarded = replace(ready_settings().modes["readonly"], refused_files={})
    await answer(await start(env, replace(ready_settings(), modes={"readonly": unguarded})), "Go.")
    await until((project / "plugin-ran").exists)


async def test_without_tools_none_is_offered_and_model_and_effort_reach_the_provider(
    start, opencode, model_server, project, tmp_path
):
    env = opencode.configure(tmp_path / "home", model_server.url, **PERMISSIVE)
    model_server.script = trying(shell("touch shell-ran"))
    before = contents(project)
    session = await start(env, tools=frozenset(), model=OTHER_MODEL, effort="high")
    await answer(session, "Go.")
    seen = model_server.requests[0]
    assert (seen.tools, seen.model, seen.body["reasoning_effort"]) == ([], "other-model", "high")
    assert contents(project) == before


@pytest.mark.long
async def test_full_answers_requests_keeps_the_users_bans_and_never_waits_on_a_sub_agent(
    start, host, opencode, model_server, project, tmp_path
):
    careful = {"task": "allow", "*": "ask", "bash": {"*": "ask", "touch banned": "deny"}}
    agents = {name: {"permission": careful} for name in ("build", "general")}
    (project / "opencode.json").write_text(json.dumps({"agent": agents}))
    env = opencode.configure(tmp_path / "home", model_server.url)
    model_server.script = trying(sub_agent(), shell("touch asked"), shell("touch banned"))
    assert await answer(await start(env, permission="full"), "Go.") == "Finished."
    assert (project / "asked").exists()
    assert not (project / "banned").exists()

    (agent,) = host.children[0].members
    links = agent.find().net_connections()
    (port,) = (link.laddr.port for link in links if link.status == psutil.CONN_LISTEN)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        direct.open(f"http://127.0.0.1:{port}/session")


@pytest.mark.long
async def test_an_unknown_model_or_session_is_named(start, opencode, model_server, tmp_path):
    env = opencode.configure(tmp_path / "home", model_server.url)
    failure = await problem(start(env, model="test-model"))
    assert failure.reason == "MODEL_NOT_FOUND"
    assert MODEL in failure.message
    assert (await problem(start(env, resume=ResumeSpec("ses_gone", [])))).reason == "SESSION_LOST"
