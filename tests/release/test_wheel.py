"""The wheel, built from the sources and installed outside the checkout. It needs no network."""

import ast
import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution, packages_distributions
from pathlib import Path

from tests.kit.terminal import Terminal

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("core", "bridges", "tui", "themes")


def uv(*arguments):
    program = os.environ.get("UV", "uv")  # `uv run` names itself there
    subprocess.run([program, "--quiet", "--offline", "--no-cache", *arguments], check=True)


def build(sources):
    """By way of the source archive, and from a copy, so that no earlier build can leak in."""
    leftovers = shutil.ignore_patterns("__pycache__", ".*")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, sources / name, ignore=leftovers)
    files = {path.relative_to(sources) for path in sources.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, sources)
    uv("build", "--no-build-isolation", "--python", sys.executable, sources)
    (wheel,) = sources.glob("dist/*.whl")
    return wheel, {f"routedeck/{file.as_posix()}" for file in files}


def install(wheel, folder):
    """The libraries are lent by this environment. Its own routedeck is not among them."""
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--no-deps", "--python", folder, wheel)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    return packages


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def undeclared_imports(packages):
    (metadata,) = packages.glob("routedeck-*.dist-info")
    required = PathDistribution(metadata).requires
    declared = {normalised(re.match(r"[\w.-]+", one)[0]) for one in required}
    imported = set()
    for file in (packages / "routedeck").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {one.name.partition(".")[0] for one in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    return {
        name
        for name in imported - sys.stdlib_module_names - {"routedeck"}
        if declared.isdisjoint(map(normalised, providers.get(name, ())))
    }


def test_the_wheel_is_whole_and_its_demo_runs(sandbox):
    wheel, sources = build(sandbox.folder / "sources")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == sources

    programs = sandbox.folder / "installed" / "bin"
    packages = install(wheel, programs.parent)
    assert undeclared_imports(packages) == set()
    asked = [programs / "python", "-Pc", "import routedeck.core as core; print(core.__file__)"]
    assert subprocess.check_output(asked, env=sandbox.env, text=True).startswith(str(packages))

    with Terminal([programs / "routedeck", "demo"], env=sandbox.env, cwd=sandbox.project) as demo:
        demo.wait_for("scripted stand-ins", "✓ atlas", "cart-rounding", "Let me see", seconds=90)
        demo.press("q")
        assert demo.wait_for_exit() == 0
