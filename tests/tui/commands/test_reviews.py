"""Every way in which a review stops."""

import json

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
    assert {run["kind"] for run in sandbox.json("runs")} == {"ask", "review"}


def test_a_prose_verdict_reads_clearly_and_its_text_is_kept(sandbox, reviewed):
    review = reviewed("Looks good")
    assert "gave no verdict" in sandbox.run("show", review["id"]).out
    (first,) = review["cycles"][0]["earlier"]
    assert f"show {first}`" in review["hint"]
    assert sandbox.json("show", first)["output"] == "Looks good"


def test_a_question_waits_for_an_answer_even_without_an_engine(sandbox, reviewed, model_server):
    review = reviewed(
        verdict("needs-clarification", clarifications=["Which shade?"]), "--cycles", "1"
    )
    assert (review["stop"], review["status"]) == ("NEEDS_CLARIFICATION", "waiting")
    sandbox.run("engine", "stop")
    assert [row["detail"] for row in sandbox.json("requests")] == ["Which shade?"]

    model_server.script = lambda c: verdict("verified" if "Any dark one." in c.prompt else "failed")
    answered = sandbox.json("answer", review["id"], "Any dark one.")
    assert (answered["id"], answered["stop"], len(answered["cycles"])) == (
        review["id"],
        "VERIFIED",
        2,
    )
    assert "Name a colour." in model_server.requests[-1].said("user")[0]
    assert sandbox.json("requests") == []


def test_verified_must_confirm_each_criterion(reviewed):
    criteria = ["--accept", "One word.", "--accept", "A colour."]
    half = reviewed(verdict("verified", verified=["One word."]), *criteria)
    assert (half["stop"], half["reason"]) == ("VERDICT_INCOHERENT", "VERIFIED_WITHOUT_CRITERIA")
    reviewed(verdict("verified", verified=["One word.", "A colour."]), *criteria, status=0)


def test_a_revision_stands_for_its_author_from_then_on(sandbox, reviewed, model_server):
    replies = iter([verdict("partial"), verdict("verified")])
    review = reviewed(lambda: next(replies), status=0)
    follow_up = sandbox.json("send", "work", "And another?")
    assert follow_up["id"] == review["final_subject"]
    assert model_server.requests[-1].said("assistant") == ["Done.", "Blue."]
    assert sandbox.json("show", review["id"])["stale"]


def test_a_verdict_on_a_summary_is_confirmed_on_the_work_itself(sandbox, reviewed, model_server):
    sandbox.add_api("cheap", model_server, "east", pools=["economy"])
    long = "Blue, " * 200 + "HIDDEN FAULT"

    def script(conversation):
        prompt = conversation.prompt
        if conversation.model != "judge":
            return json.dumps({"summary": "Blue."}) if conversation.model == "cheap" else long
        return verdict("verified" if "summary-of-answer" in prompt else "failed")

    model_server.script = script
    review = sandbox.json("review", "work", "--compact", "--cycles", "2", status=1)
    assert (review["stop"], review["cycles"][0]["compaction"]) == ("UNCONVERGED", "COMPACTED")
    summarised, whole = (request.prompt for request in model_server.requests[-2:])
    assert ("HIDDEN FAULT" in summarised, "HIDDEN FAULT" in whole) == (False, True)


def test_the_data_class_binds_the_reviewer(sandbox, reviewed):
    sandbox.config["projects"] = {str(sandbox.project): {"data_class": "confidential"}}
    sandbox.save()
    review = reviewed(verdict("verified"), status=3)
    assert review["stop"] == "REVIEW_UNAVAILABLE"
    assert "confidential" in review["message"]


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


def test_cycles_need_no_review_option_where_the_project_asks_for_reviews(sandbox):
    sandbox.add_stand_in("author", "north")
    sandbox.add_stand_in("judge", "south")
    command = ("delegate", "Go.", "--permission", "edit", "--cycles", "1", "--background")
    assert sandbox.json(*command, status=2)["fix"] == [
        {"action": "repeat", "target": None, "options": {"review": True}}
    ]
    (sandbox.project / ".routedeck.toml").write_text("review = true\n")
    sandbox.run("trust")
    assert sandbox.json(*command)["max_cycles"] == 1
