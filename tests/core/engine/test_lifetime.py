"""One engine per home: how it starts, dies, is replaced and leaves."""

import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from routedeck.core.ipc import client
from routedeck.core.model import requests
from routedeck.core.model.records.runs import Scope
from tests.kit.git import git
from tests.kit.sandbox import eventually, is_running


@pytest.fixture
def deck(sandbox):
    sandbox.add_stand_in("one", "north")
    return sandbox


def test_after_a_kill_work_is_lost_then_unknown_and_never_repeated(deck):
    deck.limit(max_concurrent=1)
    steps = "DO:run echo x >> count DO:say 'half done ' DO:grandchild pid DO:hang"
    deck.run("delegate", steps, "--id", "cut", "--permission", "full", "--background")
    deck.run("delegate", "DO:say later", "--id", "next", "--background")
    grandchild = deck.pid_in("pid")
    # Streamed text is committed a moment after it arrives.
    eventually(lambda: deck.sql("SELECT 1 FROM pieces WHERE kind = 'text' AND text LIKE '%done%'"))
    deck.kill_engine()
    assert deck.json("show", "cut")["status"] == "lost"

    run = deck.json("wait", "cut", status=1)
    assert (run["state"], run["reason"]) == ("INTERRUPTED_UNKNOWN", "ENGINE_LOST")
    assert "half done" in run["output"]
    assert not is_running(grandchild)
    assert deck.row("next").state == "PLANNED"
    assert deck.json("resume", "cut", status=3)["reason"] == "NOTHING_TO_RESUME"
    assert deck.run("resume", "next").out == "later\n"
    assert (deck.project / "count").read_text() == "x\n"


def test_a_reused_pid_is_left_alone(deck):
    deck.run("delegate", "DO:pid pid DO:hang", "--id", "cut", "--background")
    eventually(lambda: deck.sql("SELECT 1 FROM processes WHERE pid = ?", deck.pid_in("pid")))
    deck.kill_engine()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        deck.sql("UPDATE processes SET pid = ?", other.pid)
        deck.sql("UPDATE engine SET pid = ?", other.pid)
        assert deck.row("cut").status == "lost"
        deck.run("engine", "stop")
        assert other.poll() is None
        other.communicate(b"\n")


def test_stopping_interrupts_work_and_ends_its_processes(deck):
    deck.run("delegate", "DO:grandchild pid DO:hang", "--id", "cut", "--background")
    grandchild = deck.pid_in("pid")
    assert deck.json("engine", "status")["working"] == 1
    deck.run("engine", "stop")
    assert not is_running(grandchild)
    assert deck.row("cut").reason == "ENGINE_STOPPED"
    assert deck.json("engine", "status") == {"running": False}


def test_it_leaves_when_nothing_runs_or_waits(deck):
    deck.limit(idle_seconds=0.1)
    deck.run("delegate", "Go.")
    pid = deck.engine_pid()
    eventually(lambda: not is_running(pid))
    assert not (deck.home / "engine.sock").exists()
    assert (deck.home / "journal.db-shm").exists(), "a monitor that cannot write needs it"


def test_many_clients_at_once_get_one_engine(deck):
    with ThreadPoolExecutor(8) as pool:
        pids = set(
            pool.map(lambda _: deck.context().client.request(requests.Status())["pid"], range(8))
        )
    assert len(pids) == 1


def test_a_long_home_works_and_is_private(deck):
    deck.home = deck.user / ("long-" * 30) / "家"
    deck.env["ROUTEDECK_HOME"] = str(deck.home)
    deck.save()
    assert deck.run("delegate", "DO:say hello", env={"A_KEY": "x" * 20}).out == "hello\n"
    ours = [file for file in deck.home.iterdir() if file.name != "config.toml"]
    assert "engine.sock" in [file.name for file in ours]
    assert not any(stat.S_IMODE(file.stat().st_mode) & 0o077 for file in ours)
    assert "A_KEY" not in psutil.Process(deck.engine_pid()).environ()


def test_a_newer_version_lets_work_finish_and_then_takes_over(deck, monkeypatch):
    deck.run("delegate", "DO:wait go", "--id", "old", "--background")
    old_engine, notices = deck.engine_pid(), []

    def on_notice(notice):
        notices.append(notice)
        (deck.project / "go").touch()

    monkeypatch.setattr(client, "VERSION", "99.0.0")
    request = requests.Delegate(prompt="Go.", id="new", scope=Scope(cwd=str(deck.project)))
    deck.context().client.request(request, on_notice)
    assert "hands over" in notices[0]
    assert deck.row("old").state == "COMPLETED"
    assert deck.engine_pid() != old_engine
    assert deck.until_state("new", "COMPLETED")


def test_work_that_was_not_yet_accepted_does_not_start_after_a_stop(deck):
    git(deck, "init", "-q")
    deck.run("qualify", "one")
    real = (slow := deck.bin / "git").resolve()
    slow.unlink()
    held = f"echo > {deck.user}/held; until [ -e {deck.user}/go ]; do sleep 0.02; done"
    slow.write_text(f'#!/bin/sh\n{held}\nexec {real} "$@"\n')
    slow.chmod(0o755)
    with ThreadPoolExecutor() as side:
        writing = ("delegate", "DO:write late.txt", "--permission", "full", "--worktree")
        asked = side.submit(deck.json, *writing, status=None)
        eventually((deck.user / "held").exists)
        stopped = side.submit(deck.run, "engine", "stop")
        eventually(lambda: not (deck.home / "engine.sock").exists())
        (deck.user / "go").touch()
        stopped.result()
        assert asked.result()["reason"] == "ENGINE_STOPPED"
    assert deck.json("runs") == []
    assert list((deck.home / "changes").glob("[!.]*")) == []
