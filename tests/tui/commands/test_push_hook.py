"""The pre-push review, through real pushes to a bare remote."""

import os
import re
import subprocess

import pytest

from routedeck.core.changes.push_hook import PushHook, ranges_to_review
from tests.kit.git import git
from tests.kit.sandbox import verdict

OWN_HOOK = '#!/bin/sh\n. "${0%/*}/shared.sh"\n'
SHARED = 'echo "${0##*/} $1" >> "$HOME/log"; cat >> "$HOME/log"; test ! -e "$HOME/refuse"\n'
LAYOUTS = {
    "default": (".git/hooks", None),
    "tracked": (".githooks", ".githooks"),
    "husky": (".husky/_", ".husky/_"),
    "linked": ("hooks", None),
}


@pytest.fixture
def shop(sandbox):
    git(sandbox, "init", "-q", "--bare", "../remote")
    git(sandbox, "init", "-qb", "main")
    git(sandbox, "remote", "add", "origin", "../remote")
    commit(sandbox, "first")
    return sandbox


def commit(shop, name):
    (shop.project / name).write_text(f"{name}\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", name)
    return git(shop, "rev-parse", "HEAD").strip()


def push(shop, *refs, passes=True):
    argv = ["git", "push", "origin", *refs]
    done = subprocess.run(argv, cwd=shop.project, env=shop.env, capture_output=True, text=True)
    assert (done.returncode == 0) == passes, done
    return done.stdout + done.stderr


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def state(shop):
    return {
        path: (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in shop.project.rglob("*")
        if not {"objects", "refs", "logs"} & {*path.parts}
    }


def install(shop):
    """With a stand-in for routedeck, which logs its input."""
    script = 'echo review >> "$HOME/log"; cat >> "$HOME/log"'
    PushHook(shop.project, shop.env).install([str(shop.bin / "sh"), "-c", script], [])


def test_a_push_is_reviewed_once_and_stopped_by_a_finding(shop, model_server):
    shop.add_api("judge", model_server, "south")
    found = [{"severity": "major", "detail": "A bug.", "file": "bug", "line": 1}]
    model_server.script = lambda c: verdict("partial", findings=found * ("+bug" in c.prompt))
    shop.run("hook", "install")
    (shop.bin / "routedeck").unlink()
    push(shop, "main")
    assert "+first" in model_server.requests[-1].prompt

    git(shop, "switch", "-qc", "topic")
    commit(shop, "bug")
    assert "\nbug:1: major: A bug." in push(shop, "topic", passes=False)
    assert "+first" not in model_server.requests[-1].prompt
    asked = len(model_server.requests)
    assert "Reusing" in push(shop, "topic:other", passes=False)
    push(shop, "main:copy")
    git(shop, "switch", "-q", "main")
    git(shop, "commit", "--allow-empty", "-qm", "Nothing")
    push(shop, "main", ":copy")
    assert len(model_server.requests) == asked

    # Other terms need another verdict, and a review without one is not reused.
    shop.run("hook", "install", "--author", "north")
    model_server.script = lambda seen: "Fine."
    assert "no verdict" in push(shop, "topic", passes=False)
    model_server.script = lambda seen: verdict("partial", findings=found)
    (finding,) = re.findall(r"A bug\. \[(.*)\]", push(shop, "topic", passes=False))
    shop.run("dismiss", finding, "--reason", "It is meant.")
    assert "Reusing" in push(shop, "topic")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_users_hooks_keep_working_and_removal_leaves_no_trace(shop, layout):
    folder, setting = LAYOUTS[layout]
    for name, text in (("pre-push", OWN_HOOK), ("pre-commit", OWN_HOOK), ("shared.sh", SHARED)):
        write(shop.project / folder / name, text)
    tip = commit(shop, "second")
    if setting:
        git(shop, "config", "core.hooksPath", setting)
    elif layout == "linked":
        (shop.project / ".git/hooks").rename(shop.folder / "samples")
        (shop.project / ".git/hooks").symlink_to("../hooks")
    before, log = state(shop), shop.user / "log"
    install(shop)
    install(shop)
    if layout == "husky":
        git(shop, "config", "core.hooksPath", setting)  # as each `npm install` does
    assert git(shop, "status", "--porcelain") == ""

    log.write_text("")
    (shop.user / "refuse").touch()
    push(shop, "main", passes=False)
    refs = f"refs/heads/main {tip} refs/heads/main {'0' * 40}\n"
    assert log.read_text() == f"pre-push origin\n{refs}"
    (shop.user / "refuse").unlink()
    log.write_text("")
    push(shop, "main")
    git(shop, "hook", "run", "pre-commit")
    assert log.read_text() == f"pre-push origin\n{refs}review\n{refs}pre-commit \n"

    assert PushHook(shop.project, shop.env).remove()
    index = shop.project / ".git/index"
    assert state(shop) | {index: None} == before | {index: None}


def test_pre_commit_installed_again_calls_each_hook_once(shop):
    hooks, log = shop.project / ".git/hooks", shop.user / "log"
    manager = '#!/bin/sh\necho manager >> "$HOME/log"; "${0%/*}/pre-push.legacy" "$@"\n'
    write(hooks / "pre-push", manager)
    write(hooks / "pre-push.legacy", '#!/bin/sh\necho own >> "$HOME/log"\n')
    before = state(shop)
    install(shop)
    (hooks / "pre-push").rename(hooks / "pre-push.legacy")
    write(hooks / "pre-push", manager)
    push(shop, "main")
    assert log.read_text().split()[:3] == ["manager", "own", "review"]
    PushHook(shop.project, shop.env).remove()
    assert state(shop) == before


def test_which_commits_of_a_push_are_reviewed(shop):
    none = "0" * 40

    def reviewed(*updates):
        pushed = "".join(
            f"HEAD@{{1 day ago}} {new} refs/{ref} {old}\n" for new, ref, old in updates
        )
        ranges = ranges_to_review(shop.project, pushed, shop.env | {"PATH": os.defpath})
        return [git(shop, "diff", "--name-only", one).split() for one in ranges]

    push(shop, "main")
    git(shop, "switch", "-qc", "topic")
    old, new = commit(shop, "a"), commit(shop, "b")
    git(shop, "tag", "-am", "v1", "v1", old)
    tag, blob = git(shop, "rev-parse", "v1", "HEAD:a").split()
    assert reviewed((none, "heads/gone", old), (blob, "tags/key", none)) == []
    assert reviewed((tag, "tags/v1", none)) == [["a"]]
    assert reviewed((new, "heads/topic", old)) == [["b"]]
    several = (tag, "tags/v1", none), (new, "heads/x", none), (new, "heads/y", "1" * 40)
    assert reviewed(*several) == [["a", "b"]]

    git(shop, "switch", "-q", "main")
    commit(shop, "theirs")
    push(shop, "main")
    git(shop, "rebase", "-q", "main", "topic")
    assert reviewed((commit(shop, "c"), "heads/topic", new)) == [["a", "b", "c"]]


def test_land_still_runs_the_users_commit_hooks_and_not_the_changes(shop):
    write(shop.project / ".githooks/pre-commit", '#!/bin/sh\necho yours >> "$HOME/log"\n')
    commit(shop, "second")
    for setting in ("core.hooksPath .githooks", "user.name T", "user.email t@example.com"):
        git(shop, "config", *setting.split())
    install(shop)
    shop.add_stand_in("author", "north")
    task = "DO:write .githooks/pre-commit true"
    shop.run("delegate", task, "--id", "work", "--permission", "full", "--worktree")
    shop.run("land", "work")
    assert (shop.user / "log").read_text() == "yours\n"
