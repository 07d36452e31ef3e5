"""Each example of a config, a role or the console's settings is put in place and used.

Those of the ACP agents are also what tests/kit/ gives the real programs, in tests/bridges/acp/.
"""

import json
import re
import shlex
import sys

import msgspec
import pytest

from routedeck.bridges.agents import known_agents
from routedeck.core.config.settings import Config
from routedeck.core.model.records.runs import Run
from routedeck.core.model.usage import Budget
from tests.kit import claude, codex, stand_in_agent
from tests.kit.git import git
from tests.kit.harness_files import Journal, Log
from tests.kit.manual import ROOT, agent_config, example, examples
from tests.kit.model_server import Reply
from tests.kit.real import installed
from tests.manual import reader

ROUTES, LIMITS, BUDGETS = (
    example("reference/configuration", "toml", table).text
    for table in ("[pools]", "[limits]", "[budgets]")
)
PROJECTS = example("guides/worktrees", "toml", "[projects.").text
TEAM = example("guides/worktrees", "toml", "# .routedeck.toml")
MCP = example("guides/mcp", "toml", "[mcp]").text
ROLE = example("reference/configuration", "toml", "instructions =")
HARNESS = example("guides/harness", "toml").text
API, PTY = (block.text for block in examples("reference/backends", "toml"))
AGENTS = {name: agent_config(name).text for name in known_agents()}
CLAUDE_SET_UP = example("reference/agents", "sh", "claude").script
ASKING_PTY = example("reference/backends", "sh").script
PLAIN_AGENT, PROVIDED_TOOLS = (block.text for block in examples("reference/acp", "toml"))
THEME, KEYS = (example("guides/console", "toml", table) for table in ("[themes.", "[keys]"))


def at(server, config):
    return config.replace("http://127.0.0.1:8080/v1", server.url)


def test_the_defaults_are_as_shown():
    assert msgspec.toml.decode(LIMITS + MCP, type=Config) == Config()


def test_routes_budgets_projects_and_a_role_take_effect(sandbox, model_server):
    model_server.key = sandbox.env["LOCAL_KEY"] = "made-up"
    reader.configure(sandbox, at(model_server, API))
    assert sandbox.json("delegate", "Look.")["route"] == "small"

    reader.configure(sandbox, at(model_server, ROUTES), LIMITS, BUDGETS, PROJECTS, MCP)
    pools = {one["id"]: list(one["pools"]) for one in sandbox.json("routes")}
    assert pools == {"small": ["balanced"], "opus": ["balanced"], "opus@high": ["advanced"]}

    (sandbox.home / "roles").mkdir()
    (sandbox.home / "roles" / "migrations.toml").write_text(ROLE.text)
    run = sandbox.json("delegate", "Look.", "--role", "migrations", "--route", "small")
    asked = model_server.requests[-1]
    assert (asked.model, asked.prompt) == ("qwen3-coder", f"{ROLE.toml['instructions']}\n\nLook.")
    assert run["usage"]["cost_usd"] == pytest.approx((100 * 0.2 + 20 * 0.8) / 1e6)
    assert sandbox.context().views.local.journal.get(Run, run["id"]).budget == Budget(usd=2)

    (bank := sandbox.user / "clients" / "bank").mkdir(parents=True)
    refusal = sandbox.run("delegate", "Look.", "--route", "small", "--cwd", bank, status=3)
    assert "--data-class confidential" in refusal.err


def test_a_teams_settings_count_once_they_are_trusted(sandbox):
    git(sandbox, "init", "-q")
    (sandbox.project / "conftest.py").touch()
    reader.put_on_path(sandbox, "pytest", 'echo ran >> "$HOME/log"; grep good price')
    assert sandbox.json("init")["suggested_check"] == "pytest -q"
    assert '# check = ["pytest -q"]' in (sandbox.home / "config.toml").read_text()
    assert 'check = ["pytest -q"]' in sandbox.json("init", status=3)["hint"]

    sandbox.add_stand_in("author", "north")
    reader.save(sandbox.project, TEAM)
    write = ("delegate", "DO:write price bad", "--id", "job", "--permission", "full")
    assert sandbox.json(*write, status=3)["reason"] == "PROJECT_NOT_TRUSTED"
    assert sandbox.json("trust")["state"] == "trusted"
    assert not (sandbox.user / "log").exists()

    assert "failed with status 1" in sandbox.run(*write, status=1).err
    assert sandbox.json("apply", "job", status=3)["reason"] == "CHECK_FAILED"
    assert not (sandbox.project / "price").exists()
    sandbox.run("apply", "job", "--force")
    assert (sandbox.project / "price").read_text() == "bad"


def test_further_places_of_the_harness_are_read(sandbox):
    work = sandbox.user / "work"
    Log(work / "dsh", "lead").start().end()
    Journal(work / "multi-agent-state").assignment("draft")
    (work / "subagents.json").write_text(json.dumps({"helper": {"backend": "codex"}}))
    reader.configure(sandbox, HARNESS)
    assert {one["id"] for one in sandbox.json("runs")} == {"lead", "draft", "helper"}


def test_programs_of_your_own_are_probed(sandbox):
    chat = shlex.join([sys.executable, str(ROOT / "tests/bridges/pty/stand_in.py")])
    reader.put_on_path(sandbox, "my-chat", f'exec {chat} "$@"')
    reader.configure(sandbox, PTY)
    assert "Name a wading bird." in reader.run(sandbox, ASKING_PTY), "the stand-in repeats it"

    reader.put_on_path(sandbox, "my-agent", f'exec {shlex.join(stand_in_agent.command())} "$@"')
    reader.configure(sandbox, PLAIN_AGENT)
    assert sandbox.context().catalog().backends["mine"].permissions == ("full",)
    reader.configure(sandbox, PLAIN_AGENT, PROVIDED_TOOLS)
    (sandbox.project / "notes.txt").write_text("a heron")
    steps = """DO:argv DO:mcp read '{"path": "notes.txt"}'"""
    said = sandbox.run("delegate", steps).out
    assert (said.startswith("--acp --tools none"), "a heron" in said) == (True, True)


def test_the_console_takes_its_theme_and_keys(sandbox, terminal):
    sandbox.add_stand_in("atlas", "north")
    reader.save(sandbox.home, THEME._replace(text=THEME.text + KEYS.text))
    console = terminal()
    console.wait_for("atlas")
    background = THEME.toml["themes"][THEME.toml["theme"]]["background"]
    assert background[1:] in {cell.bg for row in console.cells for cell in row}
    console.press("q", KEYS.toml["keys"]["delegate"][0])
    console.wait_for("Permission")


@pytest.mark.parametrize("name", known_agents())
def test_an_agents_config_gives_a_route_for_all_work(sandbox, name):
    reader.configure(sandbox, AGENTS[name])
    (route,) = sandbox.context().catalog().routes.values()
    assert (route.backend, set(route.pools)) == (name, {"balanced", "advanced"})


@pytest.mark.real
def test_claude_code(sandbox, model_server):
    (sandbox.bin / "claude").symlink_to(installed("claude") / "bin" / "claude")
    sandbox.env |= claude.endpoint(model_server)
    reader.run(sandbox, CLAUDE_SET_UP)

    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = "made-up-login"
    reader.configure(sandbox, AGENTS["claude"])
    assert sandbox.json("qualify", "opus")[0]["probes"]["tools"]
    asked = model_server.requests[-1]
    assert ("opus" in asked.model, asked.key) == (True, "made-up-login")
    assert asked.body["output_config"]["effort"] == "high"


def probe_in_javascript(seen):
    """Codex offers a model that it knows no tool but one that runs a program."""
    if not (token := re.search(r"with the token (\w+)", seen.prompt)):
        return "I cannot write here."
    if seen.results:
        return seen.results[-1].splitlines()[-1]
    program = f'text(await tools.qualification_echo({{token: "{token[1]}"}}))'
    item = {"type": "custom_tool_call", "call_id": "call_1", "name": "exec", "input": program}
    done = {"type": "response.completed", "response": {"id": "resp_1"}}
    return Reply(events=[{"type": "response.output_item.done", "item": item}, done])


@pytest.mark.real
def test_codex(sandbox, model_server):
    model_server.script, model_server.answers_probes = probe_in_javascript, False
    sandbox.env |= codex.configure(sandbox.user, model_server.url)
    reader.configure(sandbox, AGENTS["codex"])
    assert sandbox.json("qualify", "terra")[0]["probes"]["tools"]
    asked = model_server.requests[-1]
    assert (asked.model, asked.body["reasoning"]["effort"]) == ("gpt-5.6-terra", "medium")
