"""Sets up the demo's throwaway home and project, and plays its opening."""

import sys
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomlkit

from routedeck.core.client import Client
from routedeck.core.home import HOME_VARIABLE
from routedeck.core.records import Pin, Scope
from routedeck.core.requests import Delegate, Qualify, StartReview, Wait

# Short, so that evidence can be seen to run out.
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


def environment(folder: Path) -> dict[str, str]:
    """Nothing of the user's own: no key, no agent program, no harness."""
    return {HOME_VARIABLE: str(folder / "home"), "HOME": str(folder), "TMPDIR": str(folder / "tmp")}


def set_stage(folder: Path) -> Path:
    """Makes the folder, and returns the sample project in it."""
    home, project = folder / "home", folder / "shop"
    for one in (folder, home, project, folder / "tmp"):
        one.mkdir(mode=0o700)
    sample = Path(__file__).with_name("sample.toml").read_text(encoding="utf-8")
    for name, content in tomllib.loads(sample).items():
        (project / name).write_text(content, encoding="utf-8")
    agent = [sys.executable, "-P", "-m", "routedeck.bridges.demo.agent", str(folder / "sessions")]
    modes = {
        "no-tools": {"args": ["--no-tools"]},
        "readonly": {},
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
    """The same requests that an operator would make. `show` gets what is worth looking at."""

    def delegate(intent: str, prompt: str, route: str | None, *, writes: bool = False) -> str:
        scope = Scope(cwd=str(project), permission="full" if writes else "readonly")
        request = Delegate(
            prompt=prompt, id=intent, intent=intent, scope=scope, pin=Pin(route=route)
        )
        return str(client.request(request)["id"])

    with ThreadPoolExecutor() as side:
        side.submit(client.request, Qualify(routes=("dune",)))
        side.submit(delegate, "todo-audit", "List every TODO note.", "birch")
        side.submit(delegate, "auth-scan", "How is a password checked?", "birch")
        task = "Round cart totals to the nearest cent, for any discount."
        fix = delegate("cart-rounding", task, None, writes=True)
        show(fix)
        # Only now: a probe starts two programs, and the first words should not wait for them.
        side.submit(client.request, Qualify(routes=("cedar",)))
        client.request(Wait(id=fix))
        review = client.request(StartReview(subject=fix, id="cart"))["id"]
        show(review)
        client.request(Wait(id=review))
