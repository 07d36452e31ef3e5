"""Files and prompts as people save them."""

import pytest

from routedeck.core.base.errors import BadInput
from routedeck.core.base.home import Home
from routedeck.core.roles.library import RoleLibrary


@pytest.mark.parametrize("name", ["config.toml", "roles/mine.toml"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```toml\n```\n", "Line 1 is a Markdown code fence"),
        ("\na =\xa01", "Line 2 has a no-break"),
    ],
)
def test_toml_that_was_copied_from_a_page_is_told_the_cause(sandbox, name, text, cause):
    (sandbox.home / "roles").mkdir(parents=True)
    (sandbox.home / "roles" / "mine.toml").write_text('role = "deep"')
    (sandbox.home / name).write_text(text)
    assert cause in sandbox.json("explain", "--role", "mine", status=2)["hint"]


def test_a_role_file_counts_whatever_the_case_of_its_ending(sandbox):
    (sandbox.home / "roles").mkdir(parents=True)
    (sandbox.home / "roles" / "debug.TOML").write_text('permission = "readonly"')
    (sandbox.home / "roles" / "scout.JSON").write_text('{"permissionMode": "default"}')
    permissions = {role["id"]: role["permission"] for role in sandbox.json("roles")}
    assert (permissions["debug"], permissions["scout"]) == ("readonly", "ask")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_prompt_that_is_not_utf8_is_refused(sandbox, encoding):
    prompt = "The café." if encoding == "cp1252" else "The shop."
    refusal = sandbox.json("ask", "-", stdin=prompt.encode(encoding), status=2)
    assert refusal["message"] == "Standard input is not UTF-8 text."


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("explore.toml", "# To do.\n", "explore.toml is empty"),
        ("explore.json", "", "explore.json is empty"),
        ("explore.json", "{}", "explore.json is empty"),
        ("a.toml", 'tools = ["Read", "bash"]', 'a list of "edit" or "glob" or'),
        ("a.toml", "role = deep", "Line 1 has text without quotes"),
        ("a.json", '{\n  "backend": "codex"\n  "a": 1}', "(at line 3, column 3)"),
        ("a.json", '{\n"backend": “codex”}', "Line 2 has curly quotes"),
        ("a.json", '{"permissionMode": "x", "permissionMode": "full"}', "appears twice"),
        ("a.json", '{"permission": "readonly"}', 'Did you mean "permissionMode"?'),
        ("a.json", '{"toolFilter": {"deny": ["write"]}}', "Put it in overrides."),
        ("a.json", '{"levels": 0}', "Write the role as a .toml file."),
        ("a.json", '{"id": "a", "allowDelegation": "false"}', "json: allowDelegation has a wrong"),
        ("a.json", '{"overrides": {"maxDepth": "1"}}', "overrides.maxDepth has a wrong value"),
    ],
)
def test_a_slip_in_a_role_is_named_and_lifts_no_limit(tmp_path, name, text, said):
    home = Home(tmp_path)
    home.roles.mkdir()
    (file := home.roles / name).write_text(text)
    with pytest.raises(BadInput) as refused:
        RoleLibrary(home).get(file.stem)
    assert said in refused.value.with_hint


def test_a_schema_is_json_whatever_its_name(sandbox):
    (sandbox.project / "birds.schema").write_text('{\n"type": "object",\n}')
    refusal = sandbox.json("ask", "Name one.", "--schema", "birds.schema", status=2)
    assert refusal["hint"].startswith("Line 2 has a comma")


def test_a_batch_file_can_forbid_probes(sandbox):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "tasks.yaml").write_text("{probe: false, tasks: [{id: a, prompt: Look.}]}")
    assert "routedeck qualify one" in sandbox.run("batch", "tasks.yaml", status=1).out
