"""Sets up the demo's temporary home and project, and starts its first runs."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tomlkit

from routedeck.core.base.home import HOME_VARIABLE
from routedeck.core.ipc.client import Client
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records import RouteOverride, Scope
from routedeck.core.model.requests import Delegate, Qualify, StartReview, Wait

# Short, so that the demo shows evidence expiring.
EVIDENCE_SECONDS = 120
_ROUTES = {
    "atlas": ("north", []),
    "birch": ("south", []),
    "cedar": ("east", ["--no-tool-calls"]),
    "dune": ("west", ["--logged-out"]),
}
_POOLS = {
    "economy": ["cedar", "dune"],
    "balanced": ["atlas", "birch"],
    "advanced": ["atlas", "birch"],
}


def environment(folder: Path, users: Mapping[str, str]) -> dict[str, str]:
    """The demo's environment: git and what Python needs, but no key, agent program or harness."""
    git = shutil.which("git", path=users.get("PATH"))
    kept = {
        name: users[name] for name in ("LANG", "LD_LIBRARY_PATH", "PYTHONPATH") if name in users
    }
    return kept | {
        HOME_VARIABLE: str(folder / "home"),
        "HOME": str(folder),
        "TMPDIR": str(folder / "tmp"),
        "PATH": os.pathsep.join([str(Path(git).parent), os.defpath])
        if git
        else str(folder / "tmp"),
        "GIT_CEILING_DIRECTORIES": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
    }


def create_demo(folder: Path, env: Mapping[str, str]) -> Path:
    """Creates the demo's folder, and returns the sample project in it."""
    home, project = folder / "home", folder / "shop"
    for path in (folder, home, project, folder / "tmp"):
        path.mkdir(mode=0o700)
    sample = Path(__file__).with_name("sample.toml").read_text(encoding="utf-8")
    for name, content in tomllib.loads(sample).items():
        (project / name).write_text(content, encoding="utf-8")
    _commit(project, env)
    agent = [sys.executable, "-P", "-m", "routedeck.bridges.demo.agent", str(folder / "sessions")]
    modes = {
        "no-tools": {"args": ["--no-tools"]},
        "readonly": {},
        "ask": {"args": ["--may-write", "--asks"]},
        "full": {"args": ["--may-write"]},
    }
    config = {
        "backends": {
            name: {"type": "acp", "command": [*agent, f"--name={name}", *flags], "modes": modes}
            | {"login_hint": "This stand-in plays an agent that is logged out."}
            for name, (_, flags) in _ROUTES.items()
        },
        "routes": {
            name: {"backend": name, "provider": provider, "stand_in": True}
            for name, (provider, _) in _ROUTES.items()
        },
        "pools": _POOLS,
        "limits": {"evidence_seconds": EVIDENCE_SECONDS},
    }
    (home / "config.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    return project


def play_opening(client: Client, project: Path, show: Callable[[str], object]) -> None:
    """Sends the requests that an operator would. `show` is called with each id to display."""
    in_git = (project / ".git").exists()

    def delegate(
        intent: str, prompt: str, route: str | None, permission: Permission = "readonly"
    ) -> str:
        request = Delegate(
            prompt=prompt,
            id=intent,
            intent=intent,
            scope=Scope(cwd=str(project), permission=permission),
            pin=RouteOverride(route=route),
            worktree=in_git and permission == "ask",
        )
        return str(client.request(request)["id"])

    ask = partial(delegate, "safer-hash", "Replace MD5 in auth.py.", "birch", "ask")
    with ThreadPoolExecutor() as side:
        side.submit(client.request, Qualify(routes=("dune",)))
        side.submit(delegate, "todo-audit", "List every TODO note.", "birch")
        side.submit(delegate, "auth-scan", "How is a password checked?", "birch")
        task = "Round cart totals to the nearest cent, for any discount."
        fix = delegate("cart-rounding", task, None, "full")
        show(fix)
        # Probe only now: it starts two programs, which would delay the first output.
        side.submit(client.request, Qualify(routes=("cedar",)))
        client.request(Wait(id=fix))
        review = client.request(StartReview(subject=fix, id="cart"))["id"]
        show(review)
        if in_git:
            ask()
        client.request(Wait(id=review))
        # Without a worktree, this run would lock the reviser out of the folder while it waits.
        if not in_git:
            ask()


def _commit(project: Path, env: Mapping[str, str]) -> None:
    """Makes the project a git repository, if git is installed."""
    identity = (["config", "user.name", "demo"], ["config", "user.email", "demo@example.com"])
    try:
        for step in (["init"], *identity, ["add", "."], ["commit", "-m", "Open the shop"]):
            subprocess.run(["git", *step], cwd=project, env=env, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        shutil.rmtree(project / ".git", ignore_errors=True)
