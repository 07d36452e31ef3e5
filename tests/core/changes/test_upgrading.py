"""Changes that 0.3.0 recorded stay usable, and today's stored names stay as they are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec import inspect

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.copies.working_copy import _Record
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.environments.layout import Notes
from routedeck.core.changes.prune import prune_all, remove_work
from routedeck.core.changes.snapshots.shared_store import Table
from routedeck.core.changes.snapshots.state import StateStore, TrackerState
from routedeck.core.changes.tracker import ChangeTracker
from tests.core.changes.repos import LINES, edited, on_disk, write

CALLS = """
import json, pathlib, sys
from routedeck.core import VERSION
from routedeck.core.changes.workspace import Workspace
assert VERSION == "0.3.0"
for line in sys.stdin:
    store, env, method, *paths = json.loads(line)
    result = getattr(Workspace(pathlib.Path(store), env), method)(*map(pathlib.Path, paths))
    print(json.dumps(result, default=lambda value: getattr(value, "mark", str(value))), flush=True)
"""
CHANGE = {"a.txt": edited(3), "src/b.txt": None, "new/c.txt": "c\n"}


@pytest.fixture(scope="module")
def old_process(old_version):
    pipe = subprocess.PIPE
    command = [sys.executable, "-P", "-c", CALLS]
    with subprocess.Popen(command, env=old_version, stdin=pipe, stdout=pipe, text=True) as process:
        yield process


@pytest.fixture
def old(repo, old_process):
    """Calls a method of 0.3.0's `ChangeTracker`."""
    write(repo.root, {"mine.txt": "mine\n", ".env": "A=1\n", "old.log": "1\n", "build/x": "x\n"})

    def call(method, *paths):
        request = [str(repo.store), repo.env, method, *map(str, paths)]
        print(json.dumps(request), file=old_process.stdin, flush=True)
        return json.loads(old_process.stdout.readline())

    return call


def old_turn(repo, old, files, *, worktree=False, ended=True):
    place = repo.store / "worktree" if worktree else repo.root
    if worktree:
        old("make_worktree", repo.root)
    old("begin", place)
    write(place, files)
    if ended:
        old("end")
    return place


@pytest.mark.parametrize("worktree", [False, True])
@pytest.mark.parametrize("ended", [True, False])
def test_old_work_goes_on_and_can_be_taken_back(repo, old, worktree, ended):
    before = on_disk(repo.root)
    place = old_turn(repo, old, CHANGE, worktree=worktree, ended=ended)
    repo.work.end()
    assert repo.names(repo.work.change()) == sorted(CHANGE)
    assert not StateStore(repo.store, repo.env).state.ignored
    repo.turn({"a.txt": edited(3, 9)}, place)
    if worktree:
        assert repo.work.apply().kept == []
    assert repo.read("a.txt") == edited(3, 9) and repo.names(repo.work.change()) == sorted(CHANGE)
    after = on_disk(repo.root)
    assert repo.work.undo().kept == [] and on_disk(repo.root) == before
    repo.work.apply()
    assert on_disk(repo.root) == after


@pytest.mark.parametrize("worktree", [False, True])
def test_an_old_review_knows_what_it_saw(repo, old, worktree):
    place = old_turn(repo, old, CHANGE, worktree=worktree)
    mark, stamp = old("change"), old("stamp")
    assert repo.work.change().snapshot_id == mark and repo.work.changed_since(stamp) == []
    assert not repo.work.has_drifted()
    write(place, {"new/c.txt": "x\n"})
    assert repo.work.has_drifted()
    repo.turn({"new/c.txt": "d\n"}, place)
    assert repo.names(repo.work.change(since=mark)) == ["new/c.txt"]
    assert repo.work.changed_since(stamp) == [str(place / "new/c.txt")]


@pytest.mark.parametrize("worktree", [False, True])
def test_a_check_of_old_work_sees_its_snapshot(repo, old, worktree):
    old_turn(repo, old, CHANGE, worktree=worktree)
    write(repo.root, {"a.txt": edited(20), "later.txt": "later\n"})
    repo.git("add", "-A")
    repo.git("commit", "-m", "Go on")
    checkout = Checkout(repo.store, repo.env)
    checkout.prepare(dependencies=True)
    files = {name: content for name, (_, content, _) in on_disk(checkout.root).items()}
    assert files["a.txt"].decode() == edited(3) and files["mine.txt"] == b"mine\n"
    assert not files.keys() & {"src/b.txt", "later.txt"}
    checkout.check_isolated(repo.work.change().files, ["true"], repo.root)
    assert checkout.after_checks()[0] == []
    checkout.release()


def test_an_old_worktree_keeps_edits_by_hand_and_ignored_work(repo, old):
    place = old_turn(repo, old, CHANGE | {"build/made": "made\n"}, worktree=True)
    # 0.3.0 took an edit between two turns into its snapshot, but into no diff.
    write(place, {"between.txt": "by hand\n"})
    old_turn(repo, old, {"second.txt": "2\n"}, worktree=True)
    write(place, {"after.txt": "by hand\n"})
    with pytest.raises(Refusal, match=r"after\.txt.*between\.txt"):
        repo.work.discard()
    repo.work.apply()
    assert repo.work.worktree is None
    for name in ("between.txt", "after.txt", "second.txt", "build/made"):
        assert (repo.root / name).exists(), name


def test_a_cut_off_old_turn_does_not_lose_sight_of_its_own_ignored_files(repo, old):
    old_turn(repo, old, {"dist/x": "x\n"})
    write(repo.root, {".git/info/exclude": "dist/\n"})
    old_turn(repo, old, {"dist/x": "y\n"}, ended=False)
    repo.work.end()
    assert "+y" in repo.work.change().diff


def test_an_edit_by_hand_under_an_old_turn_is_applied_too(repo, old):
    place = old_turn(repo, old, {"a.txt": edited(3)}, worktree=True)
    write(place, {"a.txt": edited(3, 10)})
    old_turn(repo, old, {"a.txt": edited(3, 10, 17)}, worktree=True)
    repo.work.apply()
    assert repo.read("a.txt") == edited(3, 10, 17)


@pytest.mark.parametrize("later_turn", [False, True])
def test_a_worktree_that_0_3_0_applied_and_left_loses_nothing(repo, old, later_turn):
    place = old_turn(repo, old, CHANGE, worktree=True)
    by_hand = {"a.txt": edited(3, 10), "stray.txt": "by hand\n"}
    write(place, by_hand)
    assert len(old("apply")) == 2
    if later_turn:
        repo.turn({"second.txt": "2\n"})
    with pytest.raises(Refusal, match=r"stray\.txt"):
        repo.work.discard()
    kept = map(Path, repo.work.discard(force=True).kept)
    assert {path.name: path.read_text() for path in kept} == by_hand and not place.exists()
    repo.work.undo()
    assert repo.read("a.txt") == LINES and not (repo.root / "second.txt").exists()


@pytest.mark.parametrize("fate", ["undo", "discard", "apply undo"])
def test_what_0_3_0_took_back_can_be_applied_again(repo, old, fate):
    before = on_disk(repo.root)
    old_turn(repo, old, CHANGE, worktree=fate != "undo")
    for step in fate.split():
        old(step)
    repo.work.apply()
    assert repo.read("a.txt") == edited(3) and not (repo.root / "src/b.txt").exists()
    repo.work.undo()
    assert on_disk(repo.root) == before


def test_cleaning_and_forgetting_other_work_spare_old_work(repo, old):
    old_turn(repo, old, CHANGE, worktree=True)
    ChangeTracker(repo.store.with_name("other"), repo.env).make_worktree(repo.root)
    remove_work(repo.store.parent, ["other"])
    prune_all(repo.store.parent)
    repo.work.apply()
    assert repo.read("a.txt") == edited(3)
    remove_work(repo.store.parent, [repo.store.name])
    assert not os.path.lexists(repo.store)


def stored_names(kind, path):
    """Where each value is found in the stored form: by field name, by position, or by its word."""
    match kind:
        case inspect.StructType():
            assert kind.tag is None or kind.tag != kind.cls.__name__
            if kind.array_like:
                yield f"{path}[{','.join(field.encode_name for field in kind.fields)}]"
            for field in kind.fields:
                if not kind.array_like:
                    yield f"{path}.{field.encode_name}"
                yield from stored_names(field.type, f"{path}.{field.encode_name}")
        case inspect.LiteralType():
            yield from (f"{path}={value}" for value in kind.values)
        case inspect.UnionType(types=inner) | inspect.TupleType(item_types=inner):
            for one in inner:
                yield from stored_names(one, path)
        case inspect.DictType(value_type=one) | inspect.CollectionType(item_type=one):
            yield from stored_names(one, path)


def test_no_stored_name_changes():
    """A renamed field would read as its default. Keep the old name with `field(name=...)`."""
    files = {
        "state": TrackerState,
        "table": Table,
        "copy": _Record,
        "notes": Notes,
        "change": Change,
    }
    names = {n for file, kind in files.items() for n in stored_names(inspect.type_info(kind), file)}
    pinned = set(Path(__file__).with_name("stored-names.txt").read_text().splitlines())
    assert (pinned - names, names - pinned) == (set(), set()), "Only ever add lines."
