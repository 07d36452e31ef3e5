"""An agent's own commands in a worktree run the worktree's code."""

from routedeck.core.changes.checkout import environment_in
from tests.bridges.contract.rig import attempt, needs
from tests.core.changes.environments.venvs import CODE, SOURCE, editable
from tests.core.changes.repos import Repo, write


async def run_in_a_worktree(bench, permission):
    repo = Repo(bench.home.parent / "user")
    repo.commit({SOURCE: CODE, "pyproject.toml": ""})
    prefix = editable(repo.base / "env", repo.root)
    # Some agents start a login shell, or read the startup files themselves.
    activate = f"export VIRTUAL_ENV={prefix} PATH={prefix}/bin:$PATH\n"
    write(bench.home, {".profile": activate, ".bashrc": activate})
    env = bench.env | {
        "SHELL": "/bin/bash",
        "VIRTUAL_ENV": str(prefix),
        "PATH": f"{prefix}/bin:{bench.env['PATH']}",
    }
    repo.env |= env
    bench.host.allows = lambda _proposal: True
    worktree = repo.work.make_worktree(repo.root)

    moved = environment_in(worktree, env)
    session = await bench.open(cwd=worktree, checkout=repo.root, env=moved, permission=permission)
    turn = await attempt(bench, session, "Run it.", [bench.rig.shell("shop; printenv VIRTUAL_ENV")])
    assert str(worktree / SOURCE) in turn.results[0]
    assert moved["VIRTUAL_ENV"] in turn.results[0]


@needs("full", only=["api-openai", "codex"])
async def test_at_full(bench):
    await run_in_a_worktree(bench, "full")


@needs("edit", only=["claude"])
async def test_with_approval(bench):
    await run_in_a_worktree(bench, "edit")
