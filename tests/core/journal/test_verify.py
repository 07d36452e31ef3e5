"""Every honest journal passes, and every change by SQL is named."""

import contextlib
import sqlite3

import pytest

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.schema import create_tables
from routedeck.core.journal.verify import verify_journal
from routedeck.core.model import requests
from tests.core.journal.asking import done, job, verified
from tests.core.journal.sample import SAMPLE
from tests.kit.model_server import Gate, Reply
from tests.kit.sandbox import eventually

RUN = "kind = 'run' AND id = 'fix'"


@pytest.fixture
def database():
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(SAMPLE.read_text())
        yield database


def fault(database, head=None):
    with pytest.raises(Problem) as raised:
        verify_journal(JournalReader(database), head)
    return raised.value.reason, raised.value.details["record"]


def test_work_under_way_and_every_ending_pass(sandbox, model_server, terminal):
    gate = Gate()
    replies = {"down": Reply("no", status=401), "up": Reply(["Half\n", "way"], gate=gate)}
    sandbox.add_api("down", model_server, "north")
    sandbox.add_api("up", model_server, "south", price={"input": 3, "output": 15})
    sandbox.add_stand_in("atlas", "east", pools=())
    sandbox.config["backends"]["atlas"]["modes"]["readonly"] = {"attach_args": ["{session}"]}
    sandbox.limit(max_concurrent=1)
    model_server.script = lambda conversation: replies[conversation.model]
    client = sandbox.context().client
    assert sandbox.run("verify").out == "The journal is empty.\n"

    done(sandbox, job(sandbox, "talk", "Hello.", "atlas"))
    client.request(job(sandbox, "busy", "Go.", failover=True))
    eventually(lambda: sandbox.sql("SELECT 1 FROM pieces WHERE text LIKE 'Half%'"))
    client.request(requests.Send(id="busy", prompt="Next."))
    client.request(requests.Send(id="talk", prompt="Never sent."))
    client.request(job(sandbox, "held", "Later.", "up"))
    client.request(requests.Cancel(id="talk"))
    assert sandbox.row("talk").state == "NOT_STARTED"
    assert verified(sandbox).unsealed == ["busy"]

    sandbox.kill_engine()
    gate.set()
    midway = verified(sandbox)
    assert midway.unsealed == ["busy"]
    person = terminal("attach", "talk")
    eventually(lambda: sandbox.sql("SELECT 1 FROM events WHERE name = 'run.attached'"))
    assert verified(sandbox).unsealed == []
    person.close()
    assert done(sandbox, requests.Resume(id="held")).usage.cost_usd
    client.request(requests.Stop())

    report = sandbox.as_monitor(f"verify --json --head {midway.head[:16]}", "--metadata-only").json
    assert [(report["head"],)] == sandbox.sql("SELECT hash FROM events ORDER BY seq DESC LIMIT 1")
    assert sandbox.json("verify", "--head", "0" * 64, status=1)["reason"] == "HEAD_NOT_FOUND"
    sandbox.run("verify", "--head", "", status=2)
    sandbox.sql("UPDATE pieces SET text = 'Sent.' WHERE text LIKE 'Not sent: Never%'")
    assert "run/talk was altered: its transcript" in sandbox.run("verify", status=1).err


def test_every_cell_and_every_row_counts(database):
    """A row is edited in each column, deleted, and repeated under a new id."""
    tried = 0
    for table in ("events", "contents", "records", "pieces", "spending"):
        columns = [one[1] for one in database.execute(f"PRAGMA table_info({table})")]
        for rowid, *row in database.execute(f"SELECT rowid, * FROM {table}").fetchall():
            at = f"WHERE rowid = {rowid}"
            edits = [(f"DELETE FROM {table} {at}", [])]
            marks = ", ".join("?" * len(row))
            twin = [row[0], "twin", *row[2:]] if table == "records" else [10**6, *row[1:]]
            edits.append((f"INSERT INTO {table} VALUES ({marks})", twin))
            for column, value in zip(columns, row, strict=True):
                other = f"{value} " if isinstance(value, str) else value + 10**6
                edits.append((f"UPDATE {table} SET {column} = ? {at}", [other]))
            for edit, values in edits:
                database.execute("BEGIN")
                database.execute(edit, values)
                with pytest.raises(Problem):
                    verify_journal(JournalReader(database))
                    pytest.fail(f"It passed after {edit} {values}")
                database.rollback()
                tried += 1
    assert tried > 500
    assert verify_journal(JournalReader(database)).verified


@pytest.mark.parametrize(
    ("edit", "record"),
    [
        (
            f"UPDATE records SET facts = json_set(facts, '$.route.id', 'judge') WHERE {RUN}",
            "run/fix",
        ),
        (f"UPDATE records SET facts = json_set(facts, '$.prompt', 'Other') WHERE {RUN}", "run/fix"),
        (
            f"""UPDATE records SET facts = '{{"turns":9,' || substr(facts, 2) WHERE {RUN}""",
            "run/fix",
        ),
        (f"UPDATE records SET contents = json_remove(contents, '$.output') WHERE {RUN}", "run/fix"),
        (f"UPDATE records SET place = '0' || substr(place, 2) WHERE {RUN}", "run/fix"),
        ("UPDATE records SET facts = '[' WHERE kind = 'review'", "review/rev"),
        ("UPDATE records SET rowid = 999 WHERE id = 'author'", "route/author"),
        (
            "UPDATE contents SET body = replace(body, 'failed', 'verified') "
            'WHERE body LIKE \'{%"verdict":"failed"%\'',
            "run/rev-review-1",
        ),
        (
            f"UPDATE records SET facts = json_set(facts, '$.forgotten', json('true')), "
            f"contents = '{{}}', excerpt = '' WHERE {RUN}; "
            "DELETE FROM contents WHERE subject = 'run/fix'; DELETE FROM pieces WHERE run = 'fix'",
            "run/fix",
        ),
        ("INSERT INTO pieces VALUES (NULL, 'gone', 1, 1, 'text', 'Back.')", "run/gone"),
        ("INSERT INTO pieces VALUES (-5, 'fix', 1, 1, 'prompt', 'Before.')", "run/fix"),
        ("DELETE FROM events WHERE name = 'review.cycle'", None),
        ("DELETE FROM events WHERE name = 'review.ended'", "review/rev"),
    ],
)
def test_the_altered_record_is_named(database, edit, record):
    database.executescript(edit)
    assert fault(database) == ("RECORD_ALTERED", record)


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE records SET facts = json_set(facts, '$.expires_at', 9e12) WHERE kind = 'evidence'",
        "UPDATE records SET tag = 'another' WHERE kind = 'evidence'",
        "UPDATE events SET at = 1 WHERE name = 'route.probed'",
        "DELETE FROM records WHERE kind = 'evidence'",
    ],
)
def test_altered_evidence_has_a_reason_of_its_own(database, edit):
    database.execute(edit)
    reason, record = fault(database)
    assert (reason, record.partition("/")[0]) == ("EVIDENCE_MUTATED", "evidence")


def test_only_a_noted_head_shows_a_rewritten_chain(database):
    noted, previous = verify_journal(JournalReader(database)).head, ""
    database.execute("UPDATE events SET name = 'run.renamed' WHERE name = 'run.started'")
    for *event, _ in database.execute("SELECT * FROM events ORDER BY seq").fetchall():
        previous = digest(previous, *event)
        database.execute("UPDATE events SET hash = ? WHERE seq = ?", [previous, event[0]])
    assert verify_journal(JournalReader(database)).head == previous != noted
    assert fault(database, noted) == ("HEAD_NOT_FOUND", None)


def test_a_journal_of_format_1_opens_lists_verifies_and_takes_work(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    with contextlib.closing(sqlite3.connect(sandbox.home / "journal.db")) as database:
        database.executescript(SAMPLE.read_text())
    kinds = {kind for (kind,) in sandbox.sql("SELECT DISTINCT kind FROM records")}
    assert kinds >= {"route", "evidence", "attestation", "approval", "question", "batch", "attempt"}
    head = sandbox.json("verify")["head"]
    assert {"fix", "gone", "rev-revise-1"} < {run["id"] for run in sandbox.json("runs")}
    views = sandbox.context().views
    for kind in ("runs", "reviews", "workflows", "routes"):
        assert [views.whole(row) for row in views.listing(kind).rows(0, 99)], kind
    assert views.whole(views.find("rev"))["stop"] == "VERIFIED"
    assert views.whole(views.find("fix"))["prompt"] == "Round the total."
    assert done(sandbox, job(sandbox, "new", "Go.")).state == "COMPLETED"
    assert sandbox.json("verify", "--head", head)["head"] != head


def test_the_tables_change_only_with_the_format(database):
    def shape(journal):
        names = journal.execute("SELECT type, name FROM sqlite_master ORDER BY name").fetchall()
        return [(*one, journal.execute(f"PRAGMA table_info({one[1]})").fetchall()) for one in names]

    with contextlib.closing(create_tables(sqlite3.connect(":memory:"))) as fresh:
        assert shape(fresh) == shape(database), "See tests/core/journal/sample.py."
