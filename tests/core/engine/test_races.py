"""Races in the in-process engine, on a real repository."""

import asyncio
import subprocess
from pathlib import Path

import pytest

from routedeck.core.base.errors import Problem
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.model import requests
from routedeck.core.model.backend import LimitReached, UsageReport
from routedeck.core.model.records.decisions import LandTerms
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import RaceTerms, ReviewTerms
from routedeck.core.model.usage import Budget, Usage
from tests.core.engine.in_process import Rig
from tests.core.engine.shop import Shop
from tests.kit.sandbox import until, verdict

BOTH = RaceTerms(routes=("a", "b"))


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path) as made:
        (tmp_path / ".gitconfig").write_text("[user]\nname=T\nemail=t@t\n")
        yield made


async def turn_of(rig, attempt, kind="delegate"):
    def found():
        runs = ((asked, asked.run) for asked in rig.waiting)
        return next((a for a, r in runs if (r.under or r.id, r.kind) == (attempt, kind)), None)

    await until(found, 20)
    return found()


async def finish(rig, attempt, price=None, *, kind="delegate", text="Done.", cost=None):
    asked = await turn_of(rig, attempt, kind)
    if price:
        Path(asked.run.folder, "price").write_text(price)
    asked.emit(UsageReport(Usage(10, 10, cost_usd=cost)))
    asked.say(text).end()
    await rig.settle()
    return asked


async def test_all_attempts_start_from_one_snapshot_though_the_user_edits(shop, monkeypatch):
    make = ChangeTracker.make_worktree

    def make_and_edit(tracker, *arguments):
        place = make(tracker, *arguments)
        (shop.project / "price").write_text(f"edited after {tracker.folder.name}")
        (shop.project / "new").touch()
        return place

    monkeypatch.setattr(ChangeTracker, "make_worktree", make_and_edit)
    await shop.delegate("r", "edit", race=RaceTerms(routes=("a", "b", "a")))
    folders = [Path(shop.run(f"r-{number}").folder) for number in (1, 2, 3)]
    assert {(folder / "price").read_text() for folder in folders} == {"old"}
    assert len({*folders}) == 3
    assert not any((folder / "new").exists() for folder in folders)
    await finish(shop, "r-2", "two")
    await shop.ended("r-2")
    assert shop.run("r-2").changed_files == 1
    assert "-old" in shop.run("r-2").diff


async def test_each_attempt_is_revised_and_no_reviewer_learns_its_author(shop):
    routes = {"atlas": "anthropic", "birch": "openai"}
    shop.configure(
        routes={n: {"backend": "api", "model": n, "provider": p} for n, p in routes.items()},
        pools={"balanced": [*routes], "advanced": [*routes]},
    )
    await shop.delegate("r", "edit", race=RaceTerms(size=2), review=ReviewTerms())
    await finish(shop, "r-1", "first", cost=0.01)
    await finish(shop, "r-2", "second", cost=0.03)
    finding = {"severity": "major", "detail": "Too low."}
    reviewers = [
        await finish(shop, "r-1", kind="review", text=verdict("partial", findings=[finding])),
        await finish(shop, "r-2", kind="review", text=verdict("verified"), cost=9),
    ]
    await finish(shop, "r-1", "third", kind="revise", cost=0.03)
    reviewers.append(await finish(shop, "r-1", kind="review", text=verdict("verified"), cost=0))
    race = await shop.ended("r")
    assert (race.best, race.tied) == ("r-2", ())
    assert "$0.03 against $0.04" in race.why
    assert [asked.run.route.id for asked in reviewers] == ["birch", "atlas", "birch"]
    for asked in reviewers:
        script = "git branch -a; git log --all; git config -l; ls -A"
        seen = subprocess.check_output(script, shell=True, cwd=asked.run.folder, env=shop.env)
        told = f"{asked.prompt} {asked.run.folder} {asked.spec.persona} {seen}".lower()
        assert not [name for name in (*routes, *routes.values()) if name in told]
    # A change of mind needs no force: the verdict outlives the discarded worktree.
    for name, how in (("r", "apply"), ("r", "undo"), ("r-1", "apply")):
        await shop.request(requests.Dispose(id=name, how=how))
    assert (shop.project / "price").read_text() == "third"


async def test_first_stops_the_rest_but_not_for_an_attempt_that_did_nothing(shop):
    terms = RaceTerms(routes=("a", "b", "a", "b"), first=True)
    await shop.delegate("r", "edit", race=terms, checks=("! grep -q bad price",))
    for attempt, price in (("r-1", None), ("r-2", "bad")):
        await finish(shop, attempt, price)
        await shop.ended(attempt)
    await finish(shop, "r-3", "good")
    race = await shop.ended("r")
    assert (race.state, race.best) == ("COMPLETED", "r-3")
    assert [one.passed for one in race.attempts] == [False, False, True, False]
    assert shop.run("r-4").message == "It was stopped, because r-3 passed first."


@pytest.mark.parametrize("how", ["apply", "land"])
async def test_choosing_one_stops_and_discards_the_others(shop, how):
    await shop.delegate("r", "edit", race=RaceTerms(routes=("a", "b", "a")))
    for attempt in ("r-1", "r-2"):
        await finish(shop, attempt, attempt)
        await shop.ended(attempt)
    with pytest.raises(Problem, match="attempts of one race"):
        await shop.request(requests.Land(terms=LandTerms(ids=("r-1", "r-2"))))
    land = requests.Land(terms=LandTerms(ids=("r-2",)))
    await shop.request(land if how == "land" else requests.Dispose(id="r-2", how=how))
    race = await shop.ended("r")
    assert race.chosen == "r-2"
    assert [one.run.fate for one in race.attempts[::2]] == ["discarded"] * 2
    assert (shop.project / "price").read_text() == "r-2"
    difference = await shop.request(requests.Compare(id="r-2", against="r-1"))
    assert "\n-r-1\n" in difference["diff"]
    assert "\n+r-2\n" in difference["diff"]
    if how == "apply":
        await shop.request(requests.Dispose(id="r", how="undo"))
        await shop.request(requests.Dispose(id="r-1", how="apply"))
        assert ((shop.project / "price").read_text(), shop.row("r").chosen) == ("r-1", "r-1")


@pytest.mark.parametrize("hows", ["land land", "land apply", "apply land"])
async def test_of_two_choices_at_once_only_one_is_carried_out(shop, hows):
    await shop.delegate("r", "edit", race=BOTH)
    names = ("r-1", "r-2")
    for name in names:
        Path(shop.run(name).folder, name).touch()
        await finish(shop, name)
    await shop.ended("r")
    choices = (
        requests.Land(terms=LandTerms(ids=(name,)))
        if how == "land"
        else requests.Dispose(id=name, how=how)
        for name, how in zip(names, hows.split(), strict=True)
    )
    await asyncio.gather(*map(shop.request, choices), return_exceptions=True)
    assert [path.name for path in shop.project.glob("r-*")] == [shop.row("r").chosen]


async def test_one_budget_covers_the_attempts_and_their_reviews(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        await rig.delegate("r", race=BOTH, review=ReviewTerms(), budget=Budget(tokens=50))
        await finish(rig, "r-1")
        await finish(rig, "r-1", kind="review", text=verdict("verified"))
        (await turn_of(rig, "r-2")).emit(UsageReport(Usage(10, 10)))
        await rig.request(requests.Wait(id="r", timeout=20))
        assert "budget of race r is spent: 60 of 50" in rig.run("r-2").message
        assert (len(rig.asked), rig.journal.get(Race, "r").best) == (3, "r-1")


async def test_if_one_attempt_cannot_start_none_does(shop):
    shop.probes_fail["b"] = "AUTH_FAILED"
    for terms in (BOTH, RaceTerms(size=2), RaceTerms(routes=("a", "nowhere"))):
        with pytest.raises(Problem):
            await shop.delegate("r", "edit", race=terms)
    with pytest.raises(Problem, match="no-such-command"):
        await shop.delegate(
            "r", "edit", race=RaceTerms(routes=("a", "a")), checks=("no-such-command",)
        )
    assert not (shop.asked or shop.journal.all(Run) or shop.journal.all(Race))
    assert not list(shop.home.changes_folder("").glob("r-*"))


async def test_a_cancelled_race_is_forgotten_whole(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        await rig.delegate("r", race=BOTH, review=ReviewTerms())
        await finish(rig, "r-1", text="A private answer.")
        await turn_of(rig, "r-1", "review")
        await rig.request(requests.Cancel(id="r"))
        race = rig.journal.get(Race, "r")
        assert (race.state, race.best, rig.engine.working) == ("CANCELLED", None, False)
        assert [one.status for one in race.results] == ["cancelled"] * 2
        with pytest.raises(Problem, match="race r"):
            await rig.request(requests.Forget(id="r-1"))
        await rig.request(requests.Forget(id="r"))
        assert all(run.forgotten for run in rig.journal.all(Run))


async def test_the_ranking_waits_for_a_follow_up_to_an_attempt_that_had_ended(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        await rig.delegate("r", race=BOTH)
        await finish(rig, "r-1", cost=1)
        await rig.request(requests.Send(id="r-1", prompt="More."))
        await finish(rig, "r-2", cost=3)
        assert rig.journal.get(Race, "r").active
        await finish(rig, "r-1", cost=1)
        await rig.request(requests.Wait(id="r", timeout=20))
        assert rig.journal.get(Race, "r").best == "r-1"


async def test_an_attempt_at_a_limit_keeps_its_route(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai", "c": "google"}) as rig:
        await rig.delegate("r", race=RaceTerms(size=2))
        (await turn_of(rig, "r-1")).ending.set_exception(LimitReached("No more.", used_up=True))
        await finish(rig, "r-2")
        await rig.request(requests.Wait(id="r", timeout=5))
        assert (rig.run("r-1").route.id, rig.journal.get(Race, "r").best) == ("a", "r-2")


async def test_the_reviewer_of_an_attempt_may_move_at_a_limit(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai", "c": "google"}) as rig:
        await rig.delegate("r", race=RaceTerms(routes=("a", "a")), review=ReviewTerms())
        await finish(rig, "r-1")
        (await turn_of(rig, "r-1", "review")).end(LimitReached("No more.", used_up=True))
        await until(lambda: len(rig.waiting) == 2, 5)
        assert rig.waiting[1].run.route.id == "c"
