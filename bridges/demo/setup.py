"""Sets up the demo's temporary home and git repository, and defines its requests."""

import os
import shutil
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from routedeck.core.base.home import HOME_VARIABLE
from routedeck.core.changes.git.command import Git
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate, Qualify, RaceTerms, ReviewTerms

_PROVIDERS = {"atlas": "north", "birch": "south", "cedar": "east", "dune": "west"}
_POOLS = {
    "economy": ["atlas", "birch"],
    "balanced": ["atlas", "birch"],
    "advanced": ["cedar", "dune"],
}
_MODES = {
    "no-tools": {"args": ["--no-tools"]},
    "readonly": {},
    "ask": {"args": ["--may-write", "--asks"]},
    "full": {"args": ["--may-write"]},
}
_FREE = {"input": 0, "output": 0}
_PROJECT = {"check": ["python run_tests.py"], "worktree": True, "review": True}

RACE_ID = "rounding"
PROBE = Qualify(routes=tuple(_PROVIDERS))


def race_request(project: Path) -> Delegate:
    return Delegate(
        id=RACE_ID,
        prompt="Round cart totals to the nearest cent",
        scope=Scope(cwd=str(project), permission="edit"),
        race=RaceTerms(routes=("atlas", "birch")),
        review=ReviewTerms(cycles=2),
    )


def limited_request(project: Path) -> Delegate:
    """The task at which the first route of its pool uses up its quota."""
    scope = Scope(cwd=str(project), permission="edit")
    return Delegate(id="passwords", prompt="Replace MD5 in auth.py", scope=scope)


def environment(folder: Path, users: Mapping[str, str]) -> dict[str, str]:
    """The demo's environment: git and what Python needs, but no key, harness or git setting."""
    git = shutil.which("git", path=users.get("PATH"))
    programs = [folder / "bin", *([Path(git).parent, os.defpath] if git else [])]
    kept = {
        name: users[name] for name in ("LANG", "LD_LIBRARY_PATH", "PYTHONPATH") if name in users
    }
    return kept | {
        HOME_VARIABLE: str(folder / ".routedeck"),
        "HOME": str(folder),
        "TMPDIR": str(folder / "tmp"),
        "PATH": os.pathsep.join(map(str, programs)),
        "GIT_CEILING_DIRECTORIES": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def create_demo(folder: Path, env: Mapping[str, str], pace: float) -> Path:
    """Creates the demo's folder, and returns the sample project in it."""
    home, project = folder / ".routedeck", folder / "shop"
    for path in (folder, home, project, folder / "tmp", folder / "bin"):
        path.mkdir(mode=0o700)
    # Each agent is Python under its own name, which messages then give as the program's.
    for name in ("python", *_PROVIDERS):
        (folder / "bin" / name).symlink_to(Path(sys.executable).resolve())
    _create_repository(project, env)
    agent = ["-SP", "-m", "routedeck.bridges.demo.agent", str(folder), str(pace)]
    backend = {
        "type": "acp",
        "modes": _MODES,
        "env": {"PYTHONPATH": str(Path(__file__).parents[3])},
        "login_hint": "This stand-in plays an agent that is logged out.",
    }
    config = {
        "backends": {name: backend | {"command": [name, *agent, name]} for name in _PROVIDERS},
        "routes": {
            name: {"backend": name, "provider": provider, "stand_in": True, "price": _FREE}
            for name, provider in _PROVIDERS.items()
        },
        "pools": _POOLS,
        "projects": {str(project): _PROJECT},
    }
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    (home / "console.toml").write_text('notifications = "off"\n', encoding="utf-8")
    return project


def _create_repository(project: Path, env: Mapping[str, str]) -> None:
    sample = Path(__file__).with_name("sample.toml").read_text(encoding="utf-8")
    for name, content in tomllib.loads(sample).items():
        (project / name).write_text(content, encoding="utf-8")
    git = Git(project, env)
    git.run("init", "--template=", "--initial-branch=main")
    git.run("config", "user.name", "demo")
    git.run("config", "user.email", "demo@example.com")
    git.run("add", ".")
    git.run("commit", "-m", "Open the shop")
