"""The manual's pages and example blocks. A test takes its blocks from here when it is imported,
so that tests/manual/test_coverage.py can tell which ones no test has taken."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    "README": ROOT / "README.md",
    **{
        file.relative_to(ROOT / "docs").with_suffix("").as_posix(): file
        for file in sorted((ROOT / "docs").rglob("*.md"))
    },
}
NOT_RUN = {
    "pip install uv": "needs a package index",
    "uv run ": "needs a package index; then it is the demo, the tests or the benchmark",
    "tests/": "installs the real programs, or runs the tests",
    ".ci/run": "runs the tests",
    "npm install -g ": "needs a package index; tests/install-real installs the same packages",
    "claude auth login": "needs an account",
    "codex login": "needs an account",
}
"""How the shell lines begin that no test can run, and why. Their words are still checked."""


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    @property
    def script(self):
        """The lines that a test can run."""
        lines = self.text.splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith(tuple(NOT_RUN)))

    @property
    def toml(self):
        return tomllib.loads(self.text)


TAKEN = set()


@cache
def blocks(page):
    return [
        Block(page, token.map[0] + 1, token.info, token.content)
        for token in MarkdownIt().parse(PAGES[page].read_text())
        if token.type in ("fence", "code_block")
    ]


def examples(page, language, holding=""):
    found = [one for one in blocks(page) if one.language == language and holding in one.text]
    assert found, f"{page} has no {language} block with {holding!r}"
    TAKEN.update(found)
    return found


def example(page, language, holding=""):
    (found,) = examples(page, language, holding)
    return found


def agent_config(name):
    return example("reference/agents", "toml", f"[backends.{name}]")


def spans(page):
    return re.findall(r"(?<!`)`([^`\n]+)`(?!`)", PAGES[page].read_text())
