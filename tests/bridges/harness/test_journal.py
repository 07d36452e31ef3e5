import json
import os
import shutil

import pytest

from routedeck.bridges.harness.io import files
from tests.bridges.harness.reading import spoken
from tests.kit.harness_files import DAY, OPUS, Journal, Log, js, replace_atomically


def test_unfinished_work_sorts_first_and_turns_overdue_without_a_write(reader, journal):
    journal.assignment("old", "RUNNING")
    journal.assignment("new", at=journal.at + 5)
    assert list(reader.settle().statuses().items()) == [("old", "working"), ("new", "done")]
    assert not reader.later(1000)
    assert reader.later(2_500_000)
    assert list(reader.statuses().items()) == [("new", "done"), ("old", "overdue")]
    assert reader.run("old").state == "RUNNING"


def test_a_state_that_looks_final_is_not_until_the_record_says_so(reader, journal):
    journal.assignment("continued", "PARTIAL", finishedAt=None)
    before_1_14 = journal.assignment_data("ancient", "PARTIAL")
    for key in ("finishedAt", "evidence", "role", "original_prompt", "routed_by", "failovers"):
        del before_1_14[key]
    journal.write("assignments", "ancient", before_1_14)
    assert reader.settle().statuses() == {"continued": "working", "ancient": "partial"}
    detail = reader.detail(reader.run("ancient"))
    assert detail.texts["original_prompt"] == detail.texts["prompt"]


def test_the_log_of_its_child_shows_the_tool_and_the_crash(home, reader, journal):
    journal.assignment("scan", "RUNNING")
    with Log(home, "child-scan").held() as child:
        child.start().call("grep", pattern="TODO")
        assert (reader.settle().run("scan").tool, reader.run("scan").status) == ("grep", "working")
    assert reader.refresh(())
    assert reader.run("scan").status == "crashed"


def test_work_crashes_with_the_session_that_started_it(home, reader, journal):
    journal.task("essay", "RUNNING")
    journal.batch("scan", {"one": "QUEUED"}, "RUNNING")
    Log(home, journal.owner).start()
    assert set(reader.settle().statuses().values()) == {"crashed"}


def test_an_evidence_link_follows_the_qualifications(reader, journal):
    first = journal.qualify()
    journal.assignment("run")
    assert reader.settle().run("run").evidence_link == "sound"
    reader.refresh([journal.qualify(passed=False, at=journal.at + 1)])
    assert reader.run("run").evidence_link == "superseded"
    assert reader.one("routes", "codex-terra").state == "failed"
    shutil.rmtree(first.parent)
    reader.refresh([first.parent])
    assert reader.run("run").evidence_link == "missing"
    assert reader.snapshot.routes == ()


def test_evidence_for_another_route_does_not_count(reader, journal):
    journal.qualify()
    journal.write("assignments", "run", journal.assignment_data("run") | OPUS)
    assert reader.settle().run("run").evidence_link == "missing"


def test_routes_expire_and_are_kept_per_owner(reader, journal):
    journal.qualify()
    other = Journal(journal.root, "session-2", at=journal.at + 30_000)
    other.qualify()
    other.qualify({"provider": "new", "model": "m", "effort": "high"})
    reader.settle().later(DAY - 45_000)
    assert [(r.owner, r.id, r.pools, r.state) for r in reader.snapshot.routes] == [
        ("session-2", "codex-terra", ("balanced",), "qualified"),
        ("session-2", "new/m", (), "qualified"),
        ("session-1", "codex-terra", ("balanced",), "expired"),
    ]


def test_a_batch_has_its_items_beneath_it(reader, journal):
    journal.batch("scan", {"a": "RESULT_UNREADABLE", "b": "UNAVAILABLE"}, "INCOMPLETE")
    journal.assignment("b4-scan-a", at=journal.at + 1)
    assert [(r.id, r.parent, r.depth, r.status) for r in reader.settle().snapshot.runs] == [
        ("scan", None, 0, "partial"),
        ("b4-scan-a", "scan", 1, "failed"),
        ("b4-scan-b", "scan", 1, "failed"),
    ]
    assert reader.detail(reader.run("b4-scan-b")).texts["prompt"] == "Scan b."


def test_a_task_keeps_its_id_while_the_index_is_rewritten(reader, journal):
    journal.qualify()
    index = journal.task("essay").parent.parent / "task-index.json"
    assert reader.settle().run("essay").owner == journal.owner
    whole = index.read_bytes()
    index.write_bytes(b"")
    assert not reader.refresh([index])
    index.write_bytes(whole.replace(b"essay", b"other"))
    assert reader.refresh(())
    assert reader.statuses() == {"other": "done"}


def test_every_stage_of_a_write_shows_the_revision_before(reader, journal):
    journal.assignment("run", "RUNNING")
    reader.settle()
    path = journal.assignment("run")
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert not reader.refresh([path])
    path.write_bytes(whole)
    assert reader.refresh(())
    assert reader.run("run").status == "done"


def test_a_write_that_never_ends_is_damaged_and_can_still_mend(reader, journal):
    path = journal.assignment("run")
    whole = path.read_bytes()
    path.write_bytes(whole[:900])
    assert reader.settle().snapshot.runs == ()
    assert reader.later(files.HALF_WRITTEN_FOR_MS + 1000)
    assert (reader.run("run").status, reader.run("run").reason) == ("damaged", "INCOMPLETE")
    path.write_bytes(whole)
    assert reader.settle().run("run").status == "done"


def swap(make):
    return lambda journal, path: (path.unlink(), make(path))


DAMAGE = {
    "BAD_CHECKSUM": [lambda j, p: p.write_bytes(p.read_bytes().replace(b"Done", b"Gone"))],
    "MALFORMED": [
        lambda j, p: p.write_bytes(b"\0\xff" * 100),
        lambda j, p: p.write_bytes(b"[" * 100_000),
        lambda j, p: j.assignment("bad", createdAt="yesterday"),
        lambda j, p: j.assignment("bad", createdAt=10**18),
        lambda j, p: j.assignment("bad", verdict={"verdict": []}),
    ],
    "NEWER_FORMAT": [
        lambda j, p: j.assignment("bad", schemaVersion=2),
        lambda j, p: j.write("assignments", "bad", {"other": "keys"}, version=2),
    ],
    "MISPLACED": [lambda j, p: shutil.copy(p, p.with_name("00000009.json"))],
    "TOO_LARGE": [lambda j, p: os.truncate(p, 2**33)],
    "NOT_READABLE": [
        swap(os.mkfifo),
        swap(os.mkdir),
        swap(lambda path: path.symlink_to(path)),
        swap(lambda path: path.symlink_to("/dev/zero")),
    ],
}


@pytest.mark.parametrize(("fault", "damage"), [(f, one) for f in DAMAGE for one in DAMAGE[f]])
def test_a_bad_record_is_one_marked_row(reader, journal, fault, damage):
    good = journal.assignment("good")
    (good.parent.parent / "stray.txt").touch()
    journal.assignment("bad", "PLANNED")
    damage(journal, journal.assignment("bad"))
    assert reader.settle().statuses() == {"good": "done", "bad": "damaged"}
    assert reader.run("bad").reason == fault
    assert fault in reader.everything()
    assert not reader.refresh()


def test_an_indented_file_is_accepted_as_the_plugin_accepts_it(reader, journal):
    path = journal.assignment("run", output="中\ud83d")
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=2))
    assert reader.settle().run("run").status == "done"


def test_a_lone_surrogate_becomes_a_replacement_mark(reader, journal):
    path = journal.assignment("run", prompt="a\ud83db \\ud83d 😀")
    assert rb"a\ud83db" in path.read_bytes()
    assert reader.settle().run("run").excerpt == "a\ufffdb \\ud83d 😀"


def test_polling_sees_a_swap_of_equal_size_and_mtime(reader, journal, tmp_path):
    path = journal.assignment("run", prompt="before")
    twin = Journal(tmp_path / "twin", at=journal.at).assignment("run", prompt="after!")
    reader.settle()
    file, folder = path.stat(), path.parent.stat()
    replace_atomically(path, twin.read_bytes())
    os.utime(path, ns=(file.st_atime_ns, file.st_mtime_ns))
    os.utime(path.parent, ns=(folder.st_atime_ns, folder.st_mtime_ns))
    assert path.stat().st_size == file.st_size
    assert reader.refresh()
    assert reader.run("run").excerpt == "after!"


def test_a_forgotten_id_can_be_used_again(reader, journal):
    path = journal.assignment("run", prompt="first")
    reader.settle()
    shutil.rmtree(path.parent)
    journal.assignment("run", prompt="other")
    assert reader.settle().run("run").excerpt == "other"
    shutil.rmtree(journal.root)
    assert reader.refresh([journal.root])
    assert (reader.snapshot.runs, reader.found) == ((), False)


def test_only_what_changed_is_opened(reader, journal, monkeypatch):
    for number in range(20):
        journal.assignment(f"run-{number}", "RUNNING")
    reader.settle()
    first, second = journal.assignment("run-3"), journal.assignment("run-4")
    opened, open_regular = [], files.open_regular
    monkeypatch.setattr(files, "open_regular", lambda p: opened.append(p) or open_regular(p))
    assert not reader.refresh(())
    assert reader.refresh([first])
    assert opened == [str(first)]
    assert reader.refresh()
    assert opened == [str(first), str(second)]


def test_a_transcript_follows_checkpoints_without_showing_half_a_secret(reader, journal):
    text = "Use sk-" + "a" * 40 + " for 😀."
    journal.task("essay", "RUNNING", output=text[:15])
    transcript = reader.transcript(reader.settle().run("essay"), tail=True)
    entries = [*transcript.read()]
    assert not transcript.read()
    reader.refresh([journal.task("essay", "RUNNING", output=f"{text[:-2]}\ud83d")])
    entries += transcript.read()
    reader.refresh([journal.task("essay", output=text)])
    entries += transcript.read()
    assert (entries[0].kind, spoken(entries)) == ("prompt", "Use [REDACTED:key] for 😀.")
    assert b"sk-" not in js([entry.text for entry in entries])
