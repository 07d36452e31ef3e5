"""A home on a tmpfs that fills up. `test_full_disk.py` runs these where they may mount one."""

import contextlib
import random
import subprocess
import time

import pytest

from routedeck.core.journal.pending_writes import RESERVE_BYTES
from tests.core.changes.repos import Repo, write
from tests.kit.sandbox import eventually
from tests.toughness.load import Load


class Disk:
    def __init__(self, folder):
        self._filler = folder / "filler"

    def fill(self):
        with contextlib.suppress(OSError), self._filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))

    def free(self):
        self._filler.unlink(missing_ok=True)


@pytest.fixture
def disk(sandbox, long):
    sandbox.home.mkdir()
    size = f"size={200 if long else 32}m,mode=700"
    subprocess.run(["mount", "-t", "tmpfs", "-o", size, "small", sandbox.home], check=True)
    yield (made := Disk(sandbox.home))
    made.free()


def test_work_that_meets_it_says_so_and_the_rest_waits(sandbox, disk, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.limit(max_concurrent=1)
    sandbox.run("delegate", "DO:say kept", "--id", "before")
    sandbox.run("delegate", "DO:say 'so far ' DO:stream 9999 0.01", "--id", "cut", "--background")
    sandbox.run("delegate", "DO:say later", "--id", "next", "--background")
    eventually(lambda: sandbox.sql("SELECT 1 FROM pieces WHERE text LIKE 'so far%'"))
    disk.fill()

    cut = sandbox.json("wait", "cut", status=1)
    assert (cut["state"], cut["reason"]) == ("INTERRUPTED_UNKNOWN", "DISK_FULL")
    assert cut["output"].startswith("so far")
    assert sandbox.until_state("next", "PLANNED").reason == "DISK_FULL"
    assert sandbox.json("delegate", "Go.", status=1)["reason"] == "DISK_FULL"
    console = terminal()
    console.wait_for("cut off: disk full", "waiting: disk full")
    console.close()

    sandbox.run("engine", "stop")
    disk.fill()
    assert sandbox.json("delegate", "Go.", status=1)["reason"] == "DISK_FULL"
    assert sandbox.json("show", "before")["output"] == "kept"
    sandbox.run("verify")
    disk.free()
    assert sandbox.run("resume", "next").out == "later\n"
    sandbox.run("verify")


def test_a_diff_that_did_not_fit_follows_without_what_the_user_did_since(sandbox, disk):
    sandbox.add_stand_in("one", "north")
    repo = Repo(sandbox.folder, "repo")
    repo.commit({"a.txt": "old\n", "mine.txt": "mine\n", "big.bin": "in the way\n"})
    writer = ["--permission", "full", "--cwd", repo.root]
    sandbox.run("delegate", "DO:write first.txt 1", "--id", "job", *writer)
    sandbox.run("send", "job", "DO:write a.txt new DO:wait ../go", "--background")
    eventually(lambda: repo.read("a.txt") == "new")
    eventually(lambda: sandbox.sql("SELECT 1 FROM pieces WHERE turn = 2 AND kind = 'result'"))
    disk.fill()
    (sandbox.folder / "go").touch()
    eventually(lambda: sandbox.row("job").finished_at)
    assert sandbox.row("job").changed_files is None
    disk.fill()

    write(repo.root, {"mine.txt": "edited\n", "big.bin": None})
    assert sandbox.json("undo", "job", status=1)["reason"] == "CHANGES_FAILED"
    disk.free()
    eventually(lambda: sandbox.row("job").changed_files)
    changed = sandbox.json("diff", "job")["files"]
    assert changed == [str(repo.root / name) for name in ("a.txt", "first.txt")]
    sandbox.run("undo", "job")
    files = {file.name: file.read_text() for file in repo.root.iterdir() if file.is_file()}
    assert files == {"a.txt": "old\n", "mine.txt": "edited\n"}
    sandbox.run("verify")


@pytest.mark.long
def test_an_ending_too_large_for_the_reserve_is_recorded_once_there_is_room(sandbox, disk):
    sandbox.add_stand_in("one", "north")
    steps = f"DO:say 'ready ' DO:wait go DO:big {4 * RESERVE_BYTES}"
    sandbox.run("delegate", steps, "--id", "big", "--background")
    eventually(lambda: sandbox.sql("SELECT 1 FROM pieces WHERE kind = 'text'"))
    disk.fill()
    (sandbox.project / "go").touch()
    assert sandbox.json("wait", "big", status=1)["reason"] == "DISK_FULL"
    disk.free()
    assert sandbox.until_state("big", "INTERRUPTED_UNKNOWN").reason == "DISK_FULL"
    said = "SELECT sum(length(text)) FROM pieces WHERE run = 'big' AND kind = 'text'"
    assert sandbox.sql(said) == [(len("ready ") + 4 * RESERVE_BYTES,)]
    sandbox.run("verify")


@pytest.mark.long
def test_a_home_that_is_full_from_the_start(sandbox, disk):
    sandbox.add_stand_in("one", "north")
    disk.fill()
    assert sandbox.json("delegate", "Go.", status=1)["reason"] == "DISK_FULL"
    disk.free()
    sandbox.run("delegate", "Go.")
    assert (sandbox.home / ".gitignore").read_text()


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_it_fills_at_random_moments_under_load(sandbox, disk, model_server, seed):
    load, lots = Load(sandbox, model_server, seed), random.Random(seed)
    with load.running():
        for _ in range(50):
            load.until_heard(lots.randint(1, 30))
            # Filled again and again, it also takes the reserve as soon as that is let go.
            for _ in range(lots.choice([1, 50])):
                disk.fill()
                time.sleep(0.01)
            time.sleep(lots.uniform(0, 1))
            disk.free()
    account = load.check()
    print(account)
    assert account["runs"]["DISK_FULL"]
    assert not account["diffs_lost"]
    assert not {"INTERNAL_ERROR", "ENGINE_LOST"} & (account["problems"] | account["runs"]).keys()
