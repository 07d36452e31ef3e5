"""Landing beside the user's own work, hooks and settings."""

import pytest

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.structs import replace
from routedeck.core.model import requests
from routedeck.core.rules.commit_message import default_message
from tests.core.changes.repos import LINES, edited, on_disk, write

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


async def test_only_the_runs_hunks_are_committed_and_the_users_stay_as_they_were(project):
    write(project.project, {"a": edited(1)})
    project.git("add", "a")
    write(project.project, {"a": edited(1, 7), "notes": "mine"})
    (project.project / "a").chmod(0o600)
    await project.change("apart", {"a": edited(1, 7, 13), "out.log": "x"})
    await project.change("here", {"a": edited(1, 7, 20), "c": "c"}, worktree=False)
    assert await project.land("apart", "here") == (["apart", "here"], {})
    assert project.git("show", "HEAD~:a") == edited(13)
    assert project.git("show", "HEAD:a") == edited(13, 20)
    assert project.git("show", ":a") == edited(1, 13, 20)
    assert project.repo.read("a") == edited(1, 7, 13, 20)
    assert project.status() == ["MM a", "?? notes"]
    assert (project.project / "a").stat().st_mode & 0o777 == 0o600
    assert project.result["landed"][0]["kept"][0].endswith("out.log")


async def test_a_run_that_would_overwrite_or_needs_uncommitted_work_is_held_back(project):
    await project.change("edit", {"a": edited(5)})
    await project.change("new", {"c": "theirs"})
    write(project.project, {"a": LINES.replace("line 5", "staged")})
    project.git("add", "a")
    write(project.project, {"a": LINES, "c": "mine", "b": "mine\n"})
    await project.change("builds", {"b": "mine, improved\n"})
    before = on_disk(project.project), project.git("ls-files", "--stage")
    reasons = {"edit": "WOULD_OVERWRITE", "new": "WOULD_OVERWRITE", "builds": "NEEDS_UNCOMMITTED"}
    assert await project.land(*reasons) == ([], reasons)
    assert (on_disk(project.project), project.git("ls-files", "--stage")) == before


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
async def test_edits_hidden_from_git_are_neither_checked_nor_committed(project, flag):
    await project.change("one", {"a": edited(1)}, checks=("cat b > $LOG",))
    write(project.project, {"a": edited(20), "b": "mine\n"})
    project.git("update-index", flag, "a", "b")
    assert await project.land("one") == (["one"], {})
    assert (project.log.read_text(), project.git("show", "HEAD:a")) == ("b\n", edited(1))
    assert (project.repo.read("a"), project.repo.read("b")) == (edited(1, 20), "mine\n")
    assert project.status() == []


async def test_the_checks_see_what_the_users_hooks_rewrote(project):
    project.git("config", "core.hooksPath", "hooks")
    # As under pre-commit, which fails once it has rewritten a file.
    project.hook("pre-commit", "grep -q tidy c || { echo tidy >> c; exit 1; }", "hooks")
    project.hook("commit-msg", 'echo "On: $(git branch --show-current)" >> "$1"', "hooks")
    await project.change("one", {"c": "c\n"}, checks=("cat c > $LOG",))
    await project.request(requests.Dispose(id="one", how="apply"))
    assert await project.land("one") == (["one"], {})
    assert project.log.read_text() == project.repo.read("c") == "c\ntidy\n"
    assert ("On: main" in project.git("log", "-1"), project.status()) == (True, ["?? hooks/"])

    project.hook("pre-commit", "echo Not on Fridays; exit 1", "hooks")
    await project.change("two", {"d": ""})
    assert await project.land("two") == ([], {"two": "COMMIT_FAILED"})
    assert "Not on Fridays" in project.row("two").held_back.message


async def test_identity_signing_filters_and_line_endings_are_the_users(project, tmp_path):
    signer = tmp_path / "signer"
    signer.write_text(
        "#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo sealed"
    )
    signer.chmod(0o755)
    settings = f"[user]\nname = At Work\n[commit]\ngpgSign = true\n[gpg]\nprogram = {signer}\n"
    (tmp_path / "work").write_text(settings)
    project.git(
        "config", "--global", f"includeIf.gitdir:{project.project}/.path", tmp_path / "work"
    )
    for way in ("clean", "smudge"):
        project.git("config", f"filter.rot.{way}", "tr a-zA-Z n-za-mN-ZA-M")
    project.repo.commit({".gitattributes": "secret filter=rot\na eol=crlf\n"})
    await project.change("one", {"secret": "abc", "a": edited(20)})
    project.git("checkout", "-qb", "other")
    project.repo.commit({"a": "top\n" + LINES})
    project.git("checkout", "-q", "main")
    assert await project.land("one", onto="other") == (["one"], {})
    assert project.git("cat-file", "blob", "other:secret") == "nop"
    assert project.git("cat-file", "blob", "other:a") == "top\n" + edited(20)
    commit = project.git("cat-file", "commit", "other")
    assert "author At Work" in commit and "gpgsig sealed" in commit
    assert not (project.project / "secret").exists()


async def test_a_branch_that_is_checked_out_elsewhere_gets_its_files_there(project, tmp_path):
    project.git("worktree", "add", "-b", "side", tmp_path / "side")
    await project.change("one", {"b": None, "b/inner": "x"})
    assert await project.land("one", onto="side") == (["one"], {})
    assert (tmp_path / "side/b/inner").read_text() == "x"
    assert project.git("status", "--porcelain", cwd=tmp_path / "side") == ""
    assert (project.subjects(), project.status()) == (["Start"], [])


async def test_the_first_commit_of_a_repository_can_be_landed(empty):
    await empty.change("one", {"a": "a"})
    assert await empty.land("one") == (["one"], {})
    assert (empty.subjects(), empty.status(), empty.repo.read("a")) == (["Do one"], [], "a")


async def test_a_locked_index_changes_nothing(project):
    await project.change("one", {"a": edited(1), "new/c": ""})
    (project.project / ".git/index.lock").touch()
    assert await project.land("one") == ([], {"one": "GIT_BUSY"})
    assert (project.subjects(), project.status()) == (["Start"], [])


async def test_what_cannot_be_landed_on_is_refused(project):
    async def refused(**terms):
        with pytest.raises((Refusal, BadInput)) as raised:
            await project.land("one", **terms)
        return raised.value.reason

    await project.change("one", {"c": ""})
    assert await refused(onto="nowhere") == "UNKNOWN_BRANCH"
    assert await refused(branch="main") == "BRANCH_EXISTS"
    assert await refused(branch="--force") == await refused(branch="a..b") == "INVALID_INPUT"
    assert await refused(messages={"one": f"Use {TOKEN}"}) == "INVALID_INPUT"
    with pytest.raises(AssertionError):
        project.git("rebase", "--root", "--exec", "false")
    assert await refused() == await refused(onto="main") == "GIT_BUSY"
    project.git("rebase", "--quit")
    assert await refused() == "DETACHED_HEAD"
    assert await project.land("one", branch="side") == (["one"], {})


async def test_the_message_is_the_task_without_its_secrets(project):
    await project.change("one", {"c": ""})

    def message(prompt):
        masked = project.journal.masker.mask(prompt)
        return default_message(replace(project.run("one"), prompt=masked))

    assert message("Please round totals. Use e.g. Decimal.") == "Round totals\n\nUse e.g. Decimal."
    assert message(f"Call the API\nThe key is {TOKEN}") == "Call the API"
    assert message(TOKEN) == "Add the changes of one"
    long = "Round every total to the cent, so that the invoices agree with the bank's statements"
    subject, _, *body = message(long).split("\n")
    assert (subject, " ".join(body)) == ("Round every total to the cent", long)
