import os
import shutil

import pytest

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.changes.diffs.builder import DIFF_LIMIT
from routedeck.core.changes.git.command import repository_root
from routedeck.core.changes.git.object_store import FILE_LIMIT
from routedeck.core.changes.tracker import ChangeTracker
from tests.core.changes.repos import LINES, Repo, edited, on_disk, write


def test_only_the_turns_own_work_is_recorded(repo):
    write(repo.root, {"a.txt": edited(1), "notes.txt": "mine\n"})
    repo.turn({"a.txt": edited(1, 10), "new.txt": "new\n", "x.log": "noise", "pic": b"\0\1"})
    first = repo.work.change()
    write(repo.root, {"a.txt": edited(1, 10, 15), "src/b.txt": "mine\n"})
    repo.turn({"a.txt": edited(1, 10, 15, 20)})

    change = repo.work.change()
    assert repo.names(change) == ["a.txt", "new.txt", "pic"]
    assert (change.added, change.removed) == (3, 2)
    added = [line for line in change.diff.splitlines() if line[0] == "+" and line[:3] != "+++"]
    assert added == ["+edit 10", "+edit 20", "+new"]
    assert "['pic': added; content left out: binary]" in change.diff
    later = repo.work.change(since=first.snapshot_id)
    assert (repo.names(later), later.added, later.snapshot_id) == (["a.txt"], 1, change.snapshot_id)
    assert repo.work.change(since=change.snapshot_id).files == ()

    repo.work.undo()
    assert (repo.read("a.txt"), repo.read("src/b.txt")) == (edited(1, 15), "mine\n")


def test_an_edit_between_turns_to_the_same_lines_is_not_the_childs(repo):
    repo.turn({"a.txt": "first\n"})
    write(repo.root, {"a.txt": "mine\n"})
    repo.turn({"a.txt": "mine\nsecond\n"})
    diff = repo.work.change().diff
    assert "+first" in diff and "+second" in diff and "+mine" not in diff
    with pytest.raises(Refusal, match=r"a\.txt"):
        repo.work.undo()
    assert repo.read("a.txt") == "mine\nsecond\n"


def test_an_unused_store_is_empty_and_stays_absent(repo):
    repo.work.end()
    change = repo.work.change()
    assert (change.files, repo.work.patch()) == ((), b"")
    assert not repo.store.exists()
    repo.turn({"n": "n\n"})
    assert repo.names(repo.work.change(since=change.snapshot_id)) == ["n"]
    with pytest.raises(BadInput):
        repo.work.change(since="nonsense")


def test_an_engine_with_no_environment_ends_the_turn_with_the_users_ignores(repo):
    write(repo.base, {".config/git/ignore": "*.swp\n"})
    repo.work.begin(repo.root / "src")
    write(repo.root, {"a.swp": "x", "n": "n\n"})
    repo.work.begin(repo.root / "src")
    for _ in range(2):
        ChangeTracker(repo.store, {}).end()
    assert repo.names(repo.work.change()) == ["n"]


def test_the_child_may_commit_and_switch_branches(repo):
    repo.work.begin(repo.root)
    repo.git("switch", "-c", "other")
    repo.commit({"a.txt": edited(3)})
    repo.work.end()
    repo.work.undo()
    assert repo.read("a.txt") == LINES
    assert repo.git("branch", "--show-current") == "other\n"


def test_changed_ignore_rules_neither_expose_nor_lose_files(repo):
    write(repo.root, {".env": "secret", "build/o": "o", "logs/x.log": "x", "notes": "mine"})
    write(repo.root, {"deep/er/y.log": "y", "mixed/z.log": "z", "mixed/z": "z"})
    before = on_disk(repo.root)
    repo.turn({".gitignore": "notes\n", "logs/new.py": "new\n"})
    assert repo.names(repo.work.change()) == [".gitignore", "logs/new.py"]
    repo.work.undo()
    assert on_disk(repo.root) == before


def test_the_record_outlives_the_users_objects(repo):
    repo.turn({"a.txt": edited(2)})
    shutil.rmtree(repo.root / ".git")
    repo.work.undo()
    assert repo.read("a.txt") == LINES


def test_content_pruned_during_the_turn_is_reported(repo):
    repo.commit({"a.txt": LINES * 10_000})  # A small file would be read, and not borrowed.
    repo.work.begin(repo.root)
    shutil.rmtree(repo.root / ".git")
    repo.git("init")
    write(repo.root, {"a.txt": "new\n"})
    repo.work.end()
    assert repo.names(repo.work.change()) == ["a.txt"]
    with pytest.raises(Refusal, match="no copy"):
        repo.work.undo()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree", "--split-index"])
def test_index_flags_hide_nothing(repo, flag):
    repo.git("update-index", flag, "a.txt")
    write(repo.root, {"a.txt": edited(1)})
    repo.turn({"a.txt": edited(1, 9)})
    repo.work.undo()
    assert repo.read("a.txt") == edited(1)


def test_an_edit_that_keeps_size_and_time_is_seen(repo):
    status = (repo.root / "a.txt").stat()
    repo.work.begin(repo.root)
    write(repo.root, {"a.txt": edited(1)})
    os.utime(repo.root / "a.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    repo.work.end()
    assert repo.work.change().added == 1


def test_submodules_and_nested_repositories_count_as_plain_files(repo):
    Repo(repo.base, "lib").commit({"l.txt": "l\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "../lib", "sub")
    repo.git("init", "nested")
    write(repo.root, {"nested/n.txt": "n\n"})
    before = on_disk(repo.root)
    place = repo.work.make_worktree(repo.root)
    assert on_disk(place) == before
    repo.turn({"sub/l.txt": "changed\n", "nested/n.txt": "changed\n"}, place)
    assert repo.work.apply().kept == []
    assert repo.read("sub/l.txt") == repo.read("nested/n.txt") == "changed\n"
    repo.work.undo()
    assert on_disk(repo.root) == before


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_an_unborn_branch_in_an_oddly_named_folder(tmp_path, hash_name):
    repo = Repo(tmp_path / 'a: "é"', "repo", f"--object-format={hash_name}")
    write(repo.root, {"a": "1\n"})
    repo.turn({"a": "2\n"}, repo.work.make_worktree(repo.root))
    repo.work.apply()
    assert repo.read("a") == "2\n"


@pytest.mark.long
def test_a_huge_file_is_named_but_never_read(repo):
    def grow(name):
        with (repo.root / name).open("ab") as file:
            file.truncate(file.tell() + 100 * FILE_LIMIT)

    grow("mine.bin")
    repo.work.begin(repo.root)
    grow("made.bin")
    repo.work.end()
    assert repo.work.change().diff.startswith("['made.bin': added;")
    assert sum(path.stat().st_size for path in repo.store.rglob("*")) < 2**20
    with pytest.raises(Refusal, match=r"made\.bin"):
        repo.work.patch()
    repo.work.undo()
    assert [path.name for path in repo.root.glob("*.bin")] == ["mine.bin"]


def test_a_long_diff_is_cut_but_its_counts_and_patch_are_whole(repo):
    repo.turn({"long": "some line\n" * 100_000, "z": "z\n"})
    change = repo.work.change()
    assert change.cut and len(change.diff) < DIFF_LIMIT + 100
    assert change.diff.endswith("Files changed in all: 2.]\n")
    assert change.added == 100_001
    assert repo.work.patch().endswith(b"+z\n")


def test_a_store_inside_the_repository_is_not_recorded(repo):
    work = ChangeTracker(repo.root / "home/changes/work", repo.env)
    work.begin(repo.root)
    work.end()
    assert work.change().files == ()


def test_repository_root(repo):
    write(repo.root, {"build/x": ""})
    assert repository_root(repo.root / "src", repo.env | {"GIT_DIR": "/none"}) == repo.root
    for folder in (repo.base, repo.root / "build", repo.root / "none"):
        assert repository_root(folder, repo.env) is None
    with pytest.raises(Refusal) as refused:
        repo.work.begin(repo.base)
    assert refused.value.reason == "NOT_A_REPOSITORY"
