"""`backends` and `doctor`. The agent programs here are stand-ins that only tell a version."""

import itertools
import os
import signal

import pytest

from routedeck.bridges import health
from routedeck.bridges.agents import known_agents
from tests.kit.journals import Scribe
from tests.kit.real import installed
from tests.kit.sandbox import is_running

TESTED = known_agents()["claude"].tested_version
SECRET = "made-up-and-shapeless"


def install(sandbox, name, script):
    program = sandbox.bin / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return program


def by_id(backends):
    return {one["id"]: one for one in backends}


def levels(report, check):
    return [one["level"] for one in report["checks"] if one["check"] == check]


def test_an_empty_machine_is_told_what_to_install_and_nothing_is_written(sandbox):
    report = sandbox.json("doctor")
    assert (report["ok"], levels(report, "config")) == (True, ["warn"])
    assert {one["id"]: (one["state"], one["next_step"]) for one in report["backends"]} == {
        name: ("missing", agent.install_hint) for name, agent in known_agents().items()
    }
    assert known_agents()["claude"].install_hint in sandbox.run("backends").out
    assert not list(sandbox.user.iterdir())


@pytest.mark.parametrize(
    ("script", "state", "status"),
    [
        (f"echo 'on node 9.9' >&2; echo '{TESTED} (Claude Code)'", "ready", 0),
        ("echo v99.0.0", "untested", 0),
        ("echo nightly", "untested", 0),
        ("echo 2.1.296", "untested", 0),
        ("echo 2.1.295", "unsupported", 1),
        ("echo 2.1.296-beta.1", "unsupported", 1),
        ('echo "no node for $ANTHROPIC_API_KEY" >&2; exit 127', "broken", 1),
    ],
)
def test_a_version_is_held_against_the_tested_one(sandbox, script, state, status):
    program = install(sandbox, "claude", f'[ "$*" = --version ] || exit 9\n{script}')
    outcome = sandbox.run("doctor", "--json", status=status, env={"ANTHROPIC_API_KEY": SECRET})
    found = by_id(outcome.json["backends"])["claude"]
    assert (found["state"], found["location"], found["in_use"]) == (state, str(program), True)
    assert found["keys"]["ANTHROPIC_API_KEY"]
    assert SECRET not in outcome.out


def test_versions_sort_as_semantic_versions():
    rising = ["0.2.1-rc", "0.2.1-rc.2", "0.2.1-rc.10", "0.2.1-rc.x", "0.2.1", "0.9", "0.10.0"]
    for older, newer in itertools.pairwise(map(health.version_order, rising)):
        assert older < newer
    assert health.version_order("1.10") == health.version_order("1.10.0")
    assert all(health.version_order(one.tested_version) for one in known_agents().values())


def test_a_login_is_seen_but_never_shown(sandbox):
    install(sandbox, "claude", f"echo {TESTED}")
    found = by_id(sandbox.json("doctor")["backends"])["claude"]
    assert (found["state"], found["login"]) == ("no-login", None)
    assert "login" in found["next_step"]

    login = sandbox.user / ".claude/.credentials.json"
    login.parent.mkdir()
    login.write_text(SECRET)
    shown = sandbox.run("backends").out
    assert f"a login in {login}" in shown
    assert "Permissions: readonly, ask, edit, full" in shown
    assert "routedeck qualify claude" in shown
    assert SECRET not in shown


def test_versions_are_asked_side_by_side_and_only_of_known_programs(sandbox):
    for own, other in itertools.permutations(["claude", "opencode"]):
        meet = f'touch "$HOME/{own}"; until [ -e "$HOME/{other}" ]; do sleep 0.01; done'
        install(sandbox, own, f"{meet}; echo 99.0")
    install(sandbox, "wrapper", 'touch "$HOME/ran"')
    sandbox.add_route("mine", {"type": "acp", "command": ["wrapper"]})
    sandbox.add_route("wrapped", {"type": "claude", "command": ["wrapper", "exec", "claude"]})
    sandbox.add_route("direct", {"type": "claude"})
    found = by_id(sandbox.json("backends"))
    versions = [found[name]["version"] for name in ("mine", "wrapped", "direct", "opencode")]
    assert versions == [None, None, "99.0", "99.0"]
    assert (found["mine"]["permissions"], found["opencode"]["in_use"]) == (["full"], False)
    assert not (sandbox.user / "ran").exists()


def test_a_program_that_hangs_is_ended(sandbox, monkeypatch):
    monkeypatch.setattr(health, "VERSION_SECONDS", 1)
    install(sandbox, "claude", 'sleep 300 & echo $! > "$HOME/pid"; wait')
    found, *_ = health.survey(sandbox.context().catalog(), known_agents(), sandbox.env)
    assert (found.state, found.detail) == ("broken", "claude --version did not finish within 1 s.")
    assert not is_running(int((sandbox.user / "pid").read_text()))


def test_each_backend_that_cannot_work_says_why(sandbox, model_server):
    api = {"type": "api", "base_url": model_server.url.replace("//", f"//me:{SECRET}@")}
    sandbox.add_route("keyless", api | {"api_key_env": "MY_KEY"}, model="m")
    sandbox.add_route("gone", {"type": "acp", "command": ["/nowhere/agent"]})
    sandbox.add_route("typed", {"type": "pty", "command": ["sh"], "prompt": ">"}, model="m")
    outcome = sandbox.run("doctor", status=1)
    for why in (
        "MY_KEY is not set",
        "/nowhere/agent is not a program",
        "has no place for the model m",
        "No route of balanced can work",
    ):
        assert why in outcome.out
    assert SECRET not in outcome.out + sandbox.run("backends", "--json").out
    assert not model_server.requests


def test_an_independent_review_needs_another_maker_in_the_advanced_pool(sandbox, model_server):
    sandbox.add_api("one", model_server, "deepseek")
    sandbox.add_api("two", model_server, "deepseek-official")
    sandbox.add_api("three", model_server, "qwen", pools=["balanced"])
    assert "is possible of work by one, two." in sandbox.run("doctor").out
    sandbox.add_api("four", model_server, "qwen", pools=["advanced"])
    assert levels(sandbox.json("doctor"), "review") == ["ok"]


def test_one_fault_does_not_hide_the_others(sandbox):
    (sandbox.home / "roles").mkdir(parents=True)
    (sandbox.home / "roles/mine.toml").write_text("colour = 1")
    (sandbox.home / "config.toml").write_text("[pools")
    (sandbox.home / "journal.db").write_text("no database" * 100)
    sandbox.home.chmod(0o777)
    report = sandbox.json("doctor", status=1)
    assert {one["check"]: one["level"] for one in report["checks"]} == {
        "config": "fail",
        "home": "warn",
        "journal": "fail",
        "engine": "ok",
        "roles": "fail",
    }
    assert sandbox.json("backends", status=2)["reason"] == "BAD_CONFIG"


def test_a_home_that_cannot_be_made_fails(sandbox):
    (sandbox.user / "file").touch()
    env = {"ROUTEDECK_HOME": str(sandbox.user / "file/home")}
    assert levels(sandbox.json("doctor", status=1, env=env), "home") == ["fail"]


def test_harness_places_are_named_and_a_configured_one_must_exist(sandbox):
    (sandbox.user / ".dsh").mkdir()
    sandbox.config["harness"] = {"homes": ["~/elsewhere"]}
    sandbox.save()
    shown = sandbox.run("doctor", status=1).out
    assert f"{sandbox.user}/elsewhere does not exist" in shown
    assert f"Reads {sandbox.user}/.dsh." in shown


def test_an_engine_that_answers_and_one_that_is_frozen(sandbox):
    sandbox.add_stand_in("agent", "one")
    sandbox.run("delegate", "DO:hang", "--background", "--id", "held")
    sandbox.until_state("held", "RUNNING")
    pid = sandbox.engine_pid()
    assert f"It runs as pid {pid}." in sandbox.run("doctor").out
    os.kill(pid, signal.SIGSTOP)
    try:
        assert levels(sandbox.json("doctor", status=1), "engine") == ["fail"]
    finally:
        sandbox.kill_engine()
    assert levels(sandbox.json("doctor"), "journal") == ["warn"]


@pytest.mark.real
def test_each_real_program_tells_its_tested_version(sandbox):
    names = ["harness" if name == "dsh" else name for name in known_agents()]
    folders = [str(installed(name) / "bin") for name in [*names, "node"]]
    found = sandbox.json("backends", env={"PATH": os.pathsep.join([*folders, os.defpath])})
    assert {one["id"]: one["version"] for one in found} == {
        name: agent.tested_version for name, agent in known_agents().items()
    }


def test_only_routes_without_evidence_are_to_be_probed(sandbox):
    sandbox.add_stand_in("one", "north")
    sandbox.config["routes"]["two"] = {"backend": "one", "model": "other"}
    sandbox.save()

    def next_step():
        return by_id(sandbox.json("backends"))["one"]["next_step"]

    assert next_step() == "routedeck qualify one two"
    for route, then in zip(
        sandbox.context().catalog().routes.values(), ["routedeck qualify two", None], strict=True
    ):
        with Scribe(sandbox.home) as scribe:
            scribe.evidence(route)
        assert next_step() == then


def test_with_no_route_init_is_advised_only_while_it_would_work(sandbox):
    assert "routedeck init" in sandbox.json("explain", status=3)["hint"]
    sandbox.run("init")
    assert sandbox.json("explain", status=3)["hint"].endswith(f"{sandbox.home}/config.toml.")
