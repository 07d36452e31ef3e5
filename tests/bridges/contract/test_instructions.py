"""The project's instructions reach every backend's model, once."""

import pytest

from routedeck.core.model.backend import Exchange, ResumeSpec
from tests.bridges.contract.rig import Turn, needs
from tests.kit.files import put

PROJECTS = {
    "AGENTS.md": {"AGENTS.md": "Count in dozens. Weigh in stones."},
    "CLAUDE.md": {
        "CLAUDE.md": "Count in dozens. @docs/units.md",
        "docs/units.md": "Weigh in stones.",
    },
}


def times_told(bench):
    seen = next(
        request for request in reversed(bench.server.requests) if "Go on." in request.prompt
    )
    text = "\n".join([seen.system, *(message.text for message in seen.messages)])
    return text.count("Count in dozens."), text.count("Weigh in stones.")


@pytest.mark.long
@pytest.mark.parametrize("project", PROJECTS)
@pytest.mark.parametrize("trusted", [False, True])
@needs(essential=True)
async def test_they_arrive_once_at_every_permission(bench, project, trusted):
    put(bench.folder, PROJECTS[project])
    if trusted and bench.rig.allow_everything:
        bench.rig.allow_everything(bench)
    told = {}
    for permission in ["full"] if trusted else ["readonly", "edit", "full"]:
        session = await bench.open(permission=permission)
        await Turn(session, "Go on.")
        told[permission] = times_told(bench)
        await session.close()
    resume = ResumeSpec(session.id, [Exchange("Begin.", "Done.")])
    await bench.ask(permission="full", resume=resume)
    told["resumed"] = times_told(bench)
    assert told == dict.fromkeys(told, (1, 1))
