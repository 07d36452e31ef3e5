"""What the ways of installing have in common. None needs a network."""

import os
import shutil
import site
import subprocess
from pathlib import Path

from tests.kit.terminal import Terminal

ROOT = Path(__file__).resolve().parents[2]
UV = os.environ.get("UV") or shutil.which("uv")  # `uv run` names itself there


def copy_sources(folder):
    """So that no earlier build can leak in. Returns the files of the package."""
    leftovers = shutil.ignore_patterns("__pycache__", ".*")
    for name in ("core", "bridges", "tui", "themes"):
        shutil.copytree(ROOT / name, folder / name, ignore=leftovers)
    files = {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return files


def lend_libraries(environment):
    """Those of this environment. Its own routedeck is not among them."""
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    return packages


def assert_it_runs_the_demo(sandbox, program, packages):
    python = program.resolve().with_name("python")
    asked = [python, "-Pc", "import routedeck.core as core; print(core.__file__)"]
    assert subprocess.check_output(asked, env=sandbox.env, text=True).startswith(str(packages))
    with Terminal([program, "demo", "--pace", "0"], env=sandbox.env, cwd=sandbox.project) as demo:
        demo.wait_for("scripted stand-ins", "rounding-1", "cart.py", seconds=90)
        demo.press("q")
        assert demo.wait_for_exit() == 0
