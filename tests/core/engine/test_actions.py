"""A row offers only what the engine accepts, and shows only evidence that the selector accepts."""

import pytest

from routedeck.core.model.requests import Clean, Dispose, Fork, Resume, Send, StartReview
from routedeck.core.views.views import Views
from tests.core.engine.test_clean import written
from tests.kit.problems import problem

REQUESTS = {
    "send": Send(id="job", prompt="More."),
    "resume": Resume(id="job"),
    "fork": Fork(source="job", prompt="Other."),
    "review": StartReview(subject="job"),
    **{how: Dispose(id="job", how=how) for how in ("apply", "undo", "discard")},
}


@pytest.mark.parametrize(
    ("worktree", "steps", "offered"),
    [
        (False, [], {"send", "fork", "review", "undo", "land"}),
        (False, ["undo"], {"send", "fork", "apply"}),
        (False, ["clean"], {"fork"}),
        (True, ["apply"], {"fork", "review", "undo", "land"}),
        (True, ["apply", "undo"], {"fork", "apply"}),
        (True, ["discard"], {"fork", "apply"}),
    ],
)
async def test_the_engine_refuses_what_a_row_does_not_offer(shop, worktree, steps, offered):
    await written(shop, "job", "new", worktree=worktree)
    for step in steps:
        await shop.request(Clean(days=0) if step == "clean" else REQUESTS[step])
    assert set(Views(shop.home).find("job").actions) == offered | (
        {"handover"} if "send" in offered else set()
    )
    for action in sorted(REQUESTS.keys() - offered):
        assert (await problem(shop.request(REQUESTS[action]))).exit_status == 3, action
    for action in offered & {"apply", "undo"}:
        await shop.request(REQUESTS[action])


@pytest.mark.parametrize("answer", ["", "An answer."])
async def test_a_reader_can_be_reviewed_only_if_it_answered(shop, answer):
    await shop.delegate("job")
    (await shop.turn()).say(answer).end("PROVIDER_ERROR")
    await shop.ended("job")
    assert ("review" in Views(shop.home).find("job").actions) == bool(answer)


@pytest.mark.parametrize("change", ["'$.duration_ms', 7777", "'$.probes', 'unreadable'"])
async def test_a_route_with_altered_evidence_is_shown_as_damaged(shop, change):
    await written(shop, "job", "new")
    views, route = Views(shop.home), shop.run("job").route.id
    assert views.find(route).state == "qualified"
    shop.journal.database.execute(
        f"UPDATE records SET facts = json_set(facts, {change}) WHERE kind = 'evidence'"
    )
    assert (views.find(route).state, views.find(route).probes) == ("damaged", {})
    refused = await problem(shop.delegate("next", probe=False))
    assert "probe result was altered" in refused.message + str(refused.details)
