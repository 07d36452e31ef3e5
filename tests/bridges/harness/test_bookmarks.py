"""The commands' cache of session logs changes no result."""

import json
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.bridges.harness.sessions import summary_cache
from routedeck.bridges.harness.sessions.summary import SessionSummary
from tests.bridges.harness.reading import Reader
from tests.bridges.harness.samples import STEPS, append, both_framings
from tests.kit.harness_files import Log, replace_atomically

KEY = "sk-" + "a1B2" * 8


@pytest.fixture(autouse=True, scope="module")
def every_log_is_long():
    with mock.patch.object(summary_cache, "MIN_LOG_BYTES", 1):
        yield


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def listed(home, cache, at=None):
    reader = Reader(home, at)
    reader.read_to_end(cache)
    return reader


def stored(cache):
    return "".join(file.read_text() for file in cache.iterdir())


@settings(max_examples=40)
@given(STEPS, st.booleans(), st.lists(st.floats(0, 1), max_size=6))
def test_lists_taken_as_a_log_grows_equal_those_without_a_cache(steps, zstd, cuts):
    with tempfile.TemporaryDirectory() as folder:
        home, cache = Path(folder, "home"), Path(folder, "cache")
        log = Log(home, zstd=zstd)
        for step in steps:
            step(log)
        whole = log.path.read_bytes()
        log.path.write_bytes(b"")
        for cut in [*sorted(cuts), 1, 1]:
            append(log.path, whole[log.path.stat().st_size : int(cut * len(whole))])
            fresh = Reader(home).settle()
            assert listed(home, cache, fresh.at).everything() == fresh.everything()


@both_framings
def test_only_what_was_added_is_read(home, cache, zstd):
    log = Log(home, zstd=zstd).start()
    steps = log.fill(300_000)
    listed(home, cache)
    log.say("The last.").end()
    with mock.patch.object(
        SessionSummary, "feed", autospec=True, side_effect=SessionSummary.feed
    ) as feed:
        row = listed(home, cache).run(log.id)
    assert sum(len(call.args[1]) for call in feed.call_args_list) < 1000
    assert (row.status, row.usage.input_tokens) == ("done", 100 * (steps + 1))


@pytest.mark.parametrize("rewrite", [Path.write_bytes, replace_atomically])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_log_that_was_rewritten_is_read_anew(home, cache, tmp_path, rewrite, turns):
    log = Log(home, at=5000).start("Old.").end().start("Old.").end()
    listed(home, cache)
    other = Log(tmp_path / "other", at=7000)
    for _ in range(turns):
        other.start("New.").end()
    rewrite(log.path, other.path.read_bytes())
    row = listed(home, cache).run(log.id)
    assert (row.excerpt, row.turns) == ("New.", turns)


def test_it_holds_no_secret_no_answer_and_nothing_of_a_deleted_log(home, cache):
    log = Log(home).start(f"Use {KEY}. {'word ' * 40} Private.").say("Private.").todos("pending")
    log.end("error", error={"message": "Private.", "code": "BAD"})
    Log(home, "labelled").describe(f"With {KEY}").start().end()
    Log(home, "calling").start().call("read", path="Private.")
    listed(home, cache)
    assert "Use [REDACTED" in stored(cache)
    assert not [word for word in (KEY, "Private", "A step") if word in stored(cache)]
    assert {path.stat().st_mode & 0o77 for path in (cache, *cache.iterdir())} == {0}
    shutil.rmtree(home)
    listed(home, cache)
    assert json.loads(stored(cache))["summaries"] == {}


@pytest.mark.parametrize("content", [b"\xff", b"[1", b'{"version": "0", "bookmarks": {}}', None])
def test_a_cache_that_is_damaged_or_cannot_be_written_is_passed_over(home, cache, content):
    log = Log(home).start().end()
    replace_atomically(cache / "session-logs.json", content) if content else cache.touch()
    assert listed(home, cache).run(log.id).status == "done"


def test_none_is_kept_among_the_harness_files(home):
    Log(home).start().end()
    listed(home, home / "cache")
    assert not (home / "cache").exists()


def test_the_operator_keeps_one_and_a_monitor_key_does_not(sandbox):
    Log(sandbox.user / ".dsh").start().fill(100_000)
    seen = sandbox.as_monitor("runs --json").json
    assert not (sandbox.user / ".cache").exists()
    assert sandbox.json("runs") == seen
    assert (sandbox.user / ".cache" / "routedeck" / "session-logs.json").exists()
    assert sandbox.json("runs") == seen
