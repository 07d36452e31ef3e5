"""Finds the paths and programs that a check's shell commands use, without running them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from routedeck.core.changes.environments.rewriting import read

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|((?:\\.|[^\s;&|()<>=:'"])+)""")
_SHELL_SCRIPT = re.compile(r"#!.*[/ ](ba|da|z)?sh\b")
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_BEFORE_ENVIRONMENT_NAME = ("-n", "--name", "activate", "workon")
_INSTALLS = re.compile(
    r"""(?<![\w.-])(?:
        (?:pip[\d.]*|poetry|pdm|pipenv|hatch|flit|maturin|meson|cmake|setup\.py|pnpm|npm|yarn)
        \s(?:[^;&|\n]*\s)? (?:install|i|develop|compile|(?:--|re)?build(?:_ext)?)
      | make | ninja | tox | nox | cythonize | --reinstall(?:-package)?
    )(?![\w./-])""",
    re.VERBOSE,
)
_UV_SYNCS = re.compile(r"\buv\s(?![^;&|\n]*--no-sync)(?:[^;&|\n]*\s)?(?:run|sync)\b")
_CARGO = re.compile(r"\s*(?:\w+=\S*\s+)*(?:(?:cargo|cd)\s|\Z)")


class Commands:
    def __init__(self, commands: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self.folder = folder
        self.words = [word for command in commands for word in _words(command, env)]
        self.scripts: dict[Path, list[str]] = {}
        """The words of each shell script or task file that they run, directly or not."""
        pending, texts = self.words.copy(), [*commands]
        while pending:
            for file, text in _scripts_for(pending.pop(), folder):
                if file not in self.scripts:
                    lines = re.findall(r"^[ \t]*[^#\s].*", text, re.MULTILINE)
                    self.scripts[file] = [word for line in lines for word in _words(line, env)]
                    pending += dict.fromkeys(self.scripts[file])
                    # Skip task files here, since a check runs only some of their tasks.
                    texts += lines if _is_shell_script(file, text) else []
        self.installs = any(map(_INSTALLS.search, texts))
        """Whether they build or install the project before they test it."""
        self.uv_syncs = any(map(_UV_SYNCS.search, texts))
        parts = re.split(r"(?<!>)&|[;|\n]", "\n".join(commands))
        self.only_cargo = all(map(_CARGO.match, parts))

    def all_words(self) -> list[str]:
        return [*self.words, *(word for words in self.scripts.values() for word in words)]

    def environment_names(self) -> list[str]:
        """The environments named as in `conda run -n NAME` and `workon NAME`."""
        pairs = pairwise(self.all_words())
        return [name for before, name in pairs if before in _BEFORE_ENVIRONMENT_NAME]


def _words(command: str, env: Mapping[str, str]) -> Iterator[str]:
    """The words of a shell command that may be paths or programs, also inside `sh -c '...'`."""
    command = re.sub(r"\$\((\w+)\)", r"${\1}", command)  # make's variable syntax
    for single, double, bare in _WORD.findall(command):
        word = single or double or re.sub(r"\\(.)", r"\1", bare).lstrip("@")
        word = re.sub(r"\$\{?(\w+)\}?", lambda match: env.get(match[1], match[0]), word)
        if word.startswith("~/"):
            word = env.get("HOME", "~") + word[1:]
        word = re.sub(r"(?<=/)[^/]*[*?].*", "", word)
        if word and "\0" not in word:
            yield word
        if not bare:
            yield from _words(single or double, env)


def _scripts_for(word: str, folder: Path) -> Iterator[tuple[Path, str]]:
    for file in (folder / name for name in _TASK_FILES.get(word, ())):
        yield file, _npm_scripts(file) if file.suffix == ".json" else read(file)
    # Skip scripts outside the repository, which belong to the user's tools.
    if not word.startswith(("/", "..")) and _is_shell_script(file := folder / word, read(file)):
        yield file, read(file)


def _is_shell_script(file: Path, text: str) -> bool:
    return bool(text) and (file.suffix == ".sh" or bool(_SHELL_SCRIPT.match(text)))


def _npm_scripts(manifest: Path) -> str:
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return "\n".join(json.loads(read(manifest))["scripts"].values())
    return ""
