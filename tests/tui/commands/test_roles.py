import json

import pytest

from routedeck.tui.dispatch import Refusal, Routedeck


@pytest.fixture
def deck(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    (sandbox.home / "roles").mkdir()
    return sandbox


def add_role(deck, name, **fields):
    (deck.home / "roles" / f"{name}.json").write_text(json.dumps(fields), encoding="utf-8-sig")


def test_a_role_adds_its_instructions_pool_and_permission(deck, model_server):
    run = deck.json("delegate", "Why does it crash?", "--role", "debug")
    assert (run["role"], run["pool"], run["permission"]) == ("debug", "advanced", "ask")
    assert model_server.requests[-1].prompt.startswith("Reproduce the bug")
    assert run["excerpt"] == "Why does it crash?"
    assert deck.json("explain", "--role", "R03")["pool"] == "advanced"


def test_a_call_can_raise_general_but_not_a_read_only_role(deck):
    add_role(deck, "general", permissionMode="full")
    assert deck.json("delegate", "Go.", "--role", "general")["permission"] == "readonly"
    deck.run("delegate", "Go.", "--role", "general", "--permission", "full")
    raised = ["--permission", "edit"]
    assert (
        deck.json("delegate", "Go.", "--role", "explore", *raised, status=3)["reason"]
        == "ROLE_IS_READ_ONLY"
    )
    deck.run("delegate", "Go.", "--role", "explore", "--id", "look")
    assert deck.json("fork", "look", "Go.", *raised, status=3)["reason"] == "ROLE_IS_READ_ONLY"


def test_a_roles_backend_cannot_be_contradicted(deck):
    refusal = deck.json("delegate", "Go.", "--role", "codex-full", "--route", "one", status=3)
    assert 'The role needs the backend "codex"' in refusal["message"]


def test_the_plugins_role_files_work_unchanged(deck, model_server):
    overrides = {
        "persona": "Terse.",
        "toolFilter": {"deny": ["write", "edit", "glob"]},
        "maxDepth": 1,
    }
    add_role(deck, "scout", backend="native", permissionMode="default", overrides=overrides)
    add_role(deck, "odd", permissionMode="yolo", allowDelegation=False)
    (deck.home / "roles" / "broken.json").write_text("{")
    (deck.home / "roles" / "mine.toml").write_text('role = "deep"\npermission = "edit"')

    assert deck.json("delegate", "Go.", "--role", "scout")["permission"] == "readonly"
    assert sorted(model_server.requests[-1].tools) == ["grep", "read"]
    assert "Terse." in model_server.requests[-1].system
    listed = {role["id"]: role for role in deck.json("roles")}
    assert (listed["odd"]["permission"], listed["odd"]["levels"]) == ("readonly", 0)
    assert listed["mine"]["permission"] == "edit"
    assert "broken.json" in deck.run("roles").out
    assert deck.json("delegate", "Go.", "--role", "broken", status=2)["reason"] == "BAD_CONFIG"


def test_a_role_that_may_not_delegate_cannot(sandbox):
    sandbox.add_stand_in("one", "north")
    said = sandbox.run("delegate", "DO:run routedeck ask Hello 2>&1", "--role", "explore").out
    assert "DEPTH_LIMIT" in said


def test_the_python_client_is_bound_by_the_same_rules(deck):
    client = Routedeck(deck.env)
    run = client.delegate("Look around.", cwd=deck.project, role="explore")
    assert run == deck.json("show", run["id"])
    assert client.send(run["id"], "More.")["turns"] == 2
    assert client.review(run["id"])["stop"] == "VERDICT_UNREADABLE"
    with pytest.raises(Refusal) as refused:
        client.delegate("Go.", cwd=deck.project, data_class="confidential")
    assert refused.value.details["reasons"][0]["reason"] == "DATA_CLASS_NOT_QUALIFIED"
