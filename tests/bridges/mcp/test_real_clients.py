"""Real agents, registered as docs/guides/mcp.md says, drive routedeck beside an open console."""

import json
import os
import re
import subprocess

import pytest

from tests.core.plans.specs import plan
from tests.kit import claude, codex
from tests.kit.manual import example
from tests.kit.model_server import Call, Gate, Reply
from tests.kit.real import installed
from tests.kit.sandbox import verdict

pytestmark = pytest.mark.real
FOR_CLAUDE = example("guides/mcp", "sh").text
FOR_CODEX = example("guides/mcp", "toml", "[mcp_servers.").text
FOR_THE_HARNESS = example("guides/mcp", "yaml").text
KEY = "made-up-key-of-the-routes"
REQUEST = "Have the shop audited."
STEPS = {
    "orchestrate": plan("audit", "review", pattern="supervisor"),
    "orchestrator_delegate": {"run_id": "audit", "prompt": "Audit.", "task": {"intent": "books"}},
    "orchestrator_iterate": {"run_id": "judged", "reviews": "audit"},
    "complete_workflow": {"outcome": "Audited and reviewed.", "disposition": "achieved"},
}


class Story:
    """The client's model takes the steps. The routes need a key and a home that it must pass on."""

    def __init__(self, sandbox, server, terminal):
        sandbox.home = sandbox.folder / "another-home"
        sandbox.env["ROUTEDECK_HOME"] = str(sandbox.home)
        self.variables = {"ROUTEDECK_HOME": str(sandbox.home), "OPENAI_API_KEY": KEY}
        for name, provider in ("author", "north"), ("judge", "south"):
            backend = {"type": "api", "base_url": server.url, "api_key_env": "OPENAI_API_KEY"}
            sandbox.add_route(name, backend, provider=provider, model=name)
        self._sandbox, self._writing, self._judging = sandbox, Gate(), Gate()
        self._last = Gate()
        server.script = self._script
        self._console = terminal(size=(160, 50))
        self._console.wait_for("Children")

    def _script(self, said):
        if said.model == "author":
            assert said.key == KEY
            return Reply(["The books ", "balance."], gate=self._writing)
        if said.model == "judge":
            return Reply(verdict("verified"), gate=self._judging)
        if not said.tool("routedeck") and not said.said("tool"):
            # Claude Code offers a server's tools only once the model has looked them up.
            names = ",".join(f"mcp__routedeck__{name}" for name in STEPS)
            return Reply(calls=[Call("ToolSearch", {"query": f"select:{names}"})])
        self._heard = said
        self._results = [text for text in said.said("tool") if "{" in text]
        steps = list(STEPS.items())[len(self._results) :]
        if not steps:
            return Reply("Done.", gate=self._last)
        name, arguments = steps[0]
        (tool,) = (one for one in said.tools if "routedeck" in one and one.endswith(name))
        return Reply(calls=[Call(tool, arguments)])

    def watch(self, client):
        console = self._console
        console.wait_for(re.compile(r"wf-\w{8} .*supervisor"), re.compile("● books"), seconds=90)
        console.wait_for("The books", f"{client} over MCP")
        self._writing.set()
        console.wait_for(re.compile(r"review 1 .*judge"))
        assert "verified" not in console.text
        self._judging.set()
        console.wait_for(re.compile(r"books .*verified"), re.compile(r"wf-\w{8} .*achieved"))
        assert self._last.reached.wait(30)
        self._last.set()

        results = [json.dumps(text).replace("\\", "") for text in self._results]
        assert '"text":"The books balance."' in results[1]
        assert '"stopped":"VERIFIED","independent":true' in results[2]
        assert self._sandbox.row("audit").cwd == str(self._sandbox.project)
        assert "plan before you work" in json.dumps(self._heard.body)


@pytest.fixture
def story(sandbox, model_server, terminal):
    return Story(sandbox, model_server, terminal)


def drive(argv, env, sandbox, story, client):
    with subprocess.Popen(argv, env=env, cwd=sandbox.project, stdin=subprocess.DEVNULL) as agent:
        try:
            story.watch(client)
            assert agent.wait(30) == 0
        finally:
            agent.terminate()


def with_routedeck(env, sandbox, story):
    return env | story.variables | {"PATH": f"{env['PATH']}{os.pathsep}{sandbox.bin}"}


def test_the_harness(story, real_harness):
    real_harness.start(REQUEST, patch=FOR_THE_HARNESS, env=story.variables)
    story.watch("dsh-mcp-client")


def test_claude_code(sandbox, model_server, story):
    env = with_routedeck(claude.environment(sandbox.user, model_server), sandbox, story)
    subprocess.run(FOR_CLAUDE, shell=True, env=env, cwd=sandbox.user, check=True)
    argv = [installed("claude") / "bin/claude", "-p", REQUEST, "--allowedTools", "mcp__routedeck"]
    drive(argv, env, sandbox, story, "claude-code")


def test_codex(sandbox, model_server, story):
    env = with_routedeck(codex.configure(sandbox.user, model_server.url), sandbox, story)
    with (sandbox.user / ".codex" / "config.toml").open("a") as config:
        config.write("\n" + FOR_CODEX)
    argv = [installed("codex") / "bin/codex", "exec", "--skip-git-repo-check", REQUEST]
    argv += ["-c", 'mcp_servers.routedeck.default_tools_approval_mode="approve"']
    drive(argv, env, sandbox, story, "codex-mcp-client")
