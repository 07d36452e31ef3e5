"""What the manual names exists: links, files, commands, options, codes and keys."""

import re
import shlex
from importlib.util import find_spec

import pytest
from msgspec import inspect

from routedeck.bridges.agents import known_agents
from routedeck.core.config.settings import Config
from routedeck.core.roles.role import NamedRole
from tests.kit.command_lines import ROOT as COMMANDS
from tests.kit.manual import PAGES, ROOT, blocks, spans

each_page = pytest.mark.parametrize("page", PAGES)
NOT_OURS = {
    "CLAUDE_CODE_MAX_RETRIES",
    "NO_PROXY",
    "OPENAI_MODEL",
    "PUBLIC_KEY",
    "ROUTEDECK_VECTORS",
}
"""The variables of other programs and of the tests, and a placeholder."""


def commands_in(page):
    """The words of each command, whether in a block or in a sentence."""
    script = "".join(one.text for one in blocks(page) if one.language == "sh")
    quoted = [one for one in spans(page) if re.match(r"(routedeck|uv run|npm install) ", one)]
    for line in [*script.replace("\\\n", "").splitlines(), *quoted]:
        for command in re.split(r" (?:&&|\|) ", line):
            if words := shlex.split(command, comments=True):
                yield words


@each_page
def test_links_lead_somewhere(page):
    file = PAGES[page]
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
        known = {"--help", *(name for one in command.params for name in one.opts)}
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


def test_agents_are_installed_and_tested_as_their_pages_say():
    installer = (ROOT / "tests" / "install-real").read_text()
    for name, agent in known_agents().items():
        page = f"backends/{name}"
        assert agent.tested_version in PAGES[page].read_text()
        for words in commands_in(page):
            if words[0] == "npm":
                assert shlex.join(words) == agent.install_hint
                assert f" {words[-1]}@{agent.tested_version}\n" in installer


def test_codes_and_variables_are_in_the_source():
    files = (file for name in ("core", "bridges", "tui") for file in (ROOT / name).rglob("*.*"))
    source = "".join(file.read_text() for file in files if file.suffix in (".py", ".toml"))
    named = {one for page in PAGES for one in spans(page) if re.fullmatch("[A-Z]+_[A-Z_]+", one)}
    assert named - set(re.findall("[A-Z_]+", source)) == NOT_OURS


def test_every_command_is_listed():
    assert set(COMMANDS.commands) <= set(spans("commands"))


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
