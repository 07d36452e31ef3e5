"""Project settings as defaults, and trust in a repository's own file."""

from pathlib import Path

from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Answer, ReviewChanges, ReviewTerms, TrustProject
from routedeck.core.views.views import Views
from tests.kit.problems import problem


async def test_writers_and_forks_take_the_defaults_and_requests_override_them(shop):
    shop.settings(worktree=True, review=True, check=["test -f price"])
    assert "run" not in await shop.delegate("reader")
    assert (await shop.answer()).run.worktree is None

    fork = requests.Fork(id="fork", source="reader", prompt="Now write.", permission="edit")
    review = (await shop.request(fork))["id"]
    await shop.write("good")
    await shop.declare("verified")
    await shop.ended(review)
    row = shop.row("fork")
    assert (row.check_state, row.review_state) == ("passed", "verified")
    assert (shop.project / "price").read_text() == "old"

    await shop.delegate("bare", "edit", worktree=False, no_review=True, checks=())
    await shop.write("new")
    row = await shop.ended("bare")
    assert (row.worktree, row.check_state, row.review_state) == (None, None, None)

    (below := shop.project / "below").mkdir()
    await shop.request(ReviewChanges(cwd=str(below), terms=ReviewTerms(id="mine")))
    await shop.declare("verified")
    (check,) = (await shop.ended("mine")).cycles[0].checks
    assert (check.command, check.passed) == ("cd .. && test -f price", True)


async def test_review_options_apply_to_the_review_that_the_project_asks_for(shop):
    terms = ReviewTerms(cycles=1)
    unreviewed = await problem(shop.delegate("job", "edit", project_review=terms))
    assert (unreviewed.reason, unreviewed.hint) == ("INVALID_INPUT", "Add --review.")
    shop.settings(review=True)
    for permission, no_review in (("readonly", False), ("edit", True)):
        started = shop.delegate("job", permission, no_review=no_review, project_review=terms)
        assert (await problem(started)).reason == "INVALID_INPUT"
    review = (await shop.delegate("job", "edit", project_review=terms))["id"]
    await shop.write("new")
    await shop.declare("failed")
    row = await shop.ended(review)
    assert (row.stop, row.max_cycles) == ("UNCONVERGED", 1)


async def test_a_project_file_counts_only_as_it_was_trusted(shop):
    file, trust = shop.project / ".routedeck.toml", TrustProject(cwd=str(shop.project))
    assert (await problem(shop.request(trust))).reason == "NO_PROJECT_FILE"
    file.write_text('check = ["false"]\n')
    refusal = await problem(shop.delegate("job", "edit"))
    assert (refusal.reason, 'check = ["false"]' in refusal.message) == ("PROJECT_NOT_TRUSTED", True)
    (shop.project / "price").write_text("mine")
    mine = ReviewChanges(cwd=str(shop.project))
    assert (await problem(shop.request(mine))).reason == "PROJECT_NOT_TRUSTED"
    await shop.delegate("overridden", "edit", checks=())
    await shop.write("new")

    assert (await shop.request(trust))["settings"] == 'check = ["false"]'
    file.write_bytes(b'\xef\xbb\xbfcheck = ["false"]\r\n')
    await shop.delegate("job", "edit")
    await shop.write("newer")
    assert (await shop.ended("job")).check_state == "failed"

    file.write_text('check = ["true"]\n')
    assert (await problem(shop.delegate("next", "edit"))).reason == "PROJECT_NOT_TRUSTED"
    unseen = TrustProject(cwd=str(shop.project), digest="of another content")
    assert (await problem(shop.request(unseen))).reason == "PROJECT_FILE_CHANGED"
    file.write_text('chek = ["true"]\n')
    assert (await problem(shop.delegate("next", "edit"))).hint == 'Did you mean "check"?'


async def test_a_child_can_only_ask_for_trust_and_its_copy_of_the_file_is_never_read(shop):
    await shop.delegate("parent", "edit", worktree=True)
    copy = (await shop.turn()).run.folder
    Path(copy, ".routedeck.toml").write_text('check = ["echo from the copy"]')
    (shop.project / ".routedeck.toml").write_text('check = ["echo ours"]\nworktree = true')

    helper = requests.Delegate(id="helper", prompt="Go.", scope=Scope(cwd=copy, permission="edit"))
    refusal = await problem(shop.request(helper, child="parent"))
    asked = await shop.request(TrustProject(cwd=copy), child="parent")
    (waiting,) = Views(shop.home).requests()
    assert (asked["id"], asked["state"]) == (waiting.id, "requested")
    assert waiting.id in refusal.hint
    assert "echo ours" in waiting.detail
    allow = Answer(id=waiting.id, allow=True)
    assert (await problem(shop.request(allow, child="parent"))).reason == "OPERATOR_ONLY"

    await shop.request(allow)
    await shop.request(helper, child="parent")
    run = shop.run("helper")
    assert (run.check_commands, run.worktree) == (("echo ours",), None)


async def test_a_project_file_can_raise_a_data_class_and_never_lower_it(shop):
    file, scope = shop.project / ".routedeck.toml", Scope(cwd=str(shop.project))
    file.write_text('data_class = "confidential"')
    assert shop.caller().catalog().min_data_class(scope) == "confidential"
    file.write_text('data_class = "public"')
    shop.settings(data_class="restricted")
    await shop.request(TrustProject(cwd=scope.cwd))
    assert shop.caller().catalog().min_data_class(scope) == "restricted"
