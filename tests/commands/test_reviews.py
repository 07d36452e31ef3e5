"""Every way in which a review stops."""

import pytest

from tests.kit.model_server import Gate, Reply
from tests.kit.sandbox import verdict


@pytest.fixture
def reviewed(sandbox, model_server):
    """Runs `work` on `author`, then reviews it with the given replies."""
    sandbox.add_api("author", model_server, "deepseek")
    sandbox.add_api("judge", model_server, "south")
    sandbox.run("ask", "Name a colour.", "--id", "work")

    def review(judge, *options, reviser="Blue.", status=1):
        def script(conversation):
            reply = judge if "Review the work below" in conversation.prompt else reviser
            return reply() if callable(reply) else reply

        model_server.script = script
        return sandbox.json("review", "work", *options, status=status)

    return review


BLOCKER = [{"severity": "blocker", "detail": "Wrong."}]
STOPS = {
    "prose": ("Looks good, verified!", "VERDICT_UNREADABLE", "REVIEWER_RETURNED_NO_USABLE_VERDICT"),
    "outage": (Reply("no", status=400), "VERDICT_UNREADABLE", "REVIEWER_DID_NOT_COMPLETE"),
    "cut": (Reply('{"verd', token_limit=True), "VERDICT_UNREADABLE", "REVIEWER_HIT_TOKEN_LIMIT"),
    "unfinished": (
        Reply(verdict("verified"), token_limit=True),
        "REVIEW_DID_NOT_COMPLETE",
        "REVIEWER_HIT_TOKEN_LIMIT",
    ),
    "blocker": (
        verdict("verified", findings=BLOCKER),
        "VERDICT_INCOHERENT",
        "VERIFIED_WITH_BLOCKER",
    ),
}


@pytest.mark.parametrize(("reply", "stop", "reason"), STOPS.values(), ids=STOPS)
def test_no_revision_starts_without_a_sound_verdict(sandbox, reviewed, reply, stop, reason):
    review = reviewed(reply)
    assert (review["stop"], review["reason"]) == (stop, reason)
    assert [run["kind"] for run in sandbox.json("runs")] == ["ask", "review"]


def test_a_prose_verdict_reads_clearly_and_its_text_is_kept(sandbox, reviewed):
    review = reviewed("Looks good")
    assert "prose is none" in sandbox.run("show", review["id"]).out
    assert sandbox.json("show", review["cycles"][0]["review"])["output"] == "Looks good"


def test_a_question_stops_the_review(reviewed):
    review = reviewed(verdict("needs-clarification", clarifications=["Which shade?"]))
    assert review["stop"] == "NEEDS_CLARIFICATION"
    assert review["cycles"][0]["verdict"]["clarifications"] == ["Which shade?"]


def test_the_cap_ends_it_unconverged(reviewed, model_server):
    review = reviewed(verdict("failed", findings=BLOCKER), "--cycles", "2")
    assert [cycle["decision"] for cycle in review["cycles"]] == ["REVISING", "UNCONVERGED"]
    assert review["final_subject"] == review["cycles"][0]["revise"]
    assert "Blue." in model_server.requests[-1].body["messages"][-1]["content"]


def test_a_failed_revision_is_not_reviewed(reviewed):
    review = reviewed(verdict("partial"), reviser=Reply("no", status=400))
    assert (review["stop"], review["final_subject"]) == ("REVISION_INCOMPLETE", "work")


def test_an_author_whose_route_is_gone_cannot_revise(sandbox, reviewed):
    del sandbox.config["routes"]["author"]
    sandbox.config["pools"] = {"advanced": ["judge"]}
    sandbox.save()
    assert reviewed(verdict("partial"))["stop"] == "REVISE_UNAVAILABLE"


def test_the_same_maker_by_another_name_is_not_independent(sandbox, reviewed):
    sandbox.config["routes"]["judge"]["provider"] = "deepseek-official"
    sandbox.save()
    review = reviewed(verdict("verified"), status=0)
    assert (review["independent"], review["cycles"][0]["independent"]) == (False, False)
    assert "not independent" in sandbox.run("reviews").out
    assert "not independent" in sandbox.run("show", review["id"]).out

    strict = reviewed(verdict("verified"), "--require-independent", status=3)
    assert (strict["stop"], strict["cycles"]) == ("REVIEW_UNAVAILABLE", [])


def test_an_unprobed_independent_reviewer_is_probed_unless_told_not_to(reviewed):
    assert not reviewed(verdict("verified"), "--no-probe", status=0)["independent"]
    assert reviewed(verdict("verified"), status=0)["independent"]


def test_a_reviewer_hears_every_request_and_the_objective(sandbox, reviewed, model_server):
    sandbox.run("send", "work", "Make it a warm one.")
    reviewed(verdict("verified"), "--objective", "One word.", status=0)
    brief = model_server.requests[-1].prompt
    assert all(part in brief for part in ("Name a colour.", "Make it a warm one.", "One word."))


def test_work_under_review_is_left_alone_until_the_review_is_cancelled(sandbox, reviewed):
    gate = Gate()
    review = reviewed(Reply("Hm", gate=gate), "--background", status=0)
    assert gate.reached.wait(30)
    assert sandbox.json("send", "work", "More.", status=3)["reason"] == "UNDER_REVIEW"
    cancelled = sandbox.json("cancel", review["id"])
    assert (cancelled["stop"], cancelled["status"]) == ("INTERRUPTED_UNKNOWN", "cancelled")
    assert cancelled["cycles"][0]["review_state"] == "INTERRUPTED_UNKNOWN"
    sandbox.run("send", "work", "More.")
