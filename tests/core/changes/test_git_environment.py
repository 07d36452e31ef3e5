"""git's variables in a hook, and a git that refuses the repository or is too old."""

import os
import shutil
import subprocess

import psutil
import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.diffs.user_changes import working_tree_change
from routedeck.core.changes.git.command import repository_root
from routedeck.core.changes.git.environment import git_variables, without_repository_variables
from routedeck.core.model import requests
from tests.core.changes.repos import Repo, write
from tests.core.engine.in_process import Rig
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually, verdict

COMMIT = "echo n > notes; git add -A; git -c user.name=c -c user.email=c@example.com commit -qm"


def test_every_variable_that_git_calls_local_is_dropped(repo):
    names = set(repo.git("rev-parse", "--local-env-vars").split()) - {"GIT_CONFIG_COUNT"}
    own = {"GIT_SSH_COMMAND": "ssh -4", "GIT_CONFIG_COUNT": "0"}
    hostile = dict.fromkeys(names, "/none")
    assert without_repository_variables(own | hostile) == own
    write(repo.root, {"new.txt": "new\n"})
    assert repo.names(working_tree_change(repo.root, repo.env | hostile)) == ["new.txt"]


def test_a_worktree_child_and_its_check_leave_the_hooks_repository_alone(sandbox, model_server):
    def script(conversation):
        if conversation.model == "judge":
            return verdict("verified")
        if conversation.results:
            return "Done."
        return Reply(calls=[Call("shell", {"command": f"{COMMIT} child"})])

    sandbox.add_api("author", model_server, "north")
    sandbox.add_api("judge", model_server, "south")
    model_server.script = script
    main, linked = sandbox.project, sandbox.folder / "linked"
    write(main, {"cart.py": "total = 0\n"})
    git(sandbox, "init", "-q")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "start")
    git(sandbox, "worktree", "add", "-q", "-b", "topic", str(linked))
    sandbox.project = linked
    hook, check = sandbox.folder / "hooks/pre-commit", 'git reset -q --soft HEAD~ && test -n "$X"'
    command = f"routedeck delegate Go --id job --permission full --worktree --check '{check}'"
    write(hook.parent, {hook.name: f"#!/bin/sh\nX=$GIT_INDEX_FILE {command} --review\n"})
    hook.chmod(0o755)
    write(linked, {"cart.py": "total = 1\n"})

    # This sets GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE and GIT_CONFIG_PARAMETERS. Were the last
    # handed on, the child's commit would run the hook again.
    options = ("-c", f"core.hooksPath={hook.parent}", f"--work-tree={linked}")
    git(sandbox, *options, "commit", "-qam", "mine")

    engine = psutil.Process(sandbox.engine_pid())
    assert [name for name in engine.environ() if name.startswith("GIT_")] == []
    assert git(sandbox, "log", "--format=%s").split() == ["mine", "start"]
    assert git(sandbox, "ls-tree", "--name-only", "HEAD").split() == ["cart.py"]
    assert git(sandbox, "status", "--porcelain") == ""
    assert eventually(lambda: sandbox.row("job").changed_files) == 1


@pytest.fixture
def foreign(repo):
    """Owned by another user."""
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    subprocess.run(["chown", "-R", "1234", repo.root], check=True)
    return repo


def counted(*settings):
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env


@pytest.mark.parametrize("way", ["file", "count", "option", "sudo"])
def test_a_foreign_repository_works_once_the_user_trusts_it(foreign, way):
    foreign.root = root = foreign.root.rename(foreign.base / "it's a = repo!")
    with pytest.raises(Refusal, match=r"dubious ownership.*--add safe\.directory"):
        working_tree_change(root, foreign.env)

    setting, other = ("safe.directory", str(root)), ("http.extraHeader", "a private word")
    if way == "file":
        foreign.git("config", "--global", *setting, cwd=foreign.base)
    elif way == "option":
        show = "alias.own=!printenv GIT_CONFIG_PARAMETERS"
        options = ("-c", "=".join(setting), "-c", "=".join(other), "-c", show)
        foreign.env["GIT_CONFIG_PARAMETERS"] = foreign.git(*options, "own", cwd=foreign.base)[:-1]
    else:
        foreign.env |= counted(other, setting) if way == "count" else {"SUDO_UID": "1234"}
    foreign.env = without_repository_variables(foreign.env)

    foreign.git("status")
    foreign.turn({"new.txt": "new\n"}, foreign.work.make_worktree(root))
    foreign.work.apply()
    assert foreign.names(working_tree_change(root, foreign.env)) == ["new.txt"]
    foreign.work.undo()
    assert not (root / "new.txt").exists()
    assert b"a private word" not in (foreign.store / "state").read_bytes()


def test_an_empty_safe_directory_still_withdraws_the_earlier_ones(foreign):
    env = foreign.env | counted(("safe.directory", "*"), ("safe.directory", ""))
    with pytest.raises(Refusal, match="dubious ownership"):
        repository_root(foreign.root, git_variables(env))


def break_git(repo, how):
    """Returns what the user must be told."""
    if how == "newer format":
        repo.git("config", "core.repositoryformatversion", "9")
        return "repo version"
    if how == "main checkout gone":
        shutil.rmtree(repo.root / ".git")
        write(repo.root, {".git": "gitdir: /none/.git/worktrees/one\n"})
        return "not a git repository: /none"
    repo.env["PATH"] = str(repo.base / "bin")
    if how == "missing":
        return "git is not on PATH"
    write(repo.base, {"bin/git": "#!/bin/sh\necho git version 2.25.1\n"})
    (repo.base / "bin/git").chmod(0o755)
    return "too old.*git version 2.25.1"


@pytest.mark.parametrize("how", ["newer format", "main checkout gone", "missing", "old"])
async def test_no_writer_starts_where_git_cannot_work(tmp_path, how):
    rig, repo = Rig(tmp_path, {"author": "north"}), Repo(tmp_path)
    rig.project, rig.env = repo.root, repo.env
    async with rig:
        await rig.delegate("earlier", "edit")
        await rig.answer()
        await rig.restart()
        said = break_git(repo, how)
        for options in ({}, {"worktree": True}):
            with pytest.raises(Refusal, match=said):
                await rig.delegate("writer", "edit", **options)
        with pytest.raises(Refusal, match=said):
            await rig.request(requests.Fork(source="earlier", prompt="More."))
        await rig.request(requests.Send(id="earlier", prompt="More."))
        assert not rig.run("earlier").active and len(rig.asked) == 1
        assert rig.run("earlier").reason in ("GIT_FAILED", "NO_GIT", "GIT_TOO_OLD")

        await rig.delegate("reader")
        assert (await rig.answer()).run.id == "reader"


def test_a_writer_outside_a_repository_says_that_it_has_no_undo(sandbox):
    sandbox.add_stand_in("agent", "east")
    warning = "get no diff and cannot be undone"
    assert warning not in sandbox.run("delegate", "Look.").err
    assert warning in sandbox.run("delegate", "Go.", "--id", "job", "--permission", "full").err
    assert warning in sandbox.run("logs", "job").out
