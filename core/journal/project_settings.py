"""The project settings that hold in a folder: config.toml first, then a trusted .routedeck.toml."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home, expanded
from routedeck.core.base.system import real_path
from routedeck.core.config.project_file import (
    FILE_NAME,
    ProjectFile,
    checkout_top,
    read_project_file,
    repository_of,
)
from routedeck.core.config.settings import Config, ProjectSettings, RouteBy
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.decisions import Trust
from routedeck.core.model.records.runs import Run
from routedeck.core.text.terminal_safe import spelled_out

Key = Literal["check", "setup", "worktree", "review", "route_by"]


class UntrustedFile(Refusal):
    def __init__(self, file: ProjectFile, key: Key) -> None:
        without = option("no_worktree" if key == "setup" else f"no_{key}")
        super().__init__(
            "PROJECT_NOT_TRUSTED",
            f"{file.path} sets:\n{settings_text(file.settings)}\n"
            "It is new or has changed, and is not trusted.",
            Hint.of(
                "If you agree, run `",
                Fix("trust"),
                f"` there. To go without its `{key}`, give ",
                without,
                ".",
            ),
        )
        self.file = file


class Project:
    """A folder's settings. Each is read on demand, so only one that is used needs trust."""

    def __init__(self, config: Config, home: Home, journal: JournalReader, cwd: str) -> None:
        self._journal = journal
        self.folder = users_folder(home, journal, real_path(Path(cwd)))
        tables = ((real_path(expanded(path)), table) for path, table in config.projects.items())
        self._tables = sorted(
            (pair for pair in tables if self.folder.is_relative_to(pair[0])),
            key=lambda pair: -len(pair[0].parts),
        )

    def commands(self, key: Literal["check", "setup"]) -> tuple[str, ...]:
        """The commands, written so that they run at the project's top from the work's folder."""
        commands, root = self._look_up(key)
        # One table may cover a folder of many repositories.
        root = max(root, checkout_top(self.folder) or root, key=lambda path: len(path.parts))
        up = shlex.quote(os.path.relpath(root, self.folder))
        return tuple(text if up == "." else f"cd {up} && {text}" for text in commands or ())

    def wants(self, key: Literal["worktree", "review"]) -> bool:
        return bool(self._look_up(key)[0])

    def route_by(self) -> tuple[RouteBy, str | None]:
        """How routes are chosen, and a note if the file asks for a way that does not count yet."""
        try:
            return self._look_up("route_by")[0] or "order", None
        except UntrustedFile as untrusted:
            note = f"{FILE_NAME} is not trusted, so the pool's order decides."
            return "order", note if untrusted.file.settings.route_by == "score" else None
        except BadInput:  # A mistake in the file stops only writers, which read its other keys.
            return "order", f"{FILE_NAME} has a mistake, so the pool's order decides."

    def allowed(self) -> Iterator[tuple[str, str]]:
        """Each `allow` pattern and its file's name. The lists add up."""
        for _, table in self._tables:
            yield from ((pattern, "config.toml") for pattern in table.allow)
        if (file := read_project_file(self.folder)) and file.settings.allow:
            if not is_trusted(self._journal, file):
                message = f"{file.path} is not trusted: read it, then run `routedeck trust`."
                raise Refusal("PROJECT_NOT_TRUSTED", message)
            yield from ((pattern, file.path.name) for pattern in file.settings.allow)

    def _look_up(self, key: Key) -> tuple[Any, Path]:
        """The value and the folder that it was set for. The innermost table wins."""
        for root, table in self._tables:
            if (value := getattr(table, key)) is not None:
                return value, root
        file = read_project_file(self.folder)
        if file is None or (value := getattr(file.settings, key)) is None:
            return None, self.folder
        if not is_trusted(self._journal, file):
            raise UntrustedFile(file, key)
        return value, file.path.parent


def is_trusted(journal: JournalReader, file: ProjectFile) -> bool:
    """Whether this content is the one that was last trusted at its path."""
    trusted = [row for row in journal.tagged(Trust, str(file.path)) if row.state == "trusted"]
    return bool(trusted) and trusted[-1].digest == file.digest


def settings_text(settings: ProjectSettings) -> str:
    """One line for each key that is set, with hidden characters spelled out."""
    lines = (
        f"{key} = {msgspec.json.format(msgspec.json.encode(value), indent=0).decode()}"
        for key, value in msgspec.to_builtins(settings).items()
    )
    return spelled_out("\n".join(lines)) or "(nothing)"


def repository_at(home: Home, journal: JournalReader, folder: Path) -> str:
    """The user's repository that work in this folder is about, which scores are kept under."""
    repository = repository_of(users_folder(home, journal, real_path(folder)))
    return os.fsencode(repository).decode(errors="backslashreplace")


def users_folder(home: Home, journal: JournalReader, folder: Path) -> Path:
    """For a folder in a run's worktree, the same folder in the user's checkout.

    A child can write its copy of .routedeck.toml, so that copy is never read.
    """
    top = checkout_top(folder) if folder.is_relative_to(home.folder) else None
    if top is None:
        return folder
    clause = "instr(json_extract(facts, '$.worktree') || '/', ?) = 1 ORDER BY rowid DESC LIMIT 1"
    for run in journal.select(Run, clause, [f"{top}/"], skip=BULKY_FIELDS):
        inside = os.path.relpath(folder, run.worktree)
        return users_folder(home, journal, Path(os.path.normpath(Path(run.scope.cwd, inside))))
    # A repository inside a worktree, such as a submodule.
    return users_folder(home, journal, top.parent) / folder.relative_to(top.parent)
