"""Secrets are masked in the journal, and models and shells get the original or nothing."""

import asyncio
import json

import pytest

from routedeck.core.engine.common.originals import originals_are_needed
from routedeck.core.journal import masking
from routedeck.core.model import requests
from routedeck.core.model.records.plans import DRAFTED_BY, Version
from routedeck.core.model.records.runs import Scope
from routedeck.core.plans.spec import as_written
from routedeck.core.text.masks import MASK_NOTE
from tests.core.engine.in_process import Rig
from tests.kit.problems import problem

KEY, OTHER_KEY = "sk-" + "a1B2" * 8, "sk-" + "c3D4" * 8
MASK = "[REDACTED:key]"


@pytest.fixture
async def rig(tmp_path):
    async with Rig(tmp_path, {"a": "anthropic", "b": "openai"}) as rig:
        yield rig
        dump = "".join(rig.journal.database.iterdump())
        assert KEY not in dump
        assert OTHER_KEY not in dump


async def delegate(rig, name, prompt, **options):
    scope = Scope(cwd=str(rig.project))
    await rig.request(requests.Delegate(id=name, prompt=prompt, scope=scope, **options))


def plan(*details):
    stages = [{"name": f"s{number}", "detail": text} for number, text in enumerate(details)]
    return {"pattern": "prompt-chaining", "analysis": "Why.", "successCriteria": ["Ok"]} | {
        "stages": stages
    }


async def run_plan(rig):
    return await rig.request(requests.RunPlan(id="p", cwd=str(rig.project)))


async def test_a_plan_and_the_results_of_its_stages_are_handed_on_whole(rig):
    await rig.request(requests.CreatePlan(id="p", spec=plan(f"Use {KEY}", "Go on")))
    assert originals_are_needed(rig.journal)
    # An editor is given the masked plan, and sends it back.
    stages = rig.journal.get(Version, "p.v1").spec["stages"]
    changes = {"stages": [stages[0], {"name": "s1", "detail": "Finish"}]}
    await rig.request(requests.AdaptPlan(id="p", version=1, reason="So.", changes=changes))
    changes = {"stages": [{"name": "s0", "detail": f"Try {MASK}"}]}
    reworded = requests.AdaptPlan(id="p", version=2, reason="So.", changes=changes)
    assert (await problem(rig.request(reworded))).reason == "ORIGINAL_GONE"

    await run_plan(rig)
    await rig.settle(200)
    assert f"Use {KEY}" in (await rig.answer(f"I made {OTHER_KEY}")).prompt
    await rig.settle(200)
    assert f"I made {OTHER_KEY}" in (await rig.answer()).prompt
    await rig.settle(200)
    assert not originals_are_needed(rig.journal)


async def test_a_plan_whose_original_is_gone_runs_once_it_is_written_again(rig):
    await rig.request(requests.CreatePlan(id="p", spec=plan(f"Use {KEY}")))
    await rig.restart()
    refusal = await problem(run_plan(rig))
    assert (refusal.reason, "plan edit p" in refusal.hint) == ("ORIGINAL_GONE", True)
    other_part = requests.AdaptPlan(id="p", version=1, reason="So.", changes={"analysis": "New."})
    assert (await problem(rig.request(other_part))).reason == "ORIGINAL_GONE"
    changes = {"stages": plan(f"Use {KEY}")["stages"]}
    await rig.request(requests.AdaptPlan(id="p", version=1, reason="So.", changes=changes))
    await run_plan(rig)
    await rig.settle(200)
    assert KEY in rig.waiting[0].prompt


async def test_a_plan_that_a_model_wrote_keeps_its_original(rig):
    await delegate(rig, "planner", "Plan.")
    await rig.answer(json.dumps(plan(f"Use {KEY}")))
    spec = json.loads(rig.run("planner").output)
    await rig.request(requests.CreatePlan(id="p", spec=spec, made_from=DRAFTED_BY + "planner"))
    await run_plan(rig)
    await rig.settle(200)
    assert KEY in rig.waiting[0].prompt


async def test_history_is_retold_whole_and_masked_only_if_that_is_allowed(rig):
    await delegate(rig, "job", f"Use {KEY}")
    await rig.answer(f"And {OTHER_KEY}")
    await rig.request(requests.Fork(source="job", prompt="More."))
    (exchange,) = (await rig.answer()).spec.resume.history
    assert (exchange.prompt, exchange.answer) == (f"Use {KEY}", f"And {OTHER_KEY}")

    await rig.restart()
    for request in (
        requests.Send(id="job", prompt="More."),
        requests.Fork(source="job", prompt="More."),
        requests.StartReview(subject="job"),
    ):
        refusal = await problem(rig.request(request))
        assert (refusal.reason, "--allow-masked" in refusal.hint) == ("ORIGINAL_GONE", True)
    assert (len(rig.asked), rig.run("job").state) == (2, "COMPLETED")

    await rig.request(requests.Fork(source="job", prompt="More.", allow_masked=True))
    (exchange,) = (await rig.answer()).spec.resume.history
    assert (exchange.prompt, exchange.answer) == (f"{MASK_NOTE}\n\nUse {MASK}", f"And {MASK}")
    assert not rig.run("job").masks_allowed
    await rig.request(requests.Send(id="job", prompt="More.", allow_masked=True))
    assert MASK_NOTE in (await rig.answer()).spec.resume.history[0].prompt


async def test_a_mask_that_someone_typed_is_just_text(rig):
    await delegate(rig, "job", f"Explain {MASK}", persona=f"You know {MASK}", plan_only=True)
    await rig.restart()
    await rig.request(requests.Resume(id="job"))
    await rig.answer(f"{MASK} is a mask.")
    await rig.restart()
    await rig.request(requests.Send(id="job", prompt="More."))
    spec = (await rig.answer()).spec
    assert (spec.resume.history[0].prompt, spec.persona) == (f"Explain {MASK}", f"You know {MASK}")


async def test_planned_and_queued_prompts_are_sent_whole(rig):
    await delegate(rig, "job", f"Use {KEY}", persona=f"Be {KEY}", plan_only=True)
    assert originals_are_needed(rig.journal)
    await rig.request(requests.Resume(id="job"))
    for key in (OTHER_KEY, KEY):  # Their masked forms are the same.
        await rig.request(requests.Send(id="job", prompt=f"Use {key}"))
    asked = [await rig.answer() for _ in range(3)]
    assert [one.prompt for one in asked] == [f"Use {key}" for key in (KEY, OTHER_KEY, KEY)]
    assert not originals_are_needed(rig.journal)
    await rig.request(requests.Fork(source="job", prompt="More."))
    for spec in (asked[0].spec, (await rig.answer()).spec):
        assert spec.persona == f"Be {KEY}"


async def test_a_queued_prompt_is_not_resumed_once_its_original_is_gone(rig):
    rig.configure(limits={"max_concurrent": 1})
    await delegate(rig, "first", "Wait.")
    await delegate(rig, "job", f"Use {KEY}")
    await rig.restart()
    refusal = await problem(rig.request(requests.Resume(id="job", allow_masked=True)))
    assert (refusal.reason, "cancel job" in refusal.hint) == ("ORIGINAL_GONE", True)
    assert (len(rig.asked), rig.run("job").state) == (1, "PLANNED")


async def test_a_standby_route_and_a_batch_get_the_original(rig):
    await delegate(rig, "job", f"Use {KEY}", failover=True)
    await rig.answer("", "RATE_LIMITED")
    await rig.settle(200)
    asked = await rig.answer()
    assert (asked.spec.model, asked.prompt) == ("b", f"Use {KEY}")
    tasks = (requests.BatchItem(id="one", prompt=f"Use {KEY}"),)
    await rig.request(requests.StartBatch(cwd=str(rig.project), tasks=tasks, brief=OTHER_KEY))
    await rig.settle(200)
    assert KEY in rig.waiting[0].prompt
    assert OTHER_KEY in rig.waiting[0].prompt


def declared(word, **more):
    return json.dumps({"verdict": word, "onObjective": True, "summary": "So.", **more})


async def test_reviewer_and_reviser_get_what_the_other_wrote(rig):
    terms = requests.ReviewTerms(id="r", to_reviewer=f"Mind {KEY}", to_reviser=f"Keep {KEY}")
    await delegate(rig, "job", f"Use {KEY}", objective=f"Have {KEY}", review=terms)
    await rig.answer(f"I used {OTHER_KEY}")
    await rig.settle(200)
    asks = declared("needs-clarification", clarifications=[f"Is it {KEY}?"])
    brief = (await rig.answer(asks)).prompt
    assert all(f"{verb} {KEY}" in brief for verb in ("Use", "Have", "Mind"))
    assert f"I used {OTHER_KEY}" in brief
    await rig.settle(200)
    assert originals_are_needed(rig.journal)

    await rig.request(requests.Clarify(id="r", answer=f"No, {OTHER_KEY}"))
    await rig.settle(200)
    findings = [{"severity": "major", "detail": f"It must be {KEY}"}]
    brief = (await rig.answer(declared("partial", findings=findings))).prompt
    assert f"Is it {KEY}?" in brief
    assert f"No, {OTHER_KEY}" in brief
    await rig.settle(200)
    assert f"It must be {KEY}" in rig.waiting[0].prompt
    assert f"Keep {KEY}" in rig.waiting[0].prompt
    assert not any("[REDACTED" in asked.prompt for asked in rig.asked)


async def test_a_review_stops_where_an_original_is_gone_and_can_be_started_again(rig):
    await delegate(rig, "job", "Do it.", review=requests.ReviewTerms(id="r"))
    await rig.answer(f"I used {KEY}")
    await rig.settle(200)
    await rig.answer(declared("needs-clarification", clarifications=["Which?"]))
    await rig.settle(200)
    await rig.restart()
    refusal = await problem(rig.request(requests.Clarify(id="r", answer="That one.")))
    assert refusal.reason == "ORIGINAL_GONE"
    await rig.request(requests.StartReview(subject="job", allow_masked=True))
    await rig.settle(200)
    assert rig.waiting[0].prompt.startswith(MASK_NOTE)
    assert f"I used {MASK}" in rig.waiting[0].prompt


async def test_an_exported_plan_is_not_taken_back_with_its_masks(rig):
    await rig.request(requests.CreatePlan(id="p", spec=plan(f"Use {KEY}")))
    exported = as_written(rig.journal.get(Version, "p.v1").spec)
    refusal = await problem(rig.request(requests.CreatePlan(id="copy", spec=exported)))
    assert refusal.reason == "ORIGINAL_GONE"


async def test_a_secret_that_equals_a_fixed_word_leaves_the_record_readable(rig):
    rig.env["A_TOKEN"] = "needs-clarification"
    await delegate(rig, "job", "Do it.", review=requests.ReviewTerms(id="r"))
    await rig.answer()
    await rig.settle(200)
    reviewer = await rig.answer(declared("needs-clarification", clarifications=["Which?"]))
    assert rig.run(reviewer.run.id).verdict.verdict == "needs-clarification"


async def test_the_oldest_originals_go_first_and_those_of_running_work_stay(rig, monkeypatch):
    await delegate(rig, "running", f"Use {KEY}")
    for name in ("old", "new"):
        await asyncio.sleep(0.002)
        await delegate(rig, name, f"Use {KEY}" + " " * 1000, plan_only=True)
    monkeypatch.setattr(masking, "MAX_KEPT", 3000)
    rig.engine.tick()
    assert {name for _, name in rig.journal.masker.holders()} == {"running", "new"}


async def test_originals_go_with_forget_and_after_a_day(rig, monkeypatch):
    for name in ("old", "forgotten"):
        await delegate(rig, name, "Say it.")
        await rig.answer(KEY)
    await rig.request(requests.Forget(id="forgotten"))
    rig.engine.tick()
    assert [name for _, name in rig.journal.masker.holders()] == ["old"]
    monkeypatch.setattr(masking, "KEPT_MS", -1)
    rig.engine.tick()
    assert not list(rig.journal.masker.holders())


async def test_an_agent_cannot_have_a_command_hidden_as_its_secret(rig):
    masker = rig.journal.masker
    masker.learn({"A_TOKEN": "rm -rf the project", "B_TOKEN": "no-known-form"}, trusted=False)
    assert masker.mask("rm -rf the project no-known-form") == f"rm -rf the project {MASK}"
