import json
import os
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from zstandard import ZstdCompressor

from routedeck.bridges.harness.sessions.events import Call
from routedeck.bridges.harness.sessions.log_index import BYTES_PER_REFRESH
from tests.bridges.harness.reading import Reader, drain, spoken
from tests.bridges.harness.samples import STEPS, append, both_framings
from tests.kit.harness_files import Log, write_registry


@both_framings
@pytest.mark.parametrize("version", [0, 4])
def test_a_session_as_it_goes(home, reader, version, zstd):
    log = Log(home, version=version, zstd=zstd)
    assert reader.settle().run(log.id).status == "idle"
    log.start("Fix it").say("Looking.").todos("completed", "pending").call("read", path="a.py")
    assert reader.refresh([log.path])
    row = reader.run(log.id)
    assert (row.excerpt, row.tool, row.tool_target) == ("Fix it", "read", "a.py")
    assert (row.todos_done, row.todos_total, row.usage.tokens) == (1, 2, 110)
    log.result("No such file", failed=True).end("error", error={"message": "No", "code": "BAD"})
    assert reader.refresh([log.path])
    row = reader.run(log.id)
    assert (row.state, row.status, row.reason, row.tool) == ("error", "failed", "BAD", None)
    assert [(entry.kind, entry.text) for entry in reader.entries(log.id)] == [
        ("prompt", "Fix it"),
        ("text", "Looking."),
        ("tool", "read a.py"),
        ("error", "No such file"),
        ("error", "No"),
    ]


def test_children_form_a_tree_that_rises_with_its_busiest_member(home, reader):
    Log(home, "root", at=1).start().end()
    Log(home, "newer", at=9).start().end()
    Log(home, "second", parent="root", at=3)
    Log(home, "first", parent="root", at=2)
    Log(home, "orphan", parent="missing", at=8)
    Log(home, "hen", parent="egg", at=5)
    Log(home, "egg", parent="hen", at=6)
    with Log(home, "grandchild", parent="first").start().held():
        tree = [" " * row.depth + row.id for row in reader.settle().snapshot.runs]
    assert tree == ["root", " first", "  grandchild", " second", "newer", "orphan", "hen", " egg"]


@pytest.mark.parametrize(("version", "header"), [(0, {"seedLength": 10}), (4, {"isSeeded": True})])
def test_a_fork_counts_only_its_own_events(home, reader, version, header):
    log = Log(home, version=version, parent="root", **header)
    log.start("Grandparent's").event("session/end-seed", **{"inherited": True} if version else {})
    log.start("Parent's").say("Inherited.", (999, 999)).end().end()
    log.event("session/end-seed", **{"inherited": True} if version else {})
    log.start("Own").say("Mine.").event("session/end-seed").end()
    row = reader.settle().run(log.id)
    assert (row.turns, row.usage.tokens) == (1, 110)
    assert [entry.text for entry in reader.entries(log.id)] == ["Own", "Mine."]


def test_the_newest_format_beside_an_older_one_is_read(home, reader):
    Log(home, version=0).start()
    reader.settle()
    upgraded = Log(home, version=4, zstd=True).start().end()
    assert reader.settle([upgraded.path]).statuses() == {upgraded.id: "done"}


@pytest.mark.parametrize(
    ("failures", "status", "reason"),
    [
        ([], "failed", "NEVER_FORWARDED"),
        ([True], "failed", "CLI_FAILED"),
        ([True, False], "done", None),
    ],
)
def test_a_relay_is_judged_by_its_cli(home, reader, failures, status, reason):
    log = Log(home, "relay", version=0, parent="root").describe("Fix", "codex").start()
    for failed in failures:
        log.call("subagent_submit", task="Fix").result(
            "CLI\nPRODUCT_SESSION:codex:1", failed=failed
        )
    log.say("A retelling.").end()
    reader.settle().refresh([write_registry(home, {"relay": ("codex", "full")})])
    row = reader.run("relay")
    assert (row.state, row.status, row.reason) == ("completed", status, reason)
    assert row.permission == "full"
    assert any("full permission" in warning for warning in row.warnings)
    assert not row.usage.complete
    assert reader.detail(row).texts["output"] == ("CLI" if status == "done" else "A retelling.")


def test_a_bad_registry_entry_hides_no_other(home, reader):
    path = write_registry(home, {"good": ("codex", "default"), "bad": (7, "full")})
    assert reader.settle().statuses() == {"good": "unknown", "bad": "damaged"}
    assert (reader.run("good").state, reader.run("good").permission) == ("registry-only", "ask")
    path.write_text("nonsense")
    assert reader.settle([path]).statuses() == {path.name: "damaged"}


def test_three_frames_now_and_the_fourth_once_complete(home, reader):
    log = Log(home, zstd=True).start().say("One.")
    # Several blocks, so that half of the frame would already decompress to whole lines.
    noise = log.line("other", text=os.urandom(200_000).hex())
    fourth = log.framed(log.line("turn/end", reason={"kind": "completed"}) + noise)
    append(log.path, fourth[:-2])
    assert (reader.settle().run(log.id).usage.tokens, reader.run(log.id).state) == (110, "crashed")
    append(log.path, fourth[-2:])
    assert reader.settle([log.path]).run(log.id).state == "completed"


@both_framings
def test_a_long_log_shows_at_once_and_its_totals_only_when_whole(home, reader, zstd):
    small = Log(home, "small").start().end()
    log = Log(home, "long", zstd=zstd).start("The start").todos("completed")
    steps = log.fill(5 * BYTES_PER_REFRESH)
    log.end("interrupted").start("Go on").say("The end.").end()
    tracemalloc.start()
    reader.refresh()
    assert reader.run(small.id).status == "done"
    tail = reader.transcript(reader.run("long"), tail=True)
    assert tail.cut
    assert spoken(drain(tail)).endswith(f"Step {steps}.The end.")
    while reader.pending:
        row = reader.run("long")
        assert (row.state, row.usage, row.excerpt) == ("reading", None, "The start")
        assert "tool_calls" not in reader.detail(row).facts
        reader.refresh(())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * BYTES_PER_REFRESH
    row = reader.run("long")
    assert (row.turns, row.usage.tokens, row.todos_done) == (2, 110 * (steps + 1), 1)
    assert reader.detail(row).facts["tool_calls"] == steps
    assert sum(entry.kind == "tool" for entry in reader.entries("long")) == steps


def test_a_log_compressed_as_one_frame_is_not_held_whole(home, reader):
    log = Log(home).start()
    steps = log.fill(3 * BYTES_PER_REFRESH)
    log.path.with_suffix(".jsonl.zstd").write_bytes(
        ZstdCompressor().compress(log.path.read_bytes())
    )
    log.path.unlink()
    reader.refresh()
    assert reader.pending
    assert reader.settle(()).run(log.id).usage.tokens == 110 * steps


@both_framings
def test_a_rollback_is_noticed_even_if_the_log_has_grown_again(home, reader, zstd):
    log = Log(home, zstd=zstd).start()
    size = log.path.stat().st_size
    log.say("Taken back.", (1, 1))
    transcript = reader.transcript(reader.settle().run(log.id), tail=False)
    drain(transcript)
    os.truncate(log.path, size)
    log.say("Kept, and longer than before.").end()
    assert reader.settle([log.path]).run(log.id).usage.tokens == 110
    assert spoken(drain(transcript)) == "Kept, and longer than before."


def test_a_bad_line_is_a_warning_and_spacing_does_not_matter(home, reader):
    log = Log(home).start().append(b'{"type":"assistant/message",oops\n').say("Fine.")
    ended = {"seq": 9, "data": {"reason": {"kind": "completed"}}, "type": "turn/end"}
    row = reader.settle([log.append(json.dumps(ended).encode() + b"\n").path]).run(log.id)
    assert (row.status, row.usage.tokens, row.usage.complete) == ("done", 110, False)
    assert "cannot be read" in row.warnings[0]


def bomb(log, filler):
    frame = ZstdCompressor(level=1).compressobj()
    append(log.path, b"".join(frame.compress(filler) for _ in range(600)) + frame.flush())


@pytest.mark.parametrize(
    ("fault", "options", "damage"),
    [
        ("NEWER_FORMAT", {"version": 5}, lambda log: None),
        ("MALFORMED", {"createdAt": []}, lambda log: None),
        ("MALFORMED", {"zstd": True}, lambda log: append(log.path, b"not a frame at all")),
        ("MALFORMED", {"zstd": True}, lambda log: bomb(log, b"x\n" * 2**19)),
        ("TOO_LARGE", {"zstd": True}, lambda log: bomb(log, b"\n" * 2**20)),
        ("TOO_LARGE", {}, lambda log: os.truncate(log.path, 2**34)),
        ("TOO_LARGE", {"zstd": True}, lambda log: bomb(log, bytes(2**20))),
        ("TOO_LARGE", {"zstd": True}, lambda log: bomb(log, log.line("x", y="z" * 2**20))),
        ("NOT_READABLE", {}, lambda log: (log.path.unlink(), os.mkfifo(log.path))),
    ],
)
def test_a_bad_log_is_one_marked_row(home, reader, fault, options, damage):
    Log(home, "good").start().end()
    (home / "sessions" / "loop").symlink_to(home / "sessions" / "loop")
    damage(Log(home, "bad/one", **options))
    assert reader.settle().statuses() == {"good": "done", "bad/one": "damaged"}
    assert reader.run("bad/one").reason == fault
    assert not reader.refresh()


def test_a_streamed_reply_shows_once_and_never_a_part_of_a_secret(home, reader):
    text = "Key sk-" + "b" * 40 + " 😀 works."
    log = Log(home, version=0).start()
    transcript = reader.transcript(reader.settle().run(log.id), tail=True)
    entries = []
    for piece in text.replace("😀", "\ud83d\ude00"):
        log.stream(piece)
        entries += drain(transcript)
    assert spoken(entries) == "Key [REDACTED:key] 😀 "
    log.say(text)
    assert spoken(entries + drain(transcript)) == "Key [REDACTED:key] 😀 works."


@given(STEPS, st.booleans(), st.lists(st.floats(0, 1), max_size=12))
def test_reading_in_any_increments_equals_reading_whole(steps, zstd, cuts):
    with tempfile.TemporaryDirectory() as folder:
        log = Log(Path(folder), zstd=zstd)
        for step in steps:
            step(log)
        whole = log.path.read_bytes()
        with log.held():
            at_once = Reader(folder).settle()
            expected = at_once.everything(), at_once.entries(log.id)
            log.path.write_bytes(b"")
            reader, transcript, entries = Reader(folder, at_once.at).settle(), None, []
            for cut in [*sorted(cuts), 1]:
                append(log.path, whole[log.path.stat().st_size : int(cut * len(whole))])
                for row in reader.settle([log.path]).snapshot.runs:
                    transcript = transcript or reader.transcript(row, tail=False)
                    entries += drain(transcript)
            assert (reader.everything(), entries) == expected


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (r'{"note": "\u68c0\u67e5 \ud83d\ude00"}', '{"note": "检查 😀"}'),
        (r'{"note": "\u68c0\u67', r'{"note": "检\u67'),
        (r'{"note": "\\u68c0 \u001b \u202e \u0022 \ud83d"}', None),
    ],
)
def test_escapes_in_a_tools_arguments_are_shown_as_their_characters(written, shown):
    assert Call("1", "remember", written).target == (shown or written)
