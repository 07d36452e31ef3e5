"""A revoked attestation opens nothing any more."""

from routedeck.core.model import requests
from routedeck.core.model.tasks import Task
from tests.core.journal.asking import done, job, refusal, verified
from tests.kit.attesting import STATEMENT, at_terminal

SECRET = Task(data_class="confidential")


def test_it_binds_queued_work_and_follow_ups(sandbox):
    sandbox.add_stand_in("atlas", "north")
    sandbox.config["routes"]["alias"] = sandbox.config["routes"]["atlas"]
    sandbox.limit(max_concurrent=1)
    client = sandbox.context().client
    for route in ("atlas", "alias"):
        at_terminal(sandbox, "attest", route, *STATEMENT)
    newer, older = sandbox.json("attestations")
    assert (newer["route"], newer["applies_to"]) == ("alias", ["atlas", "alias"])

    done(sandbox, job(sandbox, "child", "DO:run routedeck revoke atlas 2>&1", permission="full"))
    assert "OPERATOR_ONLY" in sandbox.json("show", "child")["output"]
    done(sandbox, job(sandbox, "rested", "Go.", task=SECRET))
    client.request(job(sandbox, "busy", "DO:wait go", task=SECRET))
    sandbox.until_state("busy", "RUNNING")
    client.request(requests.Send(id="busy", prompt="More."))
    client.request(job(sandbox, "queued", "Go.", task=SECRET))

    result = sandbox.json("revoke", "atlas")
    assert result == {"revoked": [older["id"], newer["id"]], "still_running": ["busy"]}
    (sandbox.project / "go").touch()
    for name, turns in (("busy", 1), ("queued", 0)):
        held = sandbox.until_state(name, "PLANNED")
        assert (held.reason, held.turns) == ("ATTESTATION_REVOKED", turns)
    for request in (
        requests.Resume(id="queued"),
        requests.Send(id="rested", prompt="More."),
        requests.Fork(source="rested", prompt="More."),
    ):
        assert refusal(sandbox, request) == "DATA_CLASS_NOT_QUALIFIED"
    assert refusal(sandbox, requests.Revoke(id=older["id"])) == "UNKNOWN_ATTESTATION"
    assert sandbox.run("attestations").out.count("revoked") == 2

    at_terminal(sandbox, "attest", "atlas", *STATEMENT)
    assert done(sandbox, requests.Resume(id="queued")).state == "COMPLETED"
    latest = sandbox.context().views.attestations()[0].id
    assert sandbox.run("revoke", latest).out == f"Revoked {latest}.\n"
    assert verified(sandbox)
