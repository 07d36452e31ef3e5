import pytest

from tests.kit.harness_files import TERRA, verdict


@pytest.fixture(autouse=True)
def draft(journal):
    journal.assignment("draft")


def ending(reader):
    row = reader.settle().one("reviews", "loop")
    return row.status, row.stop


@pytest.mark.parametrize(
    ("review", "expected"),
    [
        ({"declared": "verified"}, ("done", "VERIFIED")),
        ({"declared": None}, ("failed", "VERDICT_UNREADABLE")),
        ({"state": "PARTIAL"}, ("failed", "REVIEW_DID_NOT_COMPLETE")),
        ({"verdict": verdict(contradictions=["X"])}, ("failed", "VERDICT_INCOHERENT")),
        ({"declared": "needs-clarification"}, ("partial", "NEEDS_CLARIFICATION")),
        ({"declared": None, "state": "RUNNING"}, ("working", None)),
        ({"declared": None, "state": "RUNNING", "deadlineAt": 1}, ("overdue", None)),
        ({"declared": "partial"}, ("unknown", None)),
        ({"createdAt": "never"}, ("damaged", None)),
    ],
)
def test_how_a_first_review_leaves_its_loop(reader, journal, review, expected):
    journal.review("loop-review-1", "draft", **review)
    assert ending(reader) == expected


def test_a_loop_through_all_its_steps(reader, journal):
    subject = "draft"
    for cycle in (1, 2):
        journal.review(f"loop-review-{cycle}", subject, "failed", finishedAt=reader.at)
        assert ending(reader) == ("working", None)
        journal.revise(f"loop-revise-{cycle}", subject, "RUNNING")
        assert ending(reader) == ("working", None)
        journal.revise(f"loop-revise-{cycle}", subject)
        subject = f"loop-revise-{cycle}"
    assert reader.settle().later(10_000)
    assert "cannot be known" in reader.one("reviews", "loop").warnings[0]
    journal.review("loop-review-3", subject, "partial")
    assert ending(reader) == ("partial", "UNCONVERGED")
    row = reader.one("reviews", "loop")
    assert [cycle.decision for cycle in row.cycles] == ["REVISING", "REVISING", "UNCONVERGED"]
    assert (row.subject, row.final_subject, row.warnings) == ("draft", "loop-revise-2", ())


def test_a_revision_that_breaks_off_ends_the_loop(reader, journal):
    journal.review("loop-review-1", "draft", "failed")
    journal.revise("loop-revise-1", "draft", "PARTIAL")
    assert ending(reader) == ("failed", "REVISION_INCOMPLETE")
    assert reader.one("reviews", "loop").final_subject == "draft"


def test_only_real_steps_make_a_loop(reader, journal):
    journal.assignment("plain-review-1")
    journal.review("mine-review-1", "draft", selection_grounds=["ROLE_REQUIRES_ADVANCED"])
    assert [row.id for row in reader.settle().snapshot.reviews] == ["mine-review-1"]


def test_a_claim_of_independence_is_checked_against_the_subject(reader, journal):
    journal.review("check", "draft", route=TERRA)
    assert not reader.settle().one("reviews", "check").independent


def test_two_names_of_one_maker_are_not_independent(reader, journal):
    journal.assignment("by-kimi", route={"provider": "kimi-coding", "model": "k3", "effort": "max"})
    journal.review("check", "by-kimi", route=TERRA | {"provider": "moonshotai"})
    assert not reader.settle().one("reviews", "check").independent
