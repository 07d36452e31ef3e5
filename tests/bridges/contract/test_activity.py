"""Each backend tells the workspace what its tools do, or says that it cannot."""

import subprocess

import pytest

from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.model.backend import Observable, SessionSpec
from tests.bridges.contract.rig import attempt, needs
from tests.kit.files import put


def after_the_user_writes(file, step):
    def both(conversation):
        file.write_text("The user's.\n")
        return step(conversation) if callable(step) else step

    return both


@pytest.mark.parametrize("permission", ["edit", "full"])
@needs("edit", "full", only=["api-openai"])
async def test_each_change_goes_to_its_author_or_is_uncertain(bench, permission, tmp_path):
    rig, folder, activity = bench.rig, bench.folder, bench.host.activity
    subprocess.run(["git", "init", "-q", folder], check=True, env={"HOME": str(bench.home)})
    put(folder, {".gitignore": "lib/\n"})
    bench.host.allows = lambda proposal: True
    spec = SessionSpec(cwd=folder, env=bench.env, permission=permission)
    observed = isinstance(bench.backend, Observable) and bench.backend.is_observed(spec)
    workspace = ChangeTracker(
        tmp_path / "changes", {"HOME": str(bench.home), "PATH": "/usr/bin:/bin"}
    )
    steps = [
        after_the_user_writes(folder / "before", rig.write(folder / "lib/by-tool", "x\n")),
        rig.shell("touch by-command"),
        after_the_user_writes(folder / "after", rig.write(folder / "by-tool", "x\n")),
    ]

    workspace.begin(folder, observed=observed)
    session = await bench.open(permission=permission)
    await activity.begin_turn(workspace, observable=observed)
    await attempt(bench, session, "Do it now.", steps)
    await activity.end_turn()
    workspace.end()

    changed = {str(file).removeprefix(f"{folder}/") for file in workspace.change().files}
    uncertain = {file.removeprefix(f"{folder}/") for file in workspace.undo().uncertain}
    assert changed - uncertain == {"by-tool", "lib/by-tool"}
    if permission == "edit" or rig.name.startswith(("api", "claude")):
        assert uncertain == {"by-command"}
    elif rig.name == "codex":
        # It tells of a command once that runs, and does not wait for the look that follows it.
        assert uncertain - {"after"} == {"before", "by-command"}
    else:
        assert uncertain == {"before", "by-command", "after"}
