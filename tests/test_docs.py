"""The manual's links, commands and configs are held against the product, and its examples run."""

import json
import re
import shlex
import subprocess
import sys
import time
import tomllib
import zlib
from pathlib import Path

import msgspec
import pytest

from routedeck.core.config.tables import Config
from routedeck.core.roles.role import NamedRole
from routedeck.tui.console.preferences import Preferences, read_preferences
from tests.kit.command_lines import ROOT as COMMANDS
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import is_running, verdict
from tests.kit.terminal import Terminal

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# In the order of reading, since a page may build on those before it.
RUNNABLE = ["getting-started", "commands", "reviews", "routing", "workflows"]
QUESTIONS = re.compile(rb"y allow once|\[y/N\]")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"


@each_page
def test_commands_and_their_options_exist(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    for line in lines + re.findall(r"`(routedeck [^`]*)`", page.read_text()):
        if not line.startswith("routedeck "):
            continue
        command, words = COMMANDS, shlex.split(line, comments=True)[1:]
        while words and words[0].islower() and words[0][0] != "-" and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {"--help", *(name for one in command.params for name in one.opts)}
        used = [
            word for word in words[: [*words, "|"].index("|")] if re.fullmatch(r"--[\w-]+", word)
        ]
        assert set(used) <= known, line


def test_every_command_is_listed():
    listed = re.findall(r"`([\w-]+)`", (ROOT / "docs" / "commands.md").read_text())
    assert set(COMMANDS.commands) <= set(listed)


@each_page
def test_config_examples_are_valid(page, tmp_path):
    for block in blocks(page, "toml"):
        if block.startswith("# console.toml"):
            (file := tmp_path / "console.toml").write_text(block)
            assert read_preferences(file) != Preferences()
            continue
        document = tomllib.loads(block)
        if page.stem == "roles":
            assert msgspec.convert(document, NamedRole).instructions
        elif document.keys() & Config.__struct_fields__:
            assert msgspec.convert(document, Config)


def scripted(seen):
    """Each writer adds a file. The reviewer sends the first change back once."""
    prompt = seen.prompt
    if '"uncertainties"' in prompt:
        result = {"status": "complete", "summary": "None.", "findings": [], "uncertainties": []}
        return json.dumps(result)
    if '"onObjective"' in seen.said("user")[0]:
        if "Round totals" in prompt and len(seen.said("assistant")) == 0:
            return verdict("partial", findings=[{"severity": "major", "detail": "Half cents."}])
        return verdict("verified", verified=["It holds."] * 3)
    if "wading birds" in prompt:
        return json.dumps({"birds": ["heron", "stilt", "snipe"]})
    if "write" in seen.tools and not seen.results:
        name = f"change-{zlib.crc32(prompt.encode())}.py"
        return Reply(calls=[Call("write", {"path": name, "content": "# scripted\n"})])
    return "In cart.py."


def follow(page, sandbox):
    """Saves the page's files, and runs its commands at a terminal, saying yes to each question."""
    for block in blocks(page, "yaml"):
        (sandbox.project / block.partition("\n")[0].removeprefix("# ")).write_text(block)
    # Installing is tried in tests/release/.
    script = "".join(one for one in blocks(page, "sh") if "uv tool install" not in one)
    argv = [sandbox.bin / "bash", "-euxo", "pipefail", "-c", script]
    with Terminal(argv, env=sandbox.env, cwd=sandbox.project, size=(100, 60)) as shell:
        answered = 0
        while is_running(shell.pid):
            if len(QUESTIONS.findall(shell.raw)) > answered:
                shell.type("y\r")
                answered += 1
            time.sleep(0.05)
        assert shell.wait_for_exit() == 0, shell.text


def test_the_examples_run(sandbox, model_server):
    model_server.script = scripted
    sandbox.add_api("opus", model_server, "anthropic")
    sandbox.add_api("terra", model_server, "openai")
    (sandbox.project / "page.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (sandbox.bin / "pytest").write_text("#!/bin/sh\necho a stand-in for the tests of a project\n")
    (sandbox.bin / "pytest").chmod(0o755)
    commit = "git add .; git -c user.name=a -c user.email=a@b commit -m a"
    history = f"git init -b main; {commit}; git switch -c work; echo 1 > cart.py; {commit}"
    subprocess.run(["sh", "-ec", history], env=sandbox.env, cwd=sandbox.project, check=True)
    (sandbox.project / "cart.py").write_text("2\n")

    for name in RUNNABLE:
        follow(ROOT / "docs" / f"{name}.md", sandbox)
    rounding = next(one for one in sandbox.json("reviews") if one["subject"] == "rounding")
    assert [cycle["declared"] for cycle in rounding["cycles"]] == ["partial", "verified"]
    assert (rounding["independent"], sandbox.row("rounding").fate) == (True, "applied")
    assert f"→ routedeck show {rounding['final_subject']}" in sandbox.run("show", "rounding").out
    assert (sandbox.project / "summary.txt").read_text() == "In cart.py.\n"
    assert sandbox.row("audit").outcome == "achieved"

    (code,) = blocks(ROOT / "docs" / "python.md", "python")
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=sandbox.env, cwd=sandbox.project
    )
    assert printed.decode() == "COMPLETED In cart.py.\nVERIFIED\n"
