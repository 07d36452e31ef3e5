"""What the ready settings decide before any agent starts."""

import pytest

from routedeck.bridges.acp.modes import mode_for
from routedeck.core.base.errors import Refusal
from routedeck.core.model.backend import SessionSpec
from tests.kit.files import put
from tests.kit.opencode import ready_settings


def plan(cwd, home, **spec):
    return mode_for(ready_settings(), SessionSpec(cwd=cwd, env={"HOME": str(home)}, **spec))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".opencode/plugins/.a.ts", ""),
        ("app/.opencode/plugin/a.js", "code"),
        ("opencode.json", '{"plugin": ["./a.js"]}'),
        ("opencode.jsonc", '{"\\u0070lugins" /* hidden */ : ["./a.js"]}'),
        (".opencode/opencode.json", '{"plugins": ["a"]}'),
    ],
)
def test_a_projects_plugins_rule_out_the_restricted_modes_and_the_users_do_not(
    tmp_path, name, text
):
    project, home = tmp_path / "project", tmp_path / "home"
    put(project, {name: text, "app/main.py": ""})
    for spec in {}, {"tools": frozenset()}:
        with pytest.raises(Refusal, match=name):
            plan(project / "app", home, **spec)
    assert plan(project / "app", home, permission="full").session_mode == "build"

    put(home, {name: text, "work/opencode.json": '{"model": "local/plugin"}'})
    assert plan(home / "work", home).session_mode == "routedeck"
