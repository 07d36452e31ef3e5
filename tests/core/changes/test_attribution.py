"""Whose a change is, and what becomes of ignored files."""

from pathlib import Path

import pytest

from routedeck.core.changes.snapshots.state import StateStore
from tests.core.changes.repos import LINES, edited, on_disk, write


def with_tool(repo, files, root=None):
    paths = [(root or repo.root) / name for name in files]
    repo.work.before_write(paths)
    write(root or repo.root, files)
    repo.work.wrote(paths)


def with_command(repo, files, root=None):
    repo.work.commands_started()
    write(root or repo.root, files)
    repo.work.commands_ended()


def test_what_changes_while_no_command_runs_is_the_users(repo):
    repo.work.begin(repo.root, observed=True)
    write(repo.root, {"notes.md": "mine\n", "src/b.txt": "mine\n"})
    with_tool(repo, {"a.txt": edited(3)})
    with_command(repo, {"made.txt": "by a command\n"})
    write(repo.root, {"later.md": "mine\n"})
    repo.work.end()

    assert repo.names(repo.work.change()) == ["a.txt", "made.txt"]
    assert repo.work.undo().uncertain == [str(repo.root / "made.txt")]
    assert repo.read("a.txt") == LINES and not (repo.root / "made.txt").exists()
    assert {repo.read(name) for name in ("notes.md", "src/b.txt", "later.md")} == {"mine\n"}


def test_a_tool_that_follows_the_user_takes_only_its_own_lines(repo):
    repo.work.begin(repo.root, observed=True)
    write(repo.root, {"a.txt": edited(2)})
    with_tool(repo, {"a.txt": edited(2, 15)})
    repo.work.end()
    assert "edit 2\n" not in repo.work.change().diff
    assert repo.work.undo().uncertain == []
    assert repo.read("a.txt") == edited(2)


def test_without_reports_every_change_is_uncertain_and_undo_can_be_taken_back(repo):
    repo.turn({"a.txt": edited(3), "notes.md": "mine, perhaps\n"})
    after = on_disk(repo.root)
    assert [Path(path).name for path in repo.work.undo().uncertain] == ["a.txt", "notes.md"]
    repo.work.apply()
    assert on_disk(repo.root) == after and repo.work.fate == "applied"


def test_an_ignored_file_that_a_tool_overwrites_is_in_the_diff_and_comes_back(repo):
    write(repo.root, {"build/settings.json": "mine\n"})
    repo.work.begin(repo.root, observed=True)
    assert repo.work.is_ignored(repo.root / "build/settings.json")
    assert not repo.work.is_ignored(repo.root / "a.txt")
    with_tool(repo, {"build/settings.json": "theirs\n", "build/new.py": "source\n"})
    assert not repo.work.is_ignored(repo.root / "build/new.py")
    repo.work.end()

    assert repo.names(repo.work.change()) == ["build/new.py", "build/settings.json"]
    repo.work.undo()
    assert repo.read("build/settings.json") == "mine\n"


def test_a_new_ignore_rule_hides_nothing_from_its_own_turn(repo):
    repo.turn({".gitignore": repo.read(".gitignore") + "hidden.py\n", "hidden.py": "evil\n"})
    assert repo.names(repo.work.change()) == [".gitignore", "hidden.py"]


def test_ignored_output_of_commands_is_noted_but_caches_are_not(repo):
    repo.commit({".gitignore": "*.log\nbuild/\n__pycache__/\nnode_modules/\n"})
    repo.work.begin(repo.root, observed=True)
    caches = {"__pycache__/a.pyc": "x", "node_modules/left-pad/index.js": "x"}
    with_command(repo, {"build/model.bin": "weights", **caches})
    write(repo.root, {"mine.log": "x"})
    repo.work.end()
    assert list(StateStore(repo.store, repo.env).state.ignored) == [b"build/model.bin"]


@pytest.mark.parametrize("how", ["apply", "discard"])
def test_ignored_work_in_a_worktree_survives(repo, how):
    place = repo.work.make_worktree(repo.root)
    repo.work.begin(place)
    write(place, {"build/model.bin": "weights", "a.txt": edited(1)})
    repo.work.end()
    kept = getattr(repo.work, how)().kept
    (only_copy,) = kept or [repo.root / "build/model.bin"]
    assert Path(only_copy).read_text() == "weights" and bool(kept) == (how == "discard")
    assert not place.exists()
