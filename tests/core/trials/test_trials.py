"""A trial in the engine: its tasks, its judge, its reviewers, and how it stops and continues."""

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.backend import LimitReached
from routedeck.core.model.records.base import Origin
from routedeck.core.model.usage import Budget
from routedeck.core.text.masks import MASK_NOTE
from routedeck.tui.display.readiness import row_mark
from tests.core.engine.test_scores import counts, scores
from tests.core.trials.past import Past, feature, shell, solve, solved
from tests.kit.sandbox import until

_FLAKY = 'echo x >> "$LOG.flaky"; [ "$(wc -l < "$LOG.flaky")" = 2 ]'
_EVERYTHING = "find . -printf '%p %s %T@\\n' | sort"


@pytest.fixture
async def past(tmp_path):
    async with Past(tmp_path) as made:
        yield made


async def refusal_of(request):
    with pytest.raises(Problem) as caught:
        await request
    return caught.value.reason


async def test_the_newest_commits_whose_tests_fail_before_and_pass_after_are_the_tasks(past):
    _, tax = past.add("fee", "tax")
    past.commit("Add nothing", {"note": "x", "tests/test_note.sh": "true"})
    past.commit("Add a bug", {"bug": "x", "tests/test_bug.sh": "false"})
    past.commit("Add luck", {"luck": "x", "tests/test_luck.sh": _FLAKY})
    past.commit("Add a page", {"README.md": "x", "tests/test_page.sh": "cat README.md"})
    (tip,) = past.add("tip")
    (past.project / "tip").write_text("unsaved work")
    before = shell(_EVERYTHING, past.project, past.env)

    row = await past.trial(commits=2)

    assert {task.commit for task in row.tasks} == {tip, tax}
    assert row.skipped == {"flaky": 1, "fails_after": 1, "passes_before": 1}
    assert (row.status, solved(row)) == ("done", {"a": (2, 2), "b": (0, 2)})
    assert shell(_EVERYTHING, past.project, past.env) == before
    assert not past.copies
    assert verify_journal(past.journal).verified

    past.log.write_text("")
    estimate = (await past.start(commits=2, routes=("a",), estimate_only=True))["estimate"]
    assert (estimate.prepared, estimate.attempts, estimate.cost_usd) == (2, 2, 0.5)
    assert solved(await past.trial(commits=2, routes=("a",))) == {"a": (2, 2)}
    assert len(past.logged) == 2, "only the two attempts were tested"


async def test_changes_to_tests_and_to_the_check_gain_nothing_and_cost_nothing(past):
    past.add("tax")
    tamper = "mkdir -p tests; echo {0} > tests/test_tax.sh; echo 'exit {1}' > check.sh; "
    past.authors = {
        "a": lambda name: tamper.format("false", 1) + solve(name),
        "b": lambda name: tamper.format("true", 0) + "rm -r tests; ln -s /tmp tests; touch tax",
    }
    assert solved(await past.trial()) == {"a": (1, 1), "b": (0, 1)}


async def test_reviewers_are_measured_against_the_truth_which_they_are_not_told(past):
    past.add("tax", "tip")

    def reviewer(asked):
        if "+wrong" in asked.prompt:
            return "failed"
        return "verified" if "Add tax" in asked.prompt else "needs-clarification"

    past.reviewer = reviewer
    row = await past.trial(reviewers=None)

    found = {one.route: (one.caught, one.broken, one.rejected, one.good) for one in row.reviewers}
    assert found == {"a": (2, 2, 0, 0), "b": (0, 0, 0, 1)}
    reviews = [asked for asked in past.asked if asked.run.kind == "review"]
    assert all(asked.run.trial == row.id and "test_t" not in asked.prompt for asked in reviews)
    assert not past.views.requests()

    run = past.row(row.tasks[0].results[0].run)
    assert (run.fate, run.actions, run.solved) == ("discarded", (), True)
    assert row_mark(past.row(row.tasks[0].results[1].run)).text == "✗"
    assert (
        await refusal_of(past.request(requests.Dispose(id=run.id, how="apply"))) == "PART_OF_TRIAL"
    )

    await past.request(requests.Forget(id=row.id))
    assert b"Add tax" not in b"".join(file.read_bytes() for file in past.home.folder.glob("jour*"))
    assert solved(past.row(row.id)) == solved(row)
    assert verify_journal(past.journal).verified


async def test_an_outage_is_no_failure_and_the_same_command_runs_what_is_missing(past):
    past.add("tax")
    past.authors["b"] = lambda name: "ENDPOINT_UNREACHABLE"
    row = await past.trial()
    assert (row.state, row.status) == ("COMPLETED", "partial")
    assert solved(row) == {"a": (1, 1), "b": (0, 0)}

    past.authors, past.asked[:] = {"b": solve}, []
    again = await past.trial()
    assert (again.id, again.status, len(past.asked)) == (row.id, "done", 1)
    assert solved(again) == {"a": (1, 1), "b": (1, 1)}
    assert await refusal_of(past.start(resume=row.id)) == "NOTHING_TO_RESUME"


async def test_a_cancelled_trial_leaves_no_copy_and_no_question_and_continues(past):
    past.add("tax")
    past.authors["b"] = lambda name: None
    name = (await past.start())["id"]
    await until(lambda: past.waiting and past.row(name).attempts_done)
    assert await refusal_of(past.start(commits=3)) == "TRIAL_IS_RUNNING"
    assert not await (await past.propose()), "nobody is asked for approval"
    (past.waiting[0].spec.cwd / "tax").write_text("half")

    await past.request(requests.Cancel(id=name))
    assert (past.row(name).status, past.views.requests(), past.copies) == ("cancelled", [], [])

    past.authors = {"b": solve}
    assert solved(await past.trial(resume=name)) == {"a": (1, 1), "b": (1, 1)}


async def test_a_route_at_its_limit_waits_for_the_reset_and_holds_up_no_other(past, clock):
    past.add("tax")
    past.authors["a"] = lambda name: None
    name = (await past.start())["id"]
    limit = LimitReached("No more.", resets_at=clock.in_seconds(3600), used_up=True)
    await until(lambda: past.waiting and past.row(name).attempts_done)
    past.waiting[0].end(limit)
    await until(lambda: past.row(name).tasks[0].results[0].state == "limited")
    assert not past.views.requests()

    past.authors["a"] = solve
    clock.skip(3601)
    assert solved(await past.ended(name)) == {"a": (1, 1), "b": (0, 1)}


async def test_a_budget_stops_it_after_what_was_paid_for_is_judged(past):
    past.add("tax", "tip", "fee")
    past.configure(limits={"max_concurrent": 1})
    row = await past.trial(routes=("a",), budget=Budget(tokens=150))
    assert (row.state, row.reason, len(past.asked)) == ("STOPPED", "BUDGET_EXCEEDED", 2)
    assert solved(row) == {"a": (1, 1)}, "the one that was cut off is no failure"
    assert solved(await past.trial(resume=row.id, budget=Budget(tokens=900))) == {"a": (3, 3)}


@pytest.mark.long
async def test_a_check_that_always_fails_is_explained_and_is_tried_again_later(past):
    past.commit("Add tax", feature("tax") | {"tests/test_db.sh": 'cat "$LOG.database"'})
    row = await past.trial(routes=("a",))
    assert (row.status, row.reason, past.asked) == ("failed", "NO_TASKS", [])
    assert "log.database: No such file" in row.message

    past.log.with_suffix(".database").touch()
    assert solved(await past.trial(routes=("a",))) == {"a": (1, 1)}


@pytest.mark.long
async def test_an_outside_agent_can_only_ask_for_one(past):
    past.add("tax")
    past.settings(check=["sh tests/test_tax.sh"])
    outside = {"origin": Origin(client="agent", connection="1", folder=str(past.project))}
    assert await refusal_of(past.start(outside)) == "OPERATOR_ONLY"
    asked = await past.start(outside, checks=(), routes=("a",))
    (waiting,) = past.views.requests()
    assert (asked["state"], waiting.kind, past.asked) == ("requested", "trial", [])
    assert "1 attempt by a" in waiting.detail

    await past.request(requests.Answer(id=asked["id"], allow=True))
    assert solved(await past.ended(asked["id"])) == {"a": (1, 1)}
    assert not past.views.requests()


@pytest.mark.parametrize("denied", [True, False])
async def test_the_operators_own_trial_is_not_the_askers_to_cancel(past, denied):
    past.add("tax")
    past.settings(check=["sh tests/test_tax.sh"])
    past.authors["a"] = lambda name: None
    outside = {"origin": Origin(client="agent", connection="1", folder=str(past.project))}
    asked = await past.start(outside, checks=(), routes=("a",))
    if denied:
        await past.request(requests.Answer(id=asked["id"], allow=False))
    name = (await past.start(checks=(), routes=("a",)))["id"]
    assert await refusal_of(past.request(requests.Cancel(id=name), **outside)) == "NOT_YOURS"
    assert (name != asked["id"]) == denied


@pytest.mark.parametrize(
    ("script", "result"),
    [
        ('touch "$LOG.down"', (0, 0)),
        ('touch "$LOG.once"', (1, 1)),
        ("touch broken", (0, 1)),
    ],
)
async def test_a_failing_setup_counts_only_if_the_attempt_broke_it(past, script, result):
    past.add("tax")
    past.settings(setup=['! rm "$LOG.once" && ! test -e "$LOG.down" -o -e broken'])
    past.authors["a"] = lambda name: f"{solve(name)}; {script}"
    assert solved(await past.trial(routes=("a",))) == {"a": result}


async def test_the_review_that_an_outage_prevented_is_run_when_it_continues(past):
    past.add("tax")
    act = past.on_asked

    def with_outage(asked):
        if asked.run.kind != "review":
            act(asked)
        elif asked.run.route.id == "a":
            asked.end("ENDPOINT_UNREACHABLE")
        else:
            asked.say("I declare nothing.").end()

    past.on_asked = with_outage
    row = await past.trial(reviewers=None)
    assert (row.status, solved(row), len(past.copies)) == ("partial", {"a": (1, 1), "b": (0, 1)}, 1)
    assert {one.route: one.missing for one in row.reviewers} == {"a": 1, "b": 0}
    revising = requests.StartReview(subject=row.tasks[0].results[1].run, cycles=2)
    assert await refusal_of(past.request(revising)) == "PART_OF_TRIAL"

    past.on_asked, past.asked[:], past.reviewer = act, [], lambda asked: "failed"
    estimate = (await past.start(reviewers=None, estimate_only=True))["estimate"]
    assert (estimate.attempts, estimate.reviews) == (0, 1)
    row = await past.trial(reviewers=None)
    assert [(asked.run.kind, asked.run.route.id) for asked in past.asked] == [("review", "a")]
    assert (row.status, past.copies) == ("done", [])

    a, b = scores(past).values()
    assert counts(a.succeeded, b.succeeded, a.review.caught) == [(1, 1), (0, 1), (1, 1)]
    past.configure(
        pools={"balanced": ["b", "a"]}, projects={str(past.project): {"route_by": "score"}}
    )
    await past.delegate("next")
    assert past.run("next").routing.why.startswith("a ranks first here (1 of 1")
    assert verify_journal(past.journal).verified


async def test_it_has_the_data_class_of_the_whole_repository(past):
    past.commit("Add tax", feature("tax") | {"open/x": "", "closed/x": ""})
    past.configure(projects={str(past.project / "closed"): {"data_class": "confidential"}})
    request = requests.StartTrial(cwd=str(past.project / "open"), checks=("test -f ../tax",))
    with pytest.raises(Problem) as caught:
        await past.request(request)
    assert "confidential" in caught.value.with_hint
    assert not (past.asked or past.probed)


@pytest.mark.long
async def test_a_masked_commit_message_is_said_to_be_masked(past):
    past.commit("Add tax for sk-ant-api03-Zq8Lr2Xv7Tn4Bw9Kd3Hs6Jm1Fp5Gc0Ya", feature("tax"))
    await past.trial(reviewers=None)
    assert len(past.asked) == 4
    assert all(MASK_NOTE in asked.prompt for asked in past.asked)


@pytest.mark.long
@pytest.mark.parametrize("then", ["clean", "forget", "nothing"])
async def test_it_continues_after_its_engine_ended_during_a_review(past, then):
    past.add("tax")
    act = past.on_asked
    past.on_asked = lambda asked: asked.run.kind == "review" or act(asked)
    name = (await past.start(routes=("a",), reviewers=("b",)))["id"]
    await until(lambda: past.waiting)
    await past.restart()
    past.on_asked, past.asked[:] = act, []
    if then == "clean":
        await past.request(requests.Clean(days=0))
    elif then == "forget":
        await past.request(requests.Forget(id=past.row(name).tasks[0].results[0].run, force=True))
    row = await past.trial(resume=name)
    assert (row.status, solved(row), past.copies) == ("done", {"a": (1, 1)}, [])
    assert len(past.asked) == (then == "nothing")
    assert verify_journal(past.journal).verified
