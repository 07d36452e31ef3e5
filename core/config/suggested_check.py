"""Guesses a project's test command from its own files. Nothing is run."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.base.files import read_text

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
# `bun test` is bun's own test runner, not the project's script.
_TEST_SCRIPT = {"npm": "npm test", "pnpm": "pnpm test", "yarn": "yarn test", "bun": "bun run test"}
_PYTHON_RUNNERS = {"uv.lock": "uv run", "poetry.lock": "poetry run", "pdm.lock": "pdm run"}
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements-dev.txt")


def suggest_check(folder: Path, env: Mapping[str, str]) -> str | None:
    return (
        _pytest(folder, env)
        or ("cargo test" if _has(folder, "Cargo.toml") else None)
        or ("go test ./..." if _has(folder, "go.mod") else None)
        or _package_script(folder)
        or _tox(folder)
        or _make(folder)
    )


def _pytest(folder: Path, env: Mapping[str, str]) -> str | None:
    configured = _has(folder, "pytest.ini", "conftest.py", "tests/conftest.py")
    named = any("pytest" in _text(folder / name) for name in _PYTHON_FILES)
    found = (next(folder.glob(f"{where}test_*.py"), None) for where in ("", "tests/", "test/"))
    if not (configured or named or (any(found) and not _tox(folder))):
        return None
    for lock_file, runner in _PYTHON_RUNNERS.items():
        if _has(folder, lock_file):
            return f"{runner} pytest -q"
    if not shutil.which("pytest", path=env.get("PATH", "")):
        for name in (".venv", "venv"):
            if _has(folder, f"{name}/bin/pytest"):
                return f"{name}/bin/pytest -q"
    return "pytest -q"


def _tox(folder: Path) -> str | None:
    in_pyproject = "[tool.tox" in _text(folder / "pyproject.toml")
    return "tox" if in_pyproject or _has(folder, "tox.ini", "tox.toml") else None


def _package_script(folder: Path) -> str | None:
    try:
        package = json.loads(_text(folder / "package.json"))
        # `npm init` writes a test script that only fails.
        if "no test specified" in package["scripts"]["test"]:
            return None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    declared = str(package.get("packageManager")).partition("@")[0]
    # In a workspace, the lock file is above the package.
    locked = (
        manager
        for parent in (folder, *folder.parents)
        for name, manager in _LOCK_FILES.items()
        if _has(parent, name)
    )
    return _TEST_SCRIPT.get(declared) or _TEST_SCRIPT[next(locked, "npm")]


def _make(folder: Path) -> str | None:
    rules = "\n".join(_text(folder / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    targets = (name for name in ("test", "check") if re.search(rf"(?m)^{name} *:(?!:?=)", rules))
    return next((f"make {name}" for name in targets), None)


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def _text(path: Path) -> str:
    try:
        return read_text(path) if path.is_file() else ""
    except (OSError, UnicodeDecodeError):
        return ""
