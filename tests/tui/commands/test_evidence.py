"""No run without current evidence, and only a person attests."""

import shlex
import time

import pytest

from tests.kit.attesting import STATEMENT, at_terminal
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually


def test_only_the_routes_that_the_work_needs_are_probed(sandbox, model_server):
    for name in ("first", "second", "third"):
        sandbox.add_api(name, model_server, name)
    model_server.fails_tool_probe = {"first"}
    assert sandbox.json("delegate", "Go.")["route"] == "second"
    states = {route["id"]: route["state"] for route in sandbox.json("routes")}
    assert states == {"first": "text-only", "second": "qualified", "third": "unprobed"}
    assert sandbox.json("ask", "Go.")["route"] == "first"


def test_reading_and_explaining_send_nothing_and_start_no_engine(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    facts = sandbox.json("explain", "--risk", "high", "--complexity", "complex", status=3)
    assert (facts["pool"], facts["grounds"]) == ("advanced", ["HIGH_RISK", "COMPLEX"])
    assert facts["would_probe"] == ["one"]
    assert sandbox.json("runs") == sandbox.json("reviews") == []
    assert model_server.requests == []
    assert [file.name for file in sandbox.home.iterdir()] == ["config.toml"]


def test_expired_evidence_is_refused_and_the_hint_mends_it(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.limit(evidence_seconds=0.01)
    (old,) = sandbox.json("qualify", "one", status=None)
    eventually(lambda: time.time() * 1000 > old["expires_at"])
    sandbox.limit(evidence_seconds=600)
    refusal = sandbox.json("delegate", "Go.", "--no-probe", status=3)
    assert refusal["reasons"][0]["reason"] == "EXPIRED_QUALIFICATION"
    sandbox.run(*shlex.split(refusal["hint"])[1:])
    run = sandbox.json("delegate", "Go.", "--no-probe")
    assert run["evidence_id"] not in (None, old["evidence_id"])
    assert run["evidence_link"] == "sound"
    sandbox.run("qualify", "one")
    assert sandbox.json("show", run["id"])["evidence_link"] == "superseded"


@pytest.mark.parametrize(
    ("cheat", "reason"),
    [
        ("no call", "NO_TOOL_CALL"),
        ("token", "WRONG_TOKEN"),
        ("marker", "WRONG_MARKER"),
        ("twice", "REPEATED_TOOL_CALL"),
    ],
)
def test_the_tool_probe_cannot_be_passed_by_a_guess(sandbox, model_server, cheat, reason):
    def script(conversation):
        if not conversation.tools:
            return conversation.prompt.split('"')[1]
        if conversation.results:
            return "0123456789abcdef" if cheat == "marker" else conversation.results[-1]
        token = next(
            word for word in conversation.prompt.replace(".", " ").split() if len(word) == 32
        )
        call = {"token": "0" * 32 if cheat == "token" else token}
        calls = [Call("qualification_echo", call) for _ in range(2 if cheat == "twice" else 1)]
        return "Called it." if cheat == "no call" else Reply(calls=calls)

    model_server.answers_probes, model_server.script = False, script
    sandbox.add_api("one", model_server, "north")
    (route,) = sandbox.json("qualify", "one")
    assert (route["state"], route["reason"]) == ("text-only", reason)


def test_an_echo_of_the_prompt_passes_no_probe(sandbox, model_server):
    model_server.answers_probes, model_server.script = False, lambda c: c.prompt
    sandbox.add_api("one", model_server, "north")
    assert sandbox.json("qualify", "one", status=1)[0]["state"] == "failed"


def test_an_attestation_survives_a_probe_but_not_another_model(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    secret_work = ["ask", "Go.", "--data-class", "confidential"]
    refusal = sandbox.json(*secret_work, status=3)
    assert (
        refusal["hint"] == "routedeck attest one --by NAME --basis TEXT --data-class confidential"
    )
    pasted = sandbox.json(*shlex.split(refusal["hint"])[1:], status=3)
    assert pasted["reason"] == "ATTESTATION_AUTHOR_AND_BASIS_REQUIRED"

    assert at_terminal(sandbox, "attest", "one", *STATEMENT, answer="n")[0] == 3
    sandbox.run(*secret_work, status=3)
    assert at_terminal(sandbox, "attest", "one", *STATEMENT)[0] == 0
    sandbox.run("qualify", "one")
    assert len(sandbox.json(*secret_work)["attestation_ids"]) == 1
    sandbox.run("ask", "Go.", "--data-class", "restricted", status=3)

    sandbox.config["routes"]["one"]["model"] = "another"
    sandbox.save()
    sandbox.run(*secret_work, status=3)


def test_without_a_terminal_an_attestation_waits_for_a_person(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    request = sandbox.json("attest", "one", *STATEMENT, stdin=b"y\n", status=3)
    assert [row["id"] for row in sandbox.json("requests")] == [request["id"]]
    assert sandbox.json("approve", request["id"], status=3)["reason"] == "TERMINAL_REQUIRED"
    assert sandbox.json("routes")[0]["attested_by"] is None

    status, shown = at_terminal(sandbox, "approve", request["id"])
    assert status == 0
    assert "Read the data terms." in shown
    assert sandbox.json("routes")[0]["attested_by"] == "The maintainers"
    assert sandbox.json("requests") == []


def test_a_project_floor_binds_work_in_it_through_a_link_and_above_it(sandbox, model_server):
    secret = sandbox.project / "secret"
    (secret / "deep").mkdir(parents=True)
    (sandbox.folder / "link").symlink_to(secret / "deep")
    sandbox.config["projects"] = {str(secret): {"data_class": "confidential"}}
    sandbox.add_api("one", model_server, "north")
    for folder in (secret, sandbox.folder / "link", sandbox.project):
        refusal = sandbox.json("delegate", "Go.", "--cwd", folder, "--route", "one", status=3)
        assert refusal["reason"] == "DATA_CLASS_NOT_QUALIFIED"
    sandbox.run("delegate", "Go.", "--cwd", sandbox.user)


def test_an_unknown_agent_takes_only_full_permission(sandbox):
    sandbox.add_stand_in("one", "north")
    del sandbox.config["backends"]["one"]["modes"]
    sandbox.save()
    refusal = sandbox.json("delegate", "Go.", status=3)
    assert refusal["reasons"][0]["reason"] == "PERMISSION_NOT_SUPPORTED"
    sandbox.run("delegate", "Go.", "--permission", "full")
    refusal = sandbox.json("delegate", "Go.", "--permission", "full", "--persona", "x", status=3)
    assert refusal["reasons"][0]["reason"] == "UNSUPPORTED_OPTION"


def test_the_user_is_told_before_an_agent_first_touches_its_settings(sandbox):
    (sandbox.bin / "opencode").symlink_to(sandbox.bin / "cat")
    assert "$schema" in sandbox.run("qualify", "opencode", status=1).err
    assert "$schema" not in sandbox.run("qualify", "opencode", status=1).err
