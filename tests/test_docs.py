"""The manual's links, commands, configs and code are held against the product."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
import pytest
import typer.main

from routedeck.core.config.tables import Config
from routedeck.core.documents import read_document, shaped
from routedeck.core.requests import StartBatch
from routedeck.core.roles.role import NamedRole
from routedeck.tui.commands.app import app
from tests.kit.sandbox import verdict

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = typer.main.get_command(app)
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
def test_config_examples_are_valid(page):
    for block in blocks(page, "toml"):
        document = tomllib.loads(block)
        if page.stem == "roles":
            assert msgspec.convert(document, NamedRole).instructions
        elif document.keys() & Config.__struct_fields__:
            assert msgspec.convert(document, Config)


def test_the_batch_example_is_valid(tmp_path):
    (file := tmp_path / "batch.yaml").write_text(blocks(ROOT / "docs" / "commands.md", "yaml")[0])
    assert len(shaped({"cwd": "."} | read_document(file, ""), StartBatch, file, "").tasks) == 2


def test_the_python_example_runs(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    model_server.script = lambda c: verdict("verified") if "Review" in c.prompt else "In cart.py."
    (code,) = blocks(ROOT / "docs" / "python.md", "python")
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=sandbox.env, cwd=sandbox.project
    )
    assert printed.decode() == "COMPLETED In cart.py.\nVERIFIED\n"
