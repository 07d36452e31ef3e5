"""What real work adds to the scores, and routing by them."""

import asyncio
import subprocess
from itertools import count
from pathlib import Path

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.config.settings import Config
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from routedeck.core.model.outcomes import model_name
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.records.trials import TrialAttempt, TrialVerdict
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.routing.scores import scores_in
from routedeck.core.views.views import Views
from tests.core.engine.shop import Shop
from tests.core.engine.test_races import finish, turn_of
from tests.kit.journals import Scribe
from tests.kit.sandbox import until, verdict

CHECK = ["grep -q good price"]


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path) as shop:
        yield shop
        verify_journal(shop.journal)


def scores(shop, folder=None):
    catalog = shop.caller().catalog()
    routes = list(catalog.routes.values())
    found = scores_in(str(folder or shop.project), catalog.config, shop.home, shop.journal, routes)
    return {score.route: score for score in found}


def counts(*rates):
    return [rate and (rate.count, rate.of) for rate in rates]


async def task(shop, name, price, route="a", **options):
    await shop.delegate(name, "edit", pin=RouteOverride(route=route), **options)
    await shop.write(price)
    return await shop.ended(name)


async def review(shop, name, *verdicts, revision=None):
    await shop.request(requests.StartReview(subject=name, id=f"of-{name}", cycles=len(verdicts)))
    for number, declared in enumerate(verdicts):
        if number:
            await shop.write(revision)
        await shop.declare(declared)
    await shop.ended(f"of-{name}")


async def test_the_first_attempt_is_scored_and_later_events_judge_the_reviewer(shop):
    shop.settings(check=CHECK, worktree=True)
    await task(shop, "revised", "good but odd")
    await review(shop, "revised", "partial", "verified", revision="good 1")
    await shop.request(requests.Dispose(id="revised", how="apply"))
    await task(shop, "regretted", "good 2")
    await review(shop, "regretted", "verified")
    await shop.request(requests.Dispose(id="regretted", how="apply"))
    assert counts(scores(shop)["a"].succeeded) == [(1, 2)]
    await shop.request(requests.Dispose(id="regretted", how="undo"))
    await task(shop, "mended", "bad")
    await shop.request(requests.Send(id="mended", prompt="Again."))
    await shop.write("good 3")
    await shop.ended("mended")

    before = a, b = list(scores(shop).values())
    assert counts(a.succeeded, a.passed_checks, a.verified_first) == [(0, 3), (2, 3), (1, 2)]
    assert counts(a.landed, a.undone) == [(1, 2), (1, 2)]
    assert (b.tasks, [pair.author for pair in b.pairs]) == (0, [a.model])
    assert counts(b.review.caught, b.review.rejected_good) == [(1, 2), None]

    for name in ("revised", "regretted"):
        await shop.request(requests.Forget(id=name, force=True))
    assert list(scores(shop).values()) == before


async def test_outages_limits_cancellations_and_idle_passes_count_for_nothing(shop):
    shop.settings(check=["true"], worktree=True)
    for name, ending in (("outage", "RATE_LIMITED"), ("limit", "max_tokens"), ("stopped", None)):
        await shop.delegate(name, "edit")
        turn = await shop.turn()
        Path(turn.run.folder, "price").write_text("half")
        await (shop.answer(how=ending) if ending else shop.request(requests.Cancel(id=name)))
        await shop.ended(name)
        await shop.request(requests.Dispose(id=name, how="discard"))
    await task(shop, "idle", "old")
    a = scores(shop)["a"]
    assert (a.tasks, a.not_judged) == (4, 4)
    assert counts(a.succeeded, a.passed_checks, a.landed, a.undone) == [None] * 4


async def test_a_race_is_one_shared_task_and_the_operators_choice_wins(shop):
    shop.settings(check=CHECK)
    await shop.delegate("r", "edit", race=requests.RaceTerms(routes=("a", "b")))
    await finish(shop, "r-1", "bad", cost=1)
    await finish(shop, "r-2", "good", cost=3)
    await shop.ended("r")
    a, b = scores(shop).values()
    assert counts(a.races_won, b.races_won) == [(0, 1), (1, 1)]
    assert (a.cost_per_success_usd, b.cost_per_success_usd) == (None, 3)
    (one,) = b.comparisons
    assert (one.result, one.on, one.wins, one.losses) == ("too few to tell", "same tasks", 1, 0)
    await shop.request(requests.Dispose(id="r-1", how="apply", force=True))
    a, b = scores(shop).values()
    assert counts(a.races_won, b.races_won, b.succeeded) == [(1, 1), (0, 1), (1, 1)]


@pytest.mark.parametrize(
    ("ending", "won"), [("ENDPOINT_UNREACHABLE", None), ("NO_PROGRESS", (1, 1)), (None, (1, 1))]
)
async def test_a_win_needs_a_rival_that_had_its_chance(shop, ending, won):
    await shop.delegate("r", "edit", race=requests.RaceTerms(routes=("a", "b"), first=not ending))
    if ending:
        (await turn_of(shop, "r-1")).end(ending)
    await finish(shop, "r-2", "good")
    await shop.ended("r")
    assert counts(scores(shop)["b"].races_won) == [won]
    assert verify_journal(shop.journal).verified


def test_a_trial_scores_authors_and_reviewers_by_its_tests(tmp_path):
    with Scribe(tmp_path / "home") as scribe:
        author, lax = (scribe.route(name, model=name) for name in ("author", "lax"))
        where = {"scope": Scope(cwd=str(tmp_path), permission="edit"), "trial": "t"}
        for commit, outcome in enumerate(("solved", "failed", "failed", "unavailable")):
            run = scribe.run(f"try-{commit}", author, scribe.evidence(author), **where)
            name, terms = f"review-{commit}", {"kind": "review", "subject": run.id, **where}
            scribe.run(name, lax, scribe.evidence(lax, duration_ms=commit), **terms)
            scribe.at += 1
            attempt = TrialAttempt(id=run.id, trial="t", commit=str(commit), route=author)
            verdicts = (TrialVerdict(route=lax, run=name, declared="verified"),)
            judged = replace(attempt, run=run.id, outcome=outcome, verdicts=verdicts)
            scribe.journal.change("judged", scribe.journal.add("added", attempt), judged)
        home = Home(tmp_path / "home")
        a, b = scores_in(str(tmp_path), Config(), home, scribe.journal, [author, lax])
        verify_journal(scribe.journal)
    assert (a.trial.solved, a.trial.tasks, a.tasks, a.not_judged, b.trial) == (1, 3, 4, 1, None)
    assert counts(b.review.caught, b.review.rejected_good) == [(0, 2), (0, 1)]


async def test_work_that_was_handed_over_counts_for_neither_model(shop):
    shop.settings(check=CHECK, worktree=True)
    await shop.delegate("job", "edit")
    Path((await shop.turn()).run.folder, "price").write_text("half")
    await shop.answer(how="BACKEND_ERROR", tool=True)
    await shop.ended("job")
    await shop.request(requests.Send(id="job", prompt="Finish it.", route="b"))
    await shop.write("bad")
    assert (await shop.ended("job")).check_state == "failed"
    a, b = scores(shop).values()
    assert (a.not_judged, a.succeeded, b.succeeded, b.passed_checks) == (1, None, None, None)


async def test_selection_does_no_more_work_after_100_000_tasks(shop):
    shop.settings(check=CHECK, route_by="score")
    await task(shop, "one", "good")
    request = requests.Delegate(prompt="", scope=Scope(cwd=str(shop.project), permission="edit"))
    database, steps = shop.journal.database, []
    with shop.journal.consistent():
        for tasks in (500, 100_000):
            database.execute(
                "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
                "INSERT INTO outcomes SELECT task, seq + i, repository, part, asked, model, "
                "succeeded, facts FROM n, outcomes WHERE outcomes.rowid = ?",
                [tasks, shop.journal.value("SELECT min(rowid) FROM outcomes")],
            )
            choice, counter = RouteQuery.of_request(shop.caller().catalog(), request), count()
            database.set_progress_handler(lambda counter=counter: next(counter) < 0, 10)
            assert "200 of 200" in choice.selection(shop.journal).routing.why
            database.set_progress_handler(None, 0)
            steps.append(next(counter))
    assert steps[1] <= steps[0] * 1.05


async def test_a_score_follows_the_repository_and_the_model(shop, monkeypatch):
    shop.settings(worktree=False)
    routes = {
        "a": {"backend": "api", "model": "opus", "provider": "anthropic"},
        "b": {"backend": "other", "model": "anthropic/claude-opus-4.5"},
    }
    other = {"type": "api", "base_url": "http://127.0.0.2"}
    shop.configure(routes=routes, backends=shop.config["backends"] | {"other": other})
    main, linked = shop.project, shop.project.with_name("linked")
    subprocess.run(["git", "worktree", "add", "-q", linked], cwd=main, env=shop.env, check=True)
    (linked / "src").mkdir()
    shop.project = linked / "src"
    await shop.delegate("one", "edit")
    await shop.turn()
    (linked / "price").write_text("new")
    await shop.answer(served_by="claude-opus-4-5-20251101")
    await shop.ended("one")

    a, b = scores(shop, main).values()
    assert counts(a.succeeded, b.succeeded) == [(1, 1)] * 2 and b.model == "claude-opus-4-5"
    assert a.cost_per_success_usd is None
    assert scores(shop, main.parent)["a"].tasks == 0
    monkeypatch.chdir(main)
    assert [row.score for row in Views(shop.home).routes()] == [a.succeeded] * 2


def test_models_that_differ_are_kept_apart():
    routes = [
        {"model": "gpt-5"},
        {"model": "gpt-5", "effort": "high"},
        {"model": "gpt-5.1"},
        {"model": "large", "provider": "north"},
        {"model": "large", "provider": "south"},
        {"backend": "one"},
        {"backend": "two"},
    ]
    usual = {"id": "r", "backend": "b", "fingerprint": "", "identity": ""}
    assert len({model_name(Route(**usual | route)) for route in routes}) == len(routes)
    assert model_name(Route(**usual, model="auto"), "gpt-5") == "auto"
    assert model_name(Route(**usual), "GPT-5-2025-08-07") == "gpt-5"


async def test_routing_by_score_needs_the_key_and_records_why(shop):
    shop.settings(check=CHECK, worktree=True)
    await task(shop, "one", "bad", "a")
    await task(shop, "two", "good", "b")

    def explained(**options):
        scope = Scope(cwd=str(shop.project), permission="edit")
        request = requests.Delegate(prompt="", scope=scope, **options)
        facts = RouteQuery.of_request(shop.caller().catalog(), request).explanation(shop.journal)
        return facts["route"], facts["why"]

    assert explained() == ("a", None)
    (shop.project / ".routedeck.toml").write_text('route_by = "score"')
    assert explained() == ("a", ".routedeck.toml is not trusted, so the pool's order decides.")
    shop.settings(route_by="score")
    why = (
        "b ranks first here (1 of 1 recent tasks succeeded), "
        "ahead of a (0 of 1 recent tasks succeeded)."
    )
    assert explained() == ("b", why)
    assert explained(pin=RouteOverride(route="a")) == ("a", None)
    # Nothing will judge a question, so it is never spent on a try.
    for number in range(8):
        await shop.delegate(f"question-{number}")
        run = (await shop.answer()).run
        assert (run.route.id, run.routing.why) == ("b", why)
    views = Views(shop.home)
    assert views.detail(views.find("question-0")).facts["why"] == why


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE outcomes SET succeeded = 1",
        "UPDATE outcomes SET facts = replace(facts, 'false', 'true')",
        "DELETE FROM outcomes",
        "INSERT INTO outcomes SELECT 'run/none', seq, repository, part, asked, model, 1, facts "
        "FROM outcomes",
    ],
)
async def test_verify_finds_an_altered_score(shop, edit):
    shop.settings(check=CHECK)
    await task(shop, "one", "bad")
    with shop.journal.consistent():
        shop.journal.database.execute(edit)
        with pytest.raises(Problem, match="its part in the scores"):
            verify_journal(shop.journal)


@pytest.mark.parametrize("cause", ["outage", "stopped"])
async def test_an_attempt_whose_review_was_cut_off_loses_nothing(shop, cause):
    race = requests.RaceTerms(routes=("a", "b"))
    await shop.delegate("r", "edit", race=race, review=requests.ReviewTerms())
    await finish(shop, "r-2", "two")
    reviewer = await turn_of(shop, "r-2", "review")
    if cause == "outage":
        reviewer.end("ENDPOINT_UNREACHABLE")
    await finish(shop, "r-1", "one")
    await finish(shop, "r-1", kind="review", text=verdict("verified"))
    await until(lambda: shop.row("r-1").review_state == "verified")
    await shop.request(requests.Dispose(id="r-1", how="apply"))
    await shop.ended("r")
    assert counts(scores(shop)["b"].succeeded, scores(shop)["b"].races_won) == [None, None]


async def test_the_repair_of_a_landing_is_no_second_task(shop):
    (shop.project.parent / ".gitconfig").write_text("[user]\nname=T\nemail=t@t\n")
    script = "git checkout -qb next; echo other > price; git commit -qam next; git checkout -q -"
    subprocess.run(script, shell=True, cwd=shop.project, env=shop.env, check=True)
    await task(shop, "fee", "good", checks=tuple(CHECK))
    landing = asyncio.create_task(
        shop.request(requests.Land(terms=LandTerms(ids=("fee",), onto="next")))
    )
    await shop.write("good and other")
    await shop.declare("verified")
    assert (await landing)["landed"]
    a = scores(shop)["a"]
    assert (a.tasks, *counts(a.succeeded, a.landed)) == (1, (1, 1), (1, 1))
