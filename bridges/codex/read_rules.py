"""Restricts what Codex's sandbox may read. By default it reads the whole disk."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from routedeck.core.base.home import HOME_VARIABLE, Home
from routedeck.core.model.backend import SessionSpec

MAX_OTHER_RUNS = 200
"""Each is a mount, and all must fit in one command-line argument."""
_COPY = ("worktree", "side")
_WITHOUT_CONTENT = {"lock", "state"}


def read_rules(spec: SessionSpec, env: Mapping[str, str], hidden: Iterable[Path]) -> dict[str, str]:
    """The profile's `filesystem` table."""
    paths = [*hidden, *spec.unreadable]
    if HOME_VARIABLE in env:
        paths += _in_home(Home.of(env), spec)
    return {":root": "read"} | {_literal(path): "deny" for path in mount_points(paths)}


def mount_points(paths: Iterable[Path]) -> list[Path]:
    """The outermost real paths: a link cannot be hidden, nor can a path in a hidden folder."""
    found = {Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK)}
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _in_home(home: Home, spec: SessionSpec) -> list[Path]:
    """The paths to hide in the home: config, journal, and runs' data except this run's copy."""
    paths = [*home.folder.glob("journal.db*"), home.config, home.log]
    paths += [home.child_folder(""), home.image_folder("")]
    changes = home.changes_folder("").resolve()
    folders = (folder.resolve() for folder in (spec.cwd, spec.checkout) if folder)
    own = {up for folder in folders for up in folder.parents if up.parent == changes}
    if not own:
        return [*paths, changes]
    # Nothing inside a hidden folder can be unhidden, so hide the others one by one.
    paths += [run / name for run in own for name in _names(run) - {*_COPY, *_WITHOUT_CONTENT}]
    others = {changes / name for name in _names(changes)} - own
    with_content = [run for run in others if _names(run) - _WITHOUT_CONTENT]
    return paths + sorted(with_content, key=_priority, reverse=True)[:MAX_OTHER_RUNS]


def _priority(run: Path) -> tuple[bool, bool]:
    """The priority for hiding a folder: the shared store first, then copies of projects."""
    return run.name.startswith("."), (run / "worktree").exists()


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("*")}


def _literal(path: Path) -> str:
    """Escapes a denied path. Codex reads one with wildcards as a glob, which matches only files."""
    if not re.search(r"[][*?]", str(path)):
        return str(path)
    return re.sub(r"[][*?{}]", r"[\g<0>]", str(path)) + ("/**" if path.is_dir() else "")
