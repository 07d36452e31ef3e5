"""Commands that the project's `allow` list, or an answer for the run, lets run unasked."""

import tomllib

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.config.add_allowed import add_allowed
from routedeck.core.model import requests
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.runs import Scope
from tests.kit import claude, codex
from tests.kit.manual import example
from tests.kit.model_server import Call, calling
from tests.kit.sandbox import eventually

_EXAMPLE = example("reference/permissions", "toml")


def allow(rig, *patterns):
    rig.configure(projects={str(rig.project): {"allow": list(patterns)}})


async def runs_unasked(rig, command):
    asking = await rig.propose(command)
    if not asking.done():
        asking.cancel()
        await rig.settle()
        return False
    return bool(asking.result())


async def notes(rig):
    await rig.answer()
    return [piece.text for _, piece in rig.journal.pieces("job") if piece.kind == "note"]


async def test_the_list_holds_as_it_is_now_and_the_transcript_names_the_rule(rig):
    await rig.delegate("job", "ask")
    assert not await runs_unasked(rig, "pytest -q")
    allow(rig, "pytest *", "cat *")
    assert await runs_unasked(rig, "pytest -q")
    assert not await runs_unasked(rig, "pytest -q && git push")
    assert not await runs_unasked(rig, "cat .env")
    assert "shell was allowed by `pytest *` in config.toml." in await notes(rig)


async def test_the_manuals_list(rig):
    (table,) = tomllib.loads(_EXAMPLE.text)["projects"].values()
    allow(rig, *table["allow"])
    await rig.delegate("job", "edit")
    assert await runs_unasked(rig, "pytest -x && npm test && mypy src/a.py > build/log")
    assert not await runs_unasked(rig, "npm test -- --update")


async def test_it_holds_neither_under_readonly_nor_in_another_project(rig):
    allow(rig, "pytest *")
    await rig.delegate("reader")
    assert not await runs_unasked(rig, "pytest")
    await rig.answer()
    rig.project = rig.project.with_name("project-2")
    rig.project.mkdir()
    await rig.delegate("job", "edit")
    assert not await runs_unasked(rig, "pytest")


@pytest.mark.parametrize("how", ["started", "steered", "child", "fork"])
async def test_it_does_not_hold_for_work_that_an_agent_directs(rig, how):
    allow(rig, "pytest *")
    rig.configure(mcp={"permission": "edit"})
    origin = Origin(client="x", connection="1", folder=str(rig.project))
    task = requests.Delegate(
        id="job", prompt="Go.", scope=Scope(cwd=str(rig.project), permission="edit")
    )
    await rig.request(task, origin=None if how == "steered" else origin)
    if how == "steered":
        await rig.request(requests.Send(id="job", prompt="Test it."), child="job")
    elif how == "child":
        await rig.delegate("helper", "edit", child="job")
        rig.asked.reverse()
    elif how == "fork":
        await rig.answer()
        await rig.request(requests.Fork(source="job", prompt="Go on."))
    assert not await runs_unasked(rig, "pytest tests/a")
    await rig.propose("pytest tests/a")
    await rig.allow(for_run=True)
    assert await runs_unasked(rig, "pytest tests/b")


async def test_the_teams_list_counts_while_it_is_trusted(rig):
    allow(rig, "make")
    (file := rig.project / ".routedeck.toml").write_text('allow = ["pytest *"]\n')
    await rig.delegate("job", "edit")
    assert (await runs_unasked(rig, "make"), await runs_unasked(rig, "pytest")) == (True, False)
    await rig.request(requests.TrustProject(cwd=str(rig.project)))
    assert await runs_unasked(rig, "make && pytest")
    file.write_text('allow = ["pytest *", "git push"]\n')
    assert not await runs_unasked(rig, "git push")
    said = "\n".join(await notes(rig))
    assert "`make` in config.toml, `pytest *` in .routedeck.toml" in said
    assert "is not trusted" in said


async def test_an_answer_for_the_run_covers_its_pattern_and_no_other_command(rig):
    await rig.delegate("job", "ask")
    asked = [await rig.propose(text) for text in ("pytest tests/a", "pytest tests/b", "git push")]
    first = next(each for each in rig.journal.unfinished(Approval) if "/a" in each.detail)
    await rig.request(requests.Answer(id=first.id, allow=True, for_run=True))
    assert [asking.done() for asking in asked] == [True, True, False]
    assert [asking.result().unasked for asking in asked[:2]] == [False, True]
    assert await runs_unasked(rig, "pytest tests/c")
    assert not await runs_unasked(rig, "pytest tests/c --basetemp=/")
    await rig.allow(for_run=True, all_commands=True)
    assert await runs_unasked(rig, "rm -r $anything")
    assert "allow" not in rig.home.config.read_text()


async def test_an_answer_for_the_run_without_a_pattern_holds_once(rig):
    await rig.delegate("job", "ask")
    await rig.propose("make $TARGET")
    await rig.allow(for_run=True)
    assert not await runs_unasked(rig, "make $TARGET")


@pytest.mark.parametrize(
    ("command", "terms", "traits", "reason"),
    [
        ("make", {}, {"child": "job"}, "OPERATOR_ONLY"),
        ("make", {}, {"origin": Origin(client="x", connection="1", folder="/")}, "OPERATOR_ONLY"),
        ("make", {"patterns": ("mkae *",)}, {}, "NO_PATTERN"),
        ("make", {"patterns": ("*",)}, {}, "INVALID_INPUT"),
        ("make", {"for_run": True}, {}, "INVALID_INPUT"),
        ("make $X", {"patterns": ("make *",)}, {}, "NO_PATTERN"),
        ("cat .env", {}, {}, "NO_PATTERN"),
        ("make DB_PASSWORD=hunter2hunter2", {}, {}, "NO_PATTERN"),
    ],
)
async def test_a_refused_pattern_leaves_the_request_waiting(rig, command, terms, traits, reason):
    await rig.delegate("job", "ask")
    asking, before = await rig.propose(command), rig.home.config.read_text()
    (approval,) = rig.journal.unfinished(Approval)
    with pytest.raises(Problem) as refused:
        await rig.request(
            requests.Answer(id=approval.id, allow=True, always=True, **terms), **traits
        )
    assert (refused.value.reason, asking.done()) == (reason, False)
    assert rig.home.config.read_text() == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# Mine.", '# Mine.\n\n[projects."/shop"]\nallow = ["b"]\n'),
        (
            '[projects."/x"]\n\n# Caps.\n[limits]\n',
            '[projects."/x"]\n\n# Caps.\n[limits]\n\n[projects."/shop"]\nallow = ["b"]\n',
        ),
        (
            "[projects.'/shop/']  # Work.\nreview=true\n\n# Caps.\n[limits]\n",
            "[projects.'/shop/']  # Work.\nreview=true\nallow = [\"b\"]\n\n# Caps.\n[limits]\n",
        ),
        (
            "\ufeff[projects.'/shop']\r\nallow = [\r\n  'a',  # Why.\r\n]\r\n",
            "\ufeff[projects.'/shop']\r\nallow = [\r\n  'a',  # Why.\r\n  \"b\",\r\n]\r\n",
        ),
        ("[projects.'/shop']\nallow = ['b']\n", "[projects.'/shop']\nallow = ['b']\n"),
        ("[projects]\n'/shop' = {review = true}\n", None),
        ("projects = {'/x' = {review = true}}\n", None),
        ("projects.'/shop'.review = true\nprojects.'/shop'.worktree = true\n[limits]\n", None),
        ("projects.'/x'.review = true\n", None),
        ("[projects.'/x']\n[limits]\n[projects.'/shop']\nreview = true", None),
    ],
)
def test_adding_a_pattern_keeps_the_users_file(tmp_path, before, after):
    home, file = Home(tmp_path), tmp_path / "dotfiles.toml"
    file.write_bytes(before.encode())
    file.chmod(0o640)
    home.config.symlink_to(file)
    add_allowed(home, type(tmp_path)("/shop"), ["b"])
    text = file.read_bytes().decode()
    assert text == after if after else tomllib.loads(text)["projects"]["/shop"]["allow"] == ["b"]
    assert (home.config.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    "agent",
    [
        "api",
        pytest.param("claude", marks=[pytest.mark.real, pytest.mark.long]),
        pytest.param("codex", marks=[pytest.mark.real, pytest.mark.long]),
    ],
)
def test_allowed_always_it_runs_unasked_and_without_keys(sandbox, model_server, agent):
    sandbox.env["OTHER_API_KEY"] = "dummy-0123456789"
    if agent == "api":
        sandbox.add_api("one", model_server, "north")
    else:
        {"claude": claude, "codex": codex}[agent].add_to(sandbox, model_server, "one", "north")
    (script := sandbox.project / "keys").write_text(
        '#!/bin/sh\necho "${OTHER_API_KEY:+other}${ANTHROPIC_API_KEY:+,own}" >> seen\n'
    )
    script.chmod(0o755)
    tool = {"api": "shell", "claude": "Bash", "codex": "run_with_approval"}[agent]
    calls = [Call(tool, {"command": "./keys 2>&1"}) for _ in range(2)]
    own_shell = [codex.shell("./keys", escalated=True)] * (agent == "codex")
    model_server.script = calling(*calls, *own_shell, Call(tool, {"command": "./keys; git push"}))
    sandbox.run("delegate", "Go.", "--id", "job", "--permission", "edit", "--background")
    (first,) = eventually(lambda: sandbox.json("requests"), 90)
    assert first["patterns"] == ["./keys"]
    assert "now allows `./keys`" in sandbox.run("approve", first["id"], "--always").err
    (second,) = eventually(lambda: sandbox.json("requests"), 90)
    assert second["patterns"] == ["git push"]
    sandbox.run("deny", second["id"])
    sandbox.run("wait", "job")
    approved = "other,own" if agent == "claude" else "other"
    assert (sandbox.project / "seen").read_text().splitlines()[:2] == [approved, ""]
    shown = sandbox.run("logs", "job").out
    assert shown.count("allowed by `./keys` in config.toml") == 1 + len(own_shell)
    sandbox.run("verify")
