"""The check that is suggested for a project, from its files alone."""

import pytest

from routedeck.core.config.suggested_check import suggest_check

SCRIPT = '{"scripts": {"test": "vitest"}}'
PROJECTS = [
    ({}, None),
    ({"tests/test_cart.py": ""}, "pytest -q"),
    ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run pytest -q"),
    ({"conftest.py": "", "poetry.lock": ""}, "poetry run pytest -q"),
    ({"pytest.ini": "", ".venv/bin/pytest": ""}, ".venv/bin/pytest -q"),
    ({"test_cart.py": "", "tox.ini": "[tox]"}, "tox"),
    ({"package.json": SCRIPT}, "npm test"),
    ({"package.json": SCRIPT, "../pnpm-lock.yaml": ""}, "pnpm test"),
    ({"package.json": SCRIPT, "bun.lock": ""}, "bun run test"),
    ({"package.json": SCRIPT[:-1] + ', "packageManager": "yarn@4.1.0"}'}, "yarn test"),
    ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, None),
    ({"package.json": "[1]", "setup.cfg/x": ""}, None),
    ({"package.json": "{", "Makefile": "test := 1\ncheck: all\n"}, "make check"),
    ({"Cargo.toml": "", "Makefile": "test:"}, "cargo test"),
    ({"go.mod": ""}, "go test ./..."),
]


@pytest.mark.parametrize(("files", "wanted"), PROJECTS)
def test_suggestion(tmp_path, files, wanted):
    (project := tmp_path / "project").mkdir()
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    assert suggest_check(project, {"PATH": str(tmp_path)}) == wanted
