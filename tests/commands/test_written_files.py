"""Files and prompts as people save them."""

import pytest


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
    (sandbox.home / "roles" / "mine.toml").touch()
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
