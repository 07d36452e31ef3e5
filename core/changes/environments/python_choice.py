"""Finds the Python environment that belongs to a checkout, whether or not it is active."""

import base64
import hashlib
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.core.changes.environments.rewriting import read
from routedeck.core.changes.environments.site_packages import imports_from, is_environment, sites_of

_USUAL_NAMES = (".venv", "venv", "env", ".pixi/envs/default")
# Where poetry, virtualenvwrapper, pipenv and conda keep environments.
_STORES = (
    "{CONDA_ENVS_PATH}",
    "{CONDA_ENVS_DIRS}",
    "{POETRY_VIRTUALENVS_PATH}",
    "{POETRY_CACHE_DIR}/virtualenvs",
    "{XDG_CACHE_HOME}/pypoetry/virtualenvs",
    "{HOME}/.cache/pypoetry/virtualenvs",
    "{HOME}/Library/Caches/pypoetry/virtualenvs",
    "{WORKON_HOME}",
    "{HOME}/.virtualenvs",
    "{HOME}/.venvs",
    "{XDG_DATA_HOME}/virtualenvs",
    "{HOME}/.local/share/virtualenvs",
    "{CONDA_PREFIX}/envs",
    "{CONDA_EXE}/../../envs",
    "{MAMBA_ROOT_PREFIX}/envs",
    "{HOME}/.conda/envs",
)


def python_on_path(env: Mapping[str, str]) -> str | None:
    folders = ":".join(part for part in env.get("PATH", "").split(":") if part.startswith("/"))
    found = (shutil.which(name, path=folders) for name in ("python3", "python"))
    return next(filter(None, found), None)


def active_environment(env: Mapping[str, str]) -> Path | None:
    program = python_on_path(env)
    on_path = program and Path(program).parent.parent
    for prefix in (env.get("VIRTUAL_ENV"), on_path, env.get("CONDA_PREFIX")):
        if prefix and is_environment(Path(prefix)) and sites_of(Path(prefix)):
            return Path(prefix)
    return None


def choose_environment(
    checkout: Path, projects: Sequence[Path], env: Mapping[str, str]
) -> Path | None:
    """The checkout's environment. `projects` are its Python projects, outermost first."""
    active = active_environment(env)
    if active and (
        active.resolve().is_relative_to(checkout) or imports_from(sites_of(active), checkout)
    ):
        return active
    # `uvx routedeck` puts routedeck's own environment on PATH, which is not the user's choice.
    if projects and active and active.resolve() != Path(sys.prefix).resolve():
        return active
    inactive = filter(is_environment, _inactive(checkout, projects, env))
    return next(inactive, active if projects else None)


def _inactive(checkout: Path, projects: Sequence[Path], env: Mapping[str, str]) -> Iterator[Path]:
    if named := env.get("UV_PROJECT_ENVIRONMENT"):
        yield from (project / named for project in projects[:1])
    yield from (checkout / name for name in _USUAL_NAMES)
    for project in projects[:1]:
        yield from sorted(path.parent for path in project.glob("*/pyvenv.cfg"))
    nested = [project / name for project in projects for name in _USUAL_NAMES[:2]]
    # With several, it is unknown which one a check means. Each still works by its own path.
    if len(found := list(filter(is_environment, nested))) == 1:
        yield from found
    for project in projects[:1]:
        yield from _stored(project, env)


def environment_named(name: str, env: Mapping[str, str]) -> Path | None:
    if name == "base" and (conda := env.get("CONDA_EXE")):
        return Path(conda).parent.parent
    return next((prefix for prefix in _all_stored(env) if prefix.name == name), None)


def _stores(env: Mapping[str, str]) -> Iterator[Path]:
    for template in _STORES:
        with suppress(KeyError):
            folders = template.format_map(env).split(":")
            yield from (Path(os.path.normpath(folder)) for folder in folders if folder)


def _all_stored(env: Mapping[str, str]) -> list[Path]:
    found = [prefix for store in _stores(env) for prefix in sorted(store.glob("*"), reverse=True)]
    listed = read(Path(env.get("HOME", "/"), ".conda/environments.txt")).splitlines()
    return list(dict.fromkeys([*found, *map(Path, filter(None, listed))]))


def _stored(project: Path, env: Mapping[str, str]) -> Iterator[Path]:
    digest = base64.urlsafe_b64encode(hashlib.sha256(bytes(project)).digest())[:8].decode()
    for store in _stores(env):
        # poetry records there which Python version `poetry env use` chose.
        if chosen := re.search(rf'-{digest}"?\]\s+minor = "([\d.]+)"', read(store / "envs.toml")):
            yield from store.glob(f"*-{digest}-py{chosen[1]}")
    prefixes = sorted(_all_stored(env), key=lambda prefix: prefix.name != project.name)
    for prefix in prefixes:
        if f"-{digest}-py" in prefix.name or read(prefix / ".project").strip() == str(project):
            yield prefix
    yield from (prefix for prefix in prefixes if imports_from(sites_of(prefix), project))
