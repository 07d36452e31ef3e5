"""The harness's files with parts of them wrong, and its histories in any order."""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import msgspec
from hypothesis import example, given
from hypothesis import strategies as st

from routedeck.core.views.rows import RunRow
from tests.bridges.harness.reading import Reader
from tests.bridges.harness.samples import one_of_everything
from tests.core.plans.specs import stage
from tests.fuzz.strategies import COSTLY, WIRE_JUNK, junk, mistyped, mutated
from tests.kit.harness_files import Journal, Ledger, Log, js, replace_atomically

JAVASCRIPTS_JUNK = junk(None, "\ud83d", 10**400)
BYTES = [
    b"",
    b"\0",
    b"\n",
    b'"',
    b"\\",
    b"\xff",
    b"{",
    b"]",
    b"9" * 30,
    b"\\ud83d",
    b"\x28\xb5\x2f\xfd",
]


@contextmanager
def new_home():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def spoiled(data, raw):
    at, length = data.draw(st.integers(0, 999)) * len(raw) // 1000, data.draw(st.integers(0, 4))
    return raw[:at] + data.draw(st.sampled_from(BYTES)) + raw[at + length :]


def read_through(home):
    """Whatever is there can be listed, opened and printed."""
    reader = Reader(home).settle()
    reader.later(10_000)
    assert json.loads(reader.everything())
    for row in reader.snapshot.runs:
        assert msgspec.json.decode(msgspec.json.encode(row), type=RunRow) == row
    return reader


def eventful_log(home, **form):
    log = Log(home, "log", at=5000, isSeeded=True, **form).start("Before.").end()
    log.event("session/end-seed", inherited=True).describe("label", "codex").start("Go.")
    log.event("request/context", provider="p", model="m").event("sandbox/mode", mode="read-only")
    log.event("session/title", title="A title").event("working-directory/change", cwd="/else")
    log.stream("So ").event("text-chunks", texts=["it ", "is."]).say("So it is.").todos("pending")
    log.call("subagent", role="explore", description="Look").result("started subagent a")
    log.event("approval/asked", id="a").event("llm/retry").event("approval/decided", id="a")
    log.call("subagent_submit").result("No.", failed=True)
    return log.end("error", error={"message": "No.", "code": 7}).start().call("read", path="a")


@given(st.data())
def test_a_log_with_wrong_values_is_one_row_that_can_be_opened(data):
    with new_home() as home:
        log = eventful_log(home)
        lines = list(map(json.loads, log.path.read_bytes().splitlines()))
        lines = data.draw(mutated(lines, WIRE_JUNK))
        log.path.write_bytes(b"".join(js(line) + b"\n" for line in lines))
        assert len(read_through(home).snapshot.runs) == 1


@given(st.data(), st.booleans())
def test_a_log_with_wrong_bytes_never_counts_more_than_it_had(data, zstd):
    with new_home() as home:
        log = eventful_log(home, zstd=zstd)
        log.path.write_bytes(spoiled(data, log.path.read_bytes()))
        rows = read_through(home).snapshot.runs
        assert len(rows) <= 1 and all(row.turns <= 2 for row in rows)


@COSTLY
@given(st.data())
def test_every_file_with_wrong_bytes_hides_no_other(data):
    with new_home() as home:
        one_of_everything(home)
        for path in sorted(home.rglob("*.json*")):
            path.write_bytes(spoiled(data, path.read_bytes()))
        Journal(home / "portable-multi-agent-state", "other").assignment("untouched")
        assert read_through(home).run("untouched").status == "done"


@given(st.data(), st.sampled_from(["assignment", "task"]))
def test_a_record_with_wrong_bytes_is_damaged_or_says_what_it_said(data, kind):
    with new_home() as home:
        path = getattr(Journal(home / "portable-multi-agent-state"), kind)("work")
        before = read_through(home)
        said = before.everything()
        path.write_bytes(spoiled(data, path.read_bytes()))
        after = read_through(home)
        (row,) = after.snapshot.runs
        assert row.status == "damaged" or after.everything() == said


@given(st.data())
def test_a_ledger_with_wrong_values_hides_no_other_session(data):
    with new_home() as home:
        ledger, log = Ledger(home), Log(home).start()
        ledger.create(log, "first")
        roles = [{"label": "judge", "prompt": "Judge.", "outputSchema": {"type": "object"}}]
        ledger.create(log, "second", roles=roles, budget={"maxRounds": 2})
        ledger.adapt(log, "More.", stages=[stage("a"), stage("b", "a", branches=["a"])], roles=[])
        ledger.complete(log)
        ledger.chains[log.id] = data.draw(mutated(ledger.chains[log.id], JAVASCRIPTS_JUNK))
        ledger.create(Log(home, "other"), "untouched")
        rows = read_through(home).snapshot.workflows
        assert {row.id: row.state for row in rows}["untouched"] == "active"


@COSTLY
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["create", "adapt", "complete"]))))
def test_a_ledger_says_what_was_done_at_every_step(steps):
    with new_home() as home:
        ledger, logs = Ledger(home), {name: Log(home, name) for name in "ab"}
        reader, active, due = Reader(home).settle(), {}, {}
        for number, (session, step) in enumerate(steps):
            log, name = logs[session], active.get(session)
            if step == "create" or name is None:
                due |= {name: ("superseded", due[name][1])} if name else {}
                ledger.create(log, name := f"wf-{number}")
                active[session], due[name] = name, ("active", 1)
            elif step == "adapt":
                ledger.adapt(log, "More.")
                due[name] = "active", due[name][1] + 1
            else:
                ledger.complete(log)
                due[active.pop(session)] = "completed", due[name][1]
            rows = reader.settle([ledger.path]).snapshot.workflows
            assert {row.id: (row.state, row.version) for row in rows} == due


RECORDS = [
    lambda journal, state: journal.qualify(passed=state == "COMPLETED"),
    lambda journal, state: journal.assignment("b1-b-a", state),
    lambda journal, state: journal.review("loop-review-1", "b1-b-a", "failed", state),
    lambda journal, state: journal.revise("loop-revise-1", "b1-b-a", state),
    lambda journal, state: journal.review("loop-review-2", "loop-revise-1", state=state),
    lambda journal, state: journal.batch("b", {"a": state, "c": "QUEUED"}, state),
    lambda journal, state: journal.task("task", state),
]
STATES = st.sampled_from(["PLANNED", "RUNNING", "COMPLETED", "INTERRUPTED_UNKNOWN"])


@COSTLY
@given(st.lists(st.tuples(st.sampled_from(RECORDS), STATES, st.booleans()), max_size=10))
def test_following_a_journal_equals_reading_it_afresh(steps):
    with new_home() as home:
        reader = Reader(home).settle()
        journal = Journal(home / "portable-multi-agent-state", at=reader.at - 60_000)
        for write, state, taken_back in steps:
            path = write(journal, state)
            reader.settle([path, path.parents[1] / "task-index.json"])
            if taken_back:
                path.unlink()
                reader.settle([path])
        assert reader.everything() == Reader(home, reader.at).settle().everything()


PATCH = (
    "- id: agents\n  config: &c\n    stateRoot: /nowhere/state\n    registryPath: ~/r.json\n- *c\n"
)
YAML = [
    "!!js ",
    "!!binary ",
    "&a ",
    "*a",
    "<<: ",
    "? ",
    "[",
    "{",
    "%YAML 9.9\n---\n",
    "%YAML 1.3\n---\n",
]
YAML += [
    '"\\U99999999"',
    '"\\ud83d"',
    "\0",
    "\t",
    "---\n",
    "? [a]: b\n",
    "? {a: b}: c\n",
    "[" * 50,
]


@example(f"%YAML 1.3\n---\n{PATCH}")
@example(f"%YAML 9.9\n---\n{PATCH}")
@given(mistyped(PATCH, YAML))
def test_a_mistyped_profile_hides_nothing(text):
    with new_home() as home:
        replace_atomically(home / "profiles" / "one" / "cordis.patch.yml", text.encode())
        Log(home).start().end()
        assert read_through(home).statuses() == {"session-1": "done"}
