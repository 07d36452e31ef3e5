import os

import pytest

from tests.kit.harness_files import Ledger, Log, replace_atomically


@pytest.fixture
def ledger(home):
    return Ledger(home)


def states(reader):
    return {row.id: (row.state, row.status) for row in reader.snapshot.workflows}


def test_every_version_has_its_reason_and_diff(home, reader, ledger):
    log = Log(home, at=5000).start()
    ledger.create(log, "wf-1")
    ledger.create(log, "wf-2")
    ledger.adapt(log, "Needs a test.", stages=[{"name": "draft"}, {"name": "测试\ud83d"}])
    ledger.adapt(log, "No change.")
    ledger.complete(log, "partial", "One of two.")
    log.call("complete_workflow").result('workflow "wf-2" completed (partial, v3)').end()
    assert states(reader.settle()) == {
        "wf-1": ("superseded", "cancelled"),
        "wf-2": ("completed", "partial"),
    }
    row = reader.one("workflows", "wf-2")
    assert (row.version, row.stages, row.outcome_text, row.updated_at) == (
        3,
        2,
        "One of two.",
        5000,
    )
    versions = reader.detail(row).versions
    assert [one.reason for one in versions] == [None, "Needs a test.", "No change."]
    assert "+ stage 测试\ufffd" in versions[1].diff.splitlines()
    assert (versions[0].diff, versions[2].diff) == (None, "")


def test_an_open_plan_stands_as_its_session_does(home, reader, ledger):
    root = Log(home, "root")
    child = Log(home, "child", parent="root")
    reader.settle()
    with root.held(), child.held():
        reader.refresh([root.start().path, ledger.create(root, "wf")])
        assert states(reader) == {"wf": ("active", "working")}
        reader.refresh([root.end().path])
        assert states(reader) == {"wf": ("active", "idle")}
        reader.refresh([child.start().path])
        assert states(reader) == {"wf": ("active", "working")}
    reader.refresh(())
    assert states(reader) == {"wf": ("active", "crashed")}


def test_a_plan_of_an_earlier_session_with_the_same_id_is_marked(home, reader, ledger):
    log = Log(home).start()
    log.created_at -= 1
    ledger.create(log, "wf")
    assert states(reader.settle()) == {"wf": ("active", "unknown")}
    assert "earlier session" in reader.one("workflows", "wf").warnings[0]


def test_a_bad_plan_hides_no_other(home, reader, ledger):
    log = Log(home)
    ledger.chains["broken"] = [1]
    ledger.create(log, "bad", pattern=7)
    ledger.create(log, "good")
    damaged = ("damaged", "damaged")
    assert states(reader.settle()) == {
        "broken": damaged,
        "bad": damaged,
        "good": ("active", "idle"),
    }
    reader.refresh([ledger.save(version=2)])
    assert states(reader) == {"meta_orchestrator.json": damaged}
    assert "newer" in reader.snapshot.workflows[0].known_by


def test_a_half_written_ledger_is_retried(home, reader, ledger):
    whole = ledger.create(Log(home), "wf").read_bytes()
    reader.settle()
    ledger.path.write_bytes(whole[:50])
    assert not reader.refresh([ledger.path])
    ledger.path.write_bytes(whole.replace(b'"wf"', b'"new"'))
    assert reader.refresh(())
    assert list(states(reader)) == ["new"]


def test_polling_sees_a_swap_of_equal_size_and_mtime(home, reader, ledger):
    path = ledger.create(Log(home), "wf-1")
    reader.settle()
    before = path.stat()
    replace_atomically(path, path.read_bytes().replace(b"wf-1", b"wf-2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reader.refresh()
    assert list(states(reader)) == ["wf-2"]
