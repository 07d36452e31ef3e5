"""What the manual names exists: links, files, commands, options, codes and keys."""

import re
import shlex
from importlib.util import find_spec
from typing import get_args

import pytest
from msgspec import inspect

from docs import generate
from routedeck.bridges.agents import known_agents
from routedeck.core.config.settings import Config
from routedeck.core.model.records.runs import Run, RunState
from routedeck.core.roles.role import NamedRole
from tests.kit.command_lines import ROOT as COMMANDS
from tests.kit.manual import PAGES, ROOT, blocks, examples, spans

each_page = pytest.mark.parametrize("page", PAGES)
NOT_OURS = {"DB_PASSWORD", "PUBLIC_KEY"}
"""An example and a placeholder."""
STATES, LINKS = (block.text for block in examples("reference/runs", "mermaid"))


def commands_in(page):
    """The words of each command, whether in a block or in a sentence."""
    script = "".join(one.text for one in blocks(page) if one.language == "sh")
    quoted = [one for one in spans(page) if re.match(r"(routedeck|uv run|npm install) ", one)]
    for line in [*script.replace("\\\n", "").splitlines(), *quoted]:
        for command in re.split(r" (?:&&|\|) ", line):
            if words := shlex.split(command, comments=True):
                yield words


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG"])
def test_links_lead_somewhere(page):
    file = PAGES.get(page, ROOT / "CHANGELOG.md")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text()):
        linked = file.parent / target if target else file
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
        assert not anchor or anchor in slugs, f"{target}#{anchor}"


@each_page
def test_commands_and_their_options_exist(page):
    for line in commands_in(page):
        if "routedeck" not in (line[0], *line[2:3]) or line[0] == "claude":
            continue
        command, words = COMMANDS, line[line.index("routedeck") + 1 :]
        while words and words[0].islower() and words[0][0] != "-" and hasattr(command, "commands"):
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        known = {"--help", "--host", *(name for one in command.params for name in one.opts)}
        assert {word for word in words if re.fullmatch(r"--[\w-]+", word)} <= known, line


@each_page
def test_files_modules_and_benchmarks_exist(page):
    commands = list(commands_in(page))
    for word in [*spans(page), *(word for words in commands for word in words)]:
        if re.fullmatch(r"(core|bridges|tui|themes|tests|docs|\.ci)/[a-z_./-]*", word):
            assert (ROOT / word).exists(), word
    for words in commands:
        if words[:4] == ["uv", "run", "python", "-m"]:
            assert find_spec(words[4]), words
            subjects = (word for word in words[5:] if word[0] != "-")
            assert all(find_spec(f"{words[4]}.subjects.{one}") for one in subjects), words


def test_pages_that_the_source_names_exist():
    files = (file for name in ("core", "bridges", "tui") for file in (ROOT / name).rglob("*.*"))
    source = "".join(file.read_text() for file in files if file.suffix in (".py", ".sql"))
    named = re.findall(r"docs/([\w/-]+)\.md", source)
    assert named and set(named) <= set(PAGES)


def test_agents_are_installed_and_tested_as_their_pages_say():
    installer = (ROOT / "tests" / "install-real").read_text()
    sections = PAGES["reference/agents"].read_text().split("\n##")
    for name, agent in known_agents().items():
        (section,) = [text for text in sections if f"[backends.{name}]" in text]
        assert agent.tested_version in section
        for command in re.findall(r"npm install [^`\n]+", section):
            assert command == agent.install_hint
            assert f" {command.split()[-1]}@{agent.tested_version}\n" in installer


def test_codes_and_variables_are_in_the_source():
    files = (file for name in ("core", "bridges", "tui") for file in (ROOT / name).rglob("*.*"))
    source = "".join(file.read_text() for file in files if file.suffix in (".py", ".toml"))
    named = {one for page in PAGES for one in spans(page) if re.fullmatch("[A-Z]+_[A-Z_]+", one)}
    assert named - set(re.findall("[A-Z_]+", source)) == NOT_OURS


def test_every_command_is_listed():
    assert set(COMMANDS.commands) <= set(spans("reference/commands"))


def test_the_generated_page_is_current():
    assert generate.PAGE.read_text() == generate.page(), "run `uv run python -m docs.generate`"


def test_the_readme_links_to_every_page():
    linked = re.findall(r"\(docs/([\w/-]+)\.md\)", PAGES["README"].read_text())
    assert set(PAGES) - set(linked) == {"README"}


def test_the_pictures_of_runs_name_real_states_and_fields():
    assert set(re.findall(r"\b[A-Z_]{2,}\b", STATES)) == set(get_args(RunState))
    fields = set(", ".join(re.findall(r"\|(.*)\|", LINKS)).split(", "))
    assert fields <= set(Run.__struct_fields__)


def keys_of(kind):
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        yield from keys_of(field.type)
    for inner in (*getattr(kind, "types", ()), *filter(None, [getattr(kind, "value_type", None)])):
        yield from keys_of(inner)


@pytest.mark.parametrize("kind", [Config, NamedRole])
def test_every_key_of_the_config_and_of_a_role_is_described(kind):
    code = [text for page in PAGES for text in (*spans(page), *(one.text for one in blocks(page)))]
    assert set(keys_of(inspect.type_info(kind))) - set(re.findall(r"\w+", " ".join(code))) == set()
