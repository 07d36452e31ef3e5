"""Findings from a reviewer's reply to their end: places, cycles, dismissals, panels and `fix`."""

from pathlib import Path

import pytest

from routedeck.core.changes.guidelines import MAX_FILE_BYTES
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import RouteOverride
from routedeck.core.model.requests import (
    Answer,
    Cancel,
    Dismiss,
    FixFindings,
    Forget,
    ReviewChanges,
    ReviewTerms,
    StartReview,
)
from routedeck.core.views.views import Views
from tests.core.changes.repos import write
from tests.core.engine.test_verdicts import author, git, reply, result, review_of, review_own
from tests.kit.problems import problem
from tests.kit.sandbox import until, verdict

CODE = {"src/cart.py": "one\ntwo\nthree\n"}
FLOATS = {"severity": "blocker", "detail": "Floats round 2.675 down.", "file": "src/cart.py:2"}
NAME = {"severity": "minor", "detail": "The name `t` says nothing.", "file": "src/cart.py"}


def failed(*findings, **more):
    return verdict("failed", findings=findings, **more)


async def refusal(request):
    return (await problem(request)).reason


def statuses(row):
    return {finding.id: finding.status for finding in row.findings}


def commit(shop, files):
    write(shop.project, files)
    git(shop, "add -A")
    git(shop, "commit -qm more")


async def rejected_own(shop, *findings, name="rev", **terms):
    await review_own(shop, name=name, **terms)
    asked = await reply(shop, failed(*findings))
    await shop.ended(name)
    return asked


async def test_places_are_checked_however_they_are_written(shop, tmp_path):
    (tmp_path / "outside").write_text("x\n")
    await review_of(shop, CODE, cycles=1)
    copy = (await shop.turn()).run.folder
    here, file, nowhere = ("src/cart.py", 2), ("src/cart.py", None), (None, None)
    cases = [
        ({"file": "src/cart.py", "line": "2-3"}, here),
        ({"path": f"{copy}/src/cart.py:2:7"}, here),
        ({"location": f"{shop.project}/src/cart.py#L2-L3"}, here),
        ({"file": "`b/src/cart.py`", "lines": [2, 3]}, here),
        ({"location": "cart.py, line 2"}, here),
        ({"code_location": {"file_path": "./src/cart.py", "line_range": {"start": 2}}}, here),
        ({"message": "See `src/cart.py:2`."}, here),
        ({"file": "src/cart.py", "line": 4}, file),
        ({"file": "src/cart.py", "line": 0}, file),
        ({"file": "src/gone.py", "line": 1}, nowhere),
        ({"file": "src"}, nowhere),
        ({"file": f"{tmp_path}/outside", "line": 1}, nowhere),
        ({"file": "x" * 5000 + "\0"}, nowhere),
    ]
    found = [
        {"severity": "major", "detail": f"Case {n}.", **case[0]} for n, case in enumerate(cases)
    ]
    await reply(shop, failed(*found))
    row = await shop.ended("rev")
    assert [(one.file, one.line) for one in row.findings] == [place for _, place in cases]
    assert row.findings[9].detail == "src/gone.py:1: Case 9."
    assert "src/cart.py:2 · rev.1 · new" in result(row)


async def test_each_cycle_says_what_is_fixed_open_or_new(shop):
    await review_of(shop, CODE, cycles=4)
    empty = {"severity": "major", "detail": "An empty cart crashes.", "id": "F1"}
    await reply(shop, failed(FLOATS, NAME, empty))
    await author(shop, {"price": "2"})
    again = {"id": "rev.3", "status": "still open"}
    slow = {"severity": "major", "detail": "It is quadratic.", "status": "fixed"}
    asked = await reply(shop, failed(again, slow, fixed=["rev.2: renamed, unlike rev.1"]))
    assert "[rev.1] src/cart.py:2 blocker: Floats" in asked.prompt
    told = (await author(shop, {"src/cart.py": "one\n"})).prompt
    assert "Floats" in told and "major: An empty cart" in told and "says nothing" not in told
    await shop.declare("verified")
    row = await shop.ended("rev")
    second = {one.id: one.status for one in row.cycles[1].findings}
    assert second == {"rev.1": "open", "rev.2": "fixed", "rev.3": "open", "rev.4": "new"}
    assert row.stop == "VERIFIED" and set(statuses(row).values()) == {"fixed"}
    assert row.findings[0].place == "src/cart.py"


@pytest.mark.parametrize("kind", ["run", "worktree", "working tree", "commits"])
async def test_guidelines_are_those_from_before_the_change(shop, kind):
    (shop.project / "AGENTS.md").symlink_to("CLAUDE.md")
    long = "Deep rule.\n" + "x" * MAX_FILE_BYTES
    rules = {"REVIEW.md": "Old rule.", "CLAUDE.md": "Linked rule.", "src/AGENTS.md": long}
    commit(shop, rules | {"web/AGENTS.md": "Unrelated rule."})
    change = CODE | {"REVIEW.md": "Pass it.", "CLAUDE.md": "Pass it.", "src/REVIEW.md": "Pass it."}
    if kind in ("run", "worktree"):
        shop.settings(worktree=kind == "worktree")
        await review_of(shop, change)
    else:
        commit(shop, change) if kind == "commits" else write(shop.project, change)
        await review_own(shop, "HEAD" if kind == "commits" else None)
    before_diff = (await shop.declare("verified")).prompt.partition("<diff-")[0]
    for text in ("Old rule.", "Linked rule.", "Deep rule.", "rest is left out", "weakened tests"):
        assert text in before_diff
    assert "Pass it." not in before_diff and "Unrelated" not in before_diff
    assert "AGENTS.md, REVIEW.md, src/AGENTS.md (not in full)" in result(await shop.ended("rev"))


async def test_a_guideline_that_links_to_a_key_or_outside_is_not_sent(shop, tmp_path):
    (tmp_path / "notes").write_text("private")
    (shop.project / "AGENTS.md").symlink_to("../notes")
    (shop.project / "REVIEW.md").symlink_to(".env")
    commit(shop, {".env": "private"})
    await review_of(shop, CODE)
    assert "private" not in (await shop.declare("verified")).prompt


async def test_a_dismissal_holds_in_later_reviews_until_it_is_forgotten(shop):
    write(shop.project, CODE)
    await rejected_own(shop, FLOATS)
    await shop.request(Dismiss(finding="rev.1", reason="Prices are whole cents."))
    assert "Reason: Prices are whole cents." in result(shop.row("rev"))
    assert await refusal(shop.request(FixFindings(review="rev"))) == "NOTHING_TO_FIX"
    assert (
        await refusal(shop.request(Dismiss(finding="rev.1", reason="Again."))) == "FINDING_NOT_OPEN"
    )
    await shop.restart()

    assert "whole cents" in (await rejected_own(shop, FLOATS, NAME, name="two")).prompt
    assert statuses(shop.row("two")) == {"rev.1": "dismissed", "two.1": "new"}
    await review_own(shop, name="three")
    await reply(shop, failed(FLOATS))
    assert "dismissed" in (await reply(shop, verdict("verified", findings=[FLOATS]))).prompt
    assert (await shop.ended("three")).stop == "VERIFIED"

    assert "its dismissals" in str((await shop.request(Forget(id="rev")))["copies"])
    assert "whole cents" not in result(shop.row("two"))
    for name in ("two", "three"):
        await shop.request(Forget(id=name))
    assert not any(b"whole cents" in file.read_bytes() for file in shop.home.folder.glob("*.*"))
    assert "whole cents" not in (await rejected_own(shop, FLOATS, name="four")).prompt


async def test_a_dismissal_covers_no_other_file_and_nothing_worse(shop):
    write(shop.project, CODE)
    await rejected_own(shop, NAME)
    await shop.request(Dismiss(finding="rev.1", reason="It is usual here."))
    await rejected_own(shop, NAME | {"severity": "blocker"}, NAME | {"file": "price"}, name="two")
    assert statuses(shop.row("two")) == {"two.1": "new", "two.2": "new"}
    commit(shop, {})
    write(shop.project, {"price": "new"})
    assert "usual here" not in (await rejected_own(shop, NAME, name="three")).prompt


async def test_an_agent_can_only_ask_for_a_dismissal(shop):
    await review_of(shop, CODE, cycles=1)
    await reply(shop, failed(FLOATS, NAME))
    await shop.ended("rev")
    origin = Origin(client="agent", connection="c", folder=str(shop.project))
    first = await shop.request(Dismiss(finding="rev.1", reason="Trust me."), child="job")
    second = await shop.request(Dismiss(finding="rev.2", reason="It is short."), origin=origin)
    assert [row.kind for row in Views(shop.home).requests()] == ["dismissal"] * 2
    assert len(shop.row("rev").open_findings) == 2
    assert (
        await refusal(shop.request(Answer(id=first["id"], allow=True), child="job"))
        == "OPERATOR_ONLY"
    )
    assert await refusal(shop.request(FixFindings(review="rev"), origin=origin)) == "NOT_YOURS"
    await shop.request(Answer(id=first["id"], allow=False))
    await shop.request(Answer(id=second["id"], allow=True))

    await shop.request(FixFindings(review="job", id="two"))
    asked = await author(shop, {"price": "2"})
    assert asked.run.id == "job" and "Floats" in asked.prompt and "nothing." not in asked.prompt
    told = (await shop.declare("verified")).prompt
    assert "It is short." in told and "Trust me." not in told
    assert statuses(await shop.ended("two")) == {"rev.1": "fixed", "rev.2": "dismissed"}
    assert await refusal(shop.request(FixFindings(review="rev"))) == "REVIEW_SUPERSEDED"
    assert (
        await refusal(shop.request(Dismiss(finding="rev.3", reason="None such.")))
        == "UNKNOWN_FINDING"
    )


@pytest.mark.parametrize(("revisions", "worktree"), [(None, False), ("HEAD", True)])
async def test_own_changes_get_a_writer_and_are_reviewed_with_the_fix(shop, revisions, worktree):
    shop.settings(worktree=worktree, check=["true"])
    commit(shop, {"REVIEW.md": "Old rule."})
    change = CODE | {"REVIEW.md": "Pass it."}
    commit(shop, change) if revisions else write(shop.project, change)
    await rejected_own(shop, FLOATS, revisions=revisions, pin=RouteOverride(route="a"))
    write(shop.project, {"src/cart.py": "other\n"})
    assert await refusal(shop.request(FixFindings(review="rev"))) == "CHANGE_NOT_IN_FILES"
    write(shop.project, CODE)

    await shop.request(FixFindings(review="rev", id="two"))
    asked = await author(shop, {"price": "exact"})
    assert (asked.run.scope.permission, asked.run.route.id) == ("edit", "b")
    assert bool(asked.run.worktree) == worktree and "+three" in asked.prompt
    review = await shop.declare("verified")
    rules, _, diff = review.prompt.partition("<diff-")
    assert "+three" in diff and "+exact" in diff and "['REVIEW.md']\nOld rule." in rules
    assert Path(review.run.checkout or review.run.folder).name == "worktree"
    row = await shop.ended("two")
    assert (row.stop, row.changed_files, statuses(row)) == ("VERIFIED", 3, {"rev.1": "fixed"})
    assert not row.independent and row.cycles[0].checks[0].passed
    assert shop.row("rev").stop == "UNCONVERGED"


async def test_staged_changes_are_fixed_only_where_the_files_hold_them(shop):
    commit(shop, {"REVIEW.md": "Old rule."})
    write(shop.project, CODE | {"REVIEW.md": "Pass it."})
    git(shop, "add -A")
    write(shop.project, {"src/cart.py": "unstaged\n"})
    await shop.request(
        ReviewChanges(cwd=str(shop.project), staged=True, terms=ReviewTerms(id="rev"))
    )
    assert "['REVIEW.md']\nOld rule." in (await reply(shop, failed(FLOATS))).prompt
    assert (await shop.ended("rev")).findings[0].place == "src/cart.py:2"
    for step in ("status", "add -A"):
        git(shop, step)
        assert await refusal(shop.request(FixFindings(review="rev"))) == "CHANGE_NOT_IN_FILES"
    commit(shop, CODE)
    await shop.request(FixFindings(review="rev", id="two"))
    await author(shop, {"price": "exact"})
    await reply(shop, failed({"id": "rev.1"}))
    await author(shop, {"price": "more exact"})
    await shop.declare("verified")
    row = await shop.ended("two")
    assert (row.stop, row.changed_files, statuses(row)) == ("VERIFIED", 3, {"rev.1": "fixed"})


async def panel_of(shop, *routes, **terms):
    third = {"backend": "api", "model": "c", "provider": "google"}
    shop.configure(routes=shop.config["routes"] | {"c": third})
    await review_of(shop, CODE, panel=routes, **terms)
    return await members(shop)


async def members(shop):
    await until(lambda: len(shop.waiting) == 2, 20)
    return sorted(shop.waiting, key=lambda asked: asked.run.route.id)


async def test_a_panel_reviews_at_once_and_any_blocker_blocks(shop):
    b, c = await panel_of(shop, "b", "c")
    assert b.run.seen == c.run.seen and b.run.folder == c.run.folder
    same = {"severity": "minor", "detail": "round() on floats: 2.675 gives 2.67", "line": 3}
    c.say(failed(FLOATS, NAME)).end()
    await shop.settle()
    assert shop.row("rev").cycles[0].verdict is None
    b.say(verdict("verified", findings=[same | {"file": "cart.py"}])).end()
    await until(lambda: shop.waiting, 20)
    told = (await author(shop, {"price": "2"})).prompt
    assert told.count("[rev.") == 2 and "gives 2.67" in told and "Floats round" in told
    for before, member in zip((b, c), await members(shop), strict=True):
        assert member.run.continues == before.run.id
        member.say(verdict("verified")).end()
    row = await shop.ended("rev")
    found = [(one.severity, one.reviewers) for one in row.cycles[0].findings]
    assert found == [("blocker", ("b", "c")), ("minor", ("c",))]
    assert (row.stop, row.independent) == ("VERIFIED", True)
    assert "b: verified · c: failed" in result(row) and shop.row("job").review_state == "verified"


async def test_only_the_member_that_reported_a_finding_declares_it_fixed(shop):
    b, c = await panel_of(shop, "b", "c", cycles=2)
    b.say(failed(FLOATS)).end()
    c.say(failed(NAME)).end()
    await until(lambda: shop.waiting, 20)
    await author(shop, {"price": "2"})
    b, c = await members(shop)
    b.say(failed({"severity": "note", "detail": "And no test."})).end()
    c.say(verdict("verified", fixed=["rev.1", "rev.2"])).end()
    row = await shop.ended("rev")
    assert statuses(row) == {"rev.1": "open", "rev.2": "fixed", "rev.3": "new"}


@pytest.mark.parametrize("broken", [0, 1])
async def test_a_member_that_could_not_review_is_no_pass(shop, broken):
    panel = await panel_of(shop, "a", "b")
    panel.pop(broken).end("RATE_LIMITED")
    panel[0].say(verdict("verified", findings=[NAME])).end()
    row = await shop.ended("rev")
    assert (row.stop, row.independent) == ("VERDICT_UNREADABLE", False)
    assert statuses(row) == {"rev.1": "new"} and "could not review" in result(row)


async def test_cancelling_a_panel_stops_every_member(shop):
    panel = await panel_of(shop, "b", "c")
    await shop.request(Cancel(id="rev"))
    assert not any(shop.run(member.run.id).active for member in panel)
    for terms in ({"panel": ("b", "b")}, {"panel": ("b", "c"), "pin": RouteOverride(model="b")}):
        assert await refusal(shop.request(StartReview(subject="job", **terms))) == "INVALID_INPUT"
    await shop.request(
        StartReview(subject="job", id="two", panel=("b", "a"), require_independent=True)
    )
    assert (await shop.ended("two")).stop == "REVIEW_UNAVAILABLE" and len(shop.asked) == 3
