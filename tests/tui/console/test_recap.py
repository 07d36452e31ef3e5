"""Terminal notifications, and what the console says on opening."""

import json
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.structs import replace
from routedeck.core.model.events import Event
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Question
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.usage import Usage
from routedeck.tui.commands.support.lookup import with_harness
from routedeck.tui.console import recap
from routedeck.tui.console.operator_app import OperatorConsole
from routedeck.tui.display.notifications import HostEvent, notification
from routedeck.tui.services.context import ReadOnlyContext
from routedeck.tui.services.recap import happened
from tests.kit.harness_files import Log
from tests.kit.hosts import hosts
from tests.kit.journals import Scribe
from tests.kit.sandbox import ROUTEDECK, eventually, until
from tests.kit.terminal import Terminal
from tests.tui.console.scene import configure

__all__ = ["hosts"]
FAILED = {"state": "FAILED", "reason": "DEADLINE", "message": "Too slow."}


def saying(summary):
    fields = {"key": "k", "at": 0, "kind": "run", "id": "a", "summary": summary}
    return [HostEvent(None, Event(event="ended", outcome="done", **fields))]


def notices(console):
    return [
        one.decode() for one in re.findall(rb"\x1b\]777;notify;routedeck;(.*?)\x1b", console.raw)
    ]


@pytest.mark.parametrize(
    ("env", "sent"),
    [
        ({"TERM": "xterm-ghostty"}, "\x1b]777;notify;routedeck;hi\x1b\\\a"),
        ({"TERM": "xterm-kitty"}, "\x1b]99;;routedeck: hi\x1b\\\a"),
        ({"LC_TERMINAL": "iTerm2"}, "\x1b]9;routedeck: hi\x1b\\\a"),
        ({"TERM": "tmux"}, "\x1bPtmux;\x1b\x1b]777;notify;routedeck;hi\x1b\x1b\\\x1b\\\a"),
        ({"TERM": "screen"}, "\a"),
    ],
)
def test_each_terminal_gets_one_sequence_and_a_bell(env, sent):
    assert notification(saying("hi"), "auto", env) == sent
    assert notification(saying("hi"), "off", env) == ""


@settings(max_examples=50)
@given(st.text(st.sampled_from("\x1b\a\x9c\x9d\x18\n\r;\\]P[a9 ")))
def test_no_text_leaves_its_sequence(text):
    sent = notification(saying(text), "osc777", {})
    assert re.fullmatch(r"\x1b\]777;notify;routedeck;[ -:<-~]*\x1b\\\a", sent)


def test_a_step_counts_only_if_it_ends_after_its_job(sandbox):
    with Scribe(sandbox.home) as scribe:
        scribe.pose_as_engine()
        by, since = (route := scribe.route("one"), scribe.evidence(route)), scribe.at - HOUR_MS

        def events():
            return [(one.id, one.outcome) for one in sandbox.context().views.events(since)]

        batch = Batch(id="b", state="RUNNING", items={}, created_at=since)
        scribe.journal.add("batch.started", batch)
        scribe.run("item", *by, batch="b", ago=90_000)
        scribe.run("stopped", *by, state="NOT_STARTED", reason="CANCELLED")
        scribe.run("planned", *by, state="PLANNED")
        scribe.run("old", *by, ago=2 * HOUR_MS)
        assert events() == []
        ended = replace(batch, state="COMPLETED", finished_at=scribe.at - 60_000)
        scribe.journal.change("batch.ended", batch, ended)
        scribe.run("resumed", *by, batch="b", ago=50_000, **FAILED)
        scribe.run("unchecked", *by, check_state="failed", ago=40_000)
        scribe.run("held", *by, state="PLANNED", reason="ENGINE_STOPPED")
        due = {"b": "done", "resumed": "failed", "unchecked": "failed", "held": "waiting"}
        assert events() == list(due.items())


@pytest.mark.parametrize("hidden", [False, True])
def test_a_monitor_without_text_gets_none_in_events(sandbox, hidden):
    write_a_night(sandbox)
    Log(sandbox.user / ".dsh", "lead").start("Secret plans.").end()
    with_harness(context := ReadOnlyContext(sandbox.env, metadata_only=hidden))
    for source in ("local", "harness", None):
        events, _ = happened(context, 0, source)
        assert events
        assert any(event.text for event in events) != hidden


def write_a_night(sandbox):
    route = configure(sandbox, ["atlas"])[0]
    with Scribe(sandbox.home) as scribe:
        by = scribe.journal.add("route.added", route), scribe.evidence(route)
        work = {"scope": Scope(cwd="/srv/shop", permission="edit"), "changed_files": 1}
        scribe.run("good", *by, "Round.", worktree="/w", usage=Usage(9, cost_usd=1.5), **work)
        scribe.run("bad", *by, "Tidy \x1b[2J[b]up.", ago=90_000, usage=Usage(5), **FAILED)
        cut = scribe.run("cut", *by, "Move.", state="INTERRUPTED_UNKNOWN", **work)
        asked = {"kind": "reconcile", "state": "requested", "created_at": cut.finished_at}
        scribe.journal.add("question.requested", Question(id="q-1", about="cut", **asked))
    (mark := sandbox.home / "last-look.json").write_text(json.dumps({"local": now() - HOUR_MS}))
    return mark


def test_the_console_opens_with_the_night_once(sandbox, terminal):
    mark = write_a_night(sandbox)
    before = mark.read_text()
    monitor = terminal("watch")
    assert "Since" not in monitor.wait_for("Round.")
    monitor.press("q")
    assert mark.read_text() == before

    console = terminal()
    console.type("/Round\r")  # typed ahead
    counts = re.compile(r"1 waiting +1 ready to land +1 failed +\$1\.50 \+ unknown costs")
    console.wait_for(counts, "/Round", "bad failed  Tidy [b]up.")
    console.click("bad failed")
    console.wait_for("Too slow.")
    console.click("Z list")
    console.wait_for("⏎ pick")
    console.type("cut off\r")
    assert "1 ready to land" not in console.wait_for("Needs you")
    eventually(lambda: json.loads(mark.read_text())["local"] > json.loads(before)["local"])
    assert not notices(console)

    again = terminal()
    again.wait_for("Round.")
    again.wait_until(lambda text: "Nothing happened since" in text or again.press("Z"))
    assert "Since" not in again.text


@pytest.mark.long
async def test_a_console_that_was_left_open_recaps_at_the_next_key(sandbox, monkeypatch):
    configure(sandbox, ["atlas"])
    console = OperatorConsole(sandbox.context())
    async with console.run_test() as pilot:
        await until(lambda: console._recap and console._recap.is_read)
        with Scribe(sandbox.home, at=now() + HOUR_MS) as scribe:
            scribe.run("bad", route := scribe.route("one"), scribe.evidence(route), **FAILED)
        await pilot.press("down")
        assert not console.can("recap")
        monkeypatch.setattr(recap, "now", lambda: now() + 2 * HOUR_MS)
        await pilot.press("down")
        await until(lambda: console._recap.is_shown)
        await pilot.press("escape")
        await until(lambda: not console._recap.is_shown)


@pytest.mark.long
def test_hosts_and_the_harness_notify_and_are_in_the_recap(sandbox, hosts, terminal):
    far = hosts.add("build")
    far.add_stand_in("atlas", "north")
    (sandbox.home / "last-look.json").write_text(json.dumps({"local": now()}))
    far.run("delegate", "DO:error Broken", "--id=early", status=1)
    console = terminal()
    console.wait_for("1 failed", "build: early failed")
    far.run("delegate", "DO:say Hello", "--id=late")
    assert eventually(lambda: notices(console)) == ["build: late is done"]
    console.click("build: early failed")
    console.wait_for(re.compile("▎✗"))
    Log(sandbox.user / ".dsh", "lead").start().say("Done.").end()
    assert eventually(lambda: notices(console)[1:]) == ["lead is done"]
    assert {one["host"] for one in sandbox.json("usage")["groups"]} == {"build", None}


@pytest.mark.long
@pytest.mark.parametrize("passthrough", [False, True])
def test_through_tmux(sandbox, passthrough):
    sandbox.add_stand_in("one", "north")
    config = sandbox.folder / "tmux.conf"
    config.write_text("set -g allow-passthrough on\n" * passthrough)
    tmux = [shutil.which("tmux"), "-S", sandbox.folder / "tmux", "-f", config]
    try:
        with Terminal([*tmux, "new", ROUTEDECK], env=sandbox.env, cwd=sandbox.project) as outer:
            outer.wait_for("Children")
            before = len(outer.raw)
            sandbox.run("delegate", "DO:say Hello", "--id=job")
            eventually(lambda: b"\a" in outer.raw[before:])
            assert notices(outer) == ["job is done"] * passthrough
    finally:
        subprocess.run([*tmux, "kill-server"], check=False)
