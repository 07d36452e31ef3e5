"""The plugins' records, joined with the session logs beside them."""

import json
import shutil
import subprocess
import sys

import pytest

from routedeck.core.base.errors import Refusal
from routedeck.core.views.spending import external_spending
from routedeck.tui.display.layout.blocks import text_of
from routedeck.tui.display.transcript.blocks import TranscriptBlocks
from routedeck.tui.display.transcript.lines import TranscriptText
from tests.bridges.harness.reading import Reader, drain, spoken
from tests.kit.harness_files import OPUS, Log, write_registry
from tests.kit.shared_data import shared_data

KEY = "sk-" + "a1B2" * 8


def rounds(*children, **fields):
    return [{"number": 1, "child_id": child, "state": "completed"} | fields for child in children]


def child(home, name, text):
    return Log(home, name, parent="session-1").describe("round").start().say(text).end()


def test_rounds_join_their_assignment_and_return_once_it_is_forgotten(home, reader, journal):
    record = journal.assignment("draft", rounds=rounds("a", "b"))
    child(home, "a", "One. "), child(home, "b", "Two.")
    reader.refresh()
    assert (list(reader.statuses()), reader.run("draft").usage) == (["draft"], None)
    assert spoken(reader.entries("draft")) == "One. Two."
    row = reader.settle(()).run("draft")
    assert (row.usage.tokens, row.usage.complete, row.cwd) == (220, True, "/project")
    assert list(reader.statuses()) == ["draft"]
    shutil.rmtree(record.parent)
    assert reader.settle().statuses().keys() == {"a", "b"}


def test_a_round_without_a_readable_log_is_said_to_be_missing(home, reader, journal):
    journal.assignment("draft", rounds=rounds("gone", "b"))
    journal.assignment("torn", rounds=rounds("c"))
    child(home, "b", "Two."), child(home, "c", "").path.write_bytes(b"nonsense\n")
    usage = reader.settle().run("draft").usage
    assert (usage.tokens, usage.complete) == (110, False)
    assert reader.entries("draft")[0].text == "The log of round 1 is gone."
    assert "cannot be read" in reader.run("torn").warnings[0]


def test_a_live_assignment_counts_once_and_its_transcript_follows_each_round(home, reader, journal):
    with Log(home, "a", parent="session-1").start().say("One. ").held() as first:
        reader.settle()
        journal.assignment("draft", "RUNNING", rounds=rounds("a"), output="")
        assert reader.settle().summary().unfinished == {"working": 1}
        transcript = reader.transcript(reader.run("draft"), tail=True)
        assert spoken(drain(transcript)) == "One. "
        first.end("max-tokens")
    journal.assignment("draft", "RUNNING", rounds=rounds("a", "b"), output="One. ")
    with Log(home, "b", parent="session-1").start().held() as second:
        reader.settle()
        reader.settle([second.say("Two.").path])
        assert (spoken(drain(transcript)), reader.run("draft").usage.tokens) == ("Two.", 220)


def test_a_command_reads_only_the_logs_of_the_rows_that_it_asks_for(home, reader, journal):
    for name in "ab":
        journal.assignment(name), child(home, f"child-{name}", "Done.")
    reader.read_to_end(None)
    reader.read_tokens([reader.run("a")])
    assert (reader.run("a").usage.tokens, reader.run("b").usage) == (110, None)
    reader.read_tokens()
    assert reader.run("b").usage.tokens == 110


def test_tokens_count_once_and_when_they_were_spent(home, reader, journal):
    journal.assignment("draft"), child(home, "child-draft", "Done."), journal.assignment("no-log")
    lead = Log(home, at=reader.at - 10**8).start().say("Yesterday.", (1000, 0))
    lead.at = reader.at
    lead.event("request/context", model="flash").say("Today.", (7, 0)).end()
    shares = external_spending(reader.settle().expenses(), [0, reader.at - 10**6])
    assert {(s.route, s.step, s.spent.tokens, s.spent.unreported_runs) for s in shares} == {
        ("harness:flash", 0, 1000, 0),
        ("harness:flash", 1, 7, 0),
        ("harness:codex-terra", 1, 110, 1),
    }


def test_a_loops_ending_comes_from_its_owners_log(home, reader, journal):
    def told(**result):
        reader.settle([owner.result(json.dumps(result)).path])
        return reader.one("reviews", result.get("run_id", "loop"))

    journal.assignment("draft")
    journal.review("loop-review-1", "draft", "partial")
    owner = Log(home).start().call("orchestrator_iterate", run_id="loop")
    assert reader.settle().one("reviews", "loop").status == "crashed"
    with owner.held():
        assert Reader(home).settle().one("reviews", "loop").status == "working"
        loop = told(run_id="loop", stopped="UNCONVERGED", maxCycles=1)
        assert (loop.status, loop.stop, loop.max_cycles) == ("partial", "UNCONVERGED", 1)
        assert (loop.cycles[0].decision, loop.warnings) == ("UNCONVERGED", ())
        owner.call("orchestrator_iterate", run_id="loop")
        assert told(status="BRIDGE_REFUSED_OR_FAILED", reason="ASSIGNMENT_ALREADY_EXISTS") == loop
        owner.call("orchestrator_iterate", run_id="none")
        assert told(run_id="none", stopped="REVIEW_UNAVAILABLE", finalSubject="draft").cycles == ()
    journal.review("loop-review-1", "draft", "partial", at=reader.at + 60_000)
    reader.at += 120_000
    assert reader.settle().one("reviews", "loop").stop is None, "the id was used again"


@pytest.mark.parametrize("live", [False, True])
def test_results_of_parallel_calls_stand_under_their_own_calls(home, reader, live):
    log = Log(home).start()
    first, second = log.call("read", path="a.py").call_id, log.call("read", path="b.py").call_id
    transcript = reader.settle().transcript(reader.run(log.id), tail=False)
    entries = drain(transcript) if live else []
    log.result("of b", of=second).result("of a", of=first, failed=True).end()
    entries += drain(transcript)
    (blocks := TranscriptBlocks()).add(entries)
    assert list(map(text_of, blocks.blocks[1:])) == ["read a.py\nof a", "read b.py\nof b"]
    lines = ["".join(part.text for part in line.body) for line in TranscriptText().add(entries)]
    assert [lines[lines.index(f"of {name}") - 1] for name in "ab"] == ["read a.py", "read b.py"]


def test_a_child_with_only_reading_tools_is_read_only(home, reader):
    for name, tools in {"reader": ["read", "grep"], "shell": ["read", "bash"]}.items():
        Log(home, name).event("sandbox/mode", mode="workspace-write").start().offer(*tools).end()
    reader.settle()
    assert (reader.run("reader").permission, reader.run("shell").permission) == ("readonly", "edit")


def test_a_foreground_call_of_a_cli_has_a_row(home, reader):
    log = Log(home).start()

    def call(description, **options):
        asked = {"description": description, "prompt": "Fix it.", "run_in_background": False}
        return log.call("subagent", **asked | options)

    call("native", role="explore").result("Seen.")
    call("own role", role="mine").result("Seen.")
    Log(home, "native", parent=log.id).describe("own role").start().end()
    call("background", backend="codex", run_in_background=True).result("started subagent x")
    call("broken", role="claude-readonly").result("Error: exit 1", failed=True)
    name = call("fixer", backend="codex").call_id
    with log.held():
        rows = {row.excerpt: row for row in reader.settle().snapshot.runs[1:]}
        assert {name: row.status for name, row in rows.items()} == {
            "own role": "done",
            "broken": "failed",
            "fixer": "working",
        }
        assert (rows["broken"].permission, rows["fixer"].permission) == ("readonly", "full")
        log.result("Fixed.\nPRODUCT_SESSION:codex:t1").end()
    row = reader.settle().run(name)
    assert (row.status, row.parent, row.backend, row.usage) == ("done", log.id, "codex", None)
    assert reader.detail(row).texts["output"] == spoken(reader.entries(name)) == "Fixed."
    assert reader.answer(row).authors == ("openai",)


def test_a_crashed_childs_agent_is_reported_until_it_ends(home, reader, tmp_path):
    for name, cwd in (("relay", tmp_path), ("elsewhere", home)):
        log = Log(home, name, parent="lead", cwd=str(cwd)).describe("fixer", "codex").start()
        log.call("subagent_submit", task="Mend the site.")
    write_registry(home, {})
    agent = [sys.executable, "-c", "print(flush=True); input()", "--", "Mend the site."]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(agent, cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        row = reader.settle().run("relay")
        assert (row.status, row.reason) == ("crashed", "AGENT_STILL_RUNNING")
        assert row.warnings[0].endswith(f"kill {process.pid}")
        assert reader.run("elsewhere").reason is None
        process.communicate(b"\n")
    assert reader.later(1000)
    assert (reader.run("relay").reason, reader.run("relay").warnings) == (None, ())


def test_an_answer_is_the_original_and_names_every_author(home, reader, journal):
    journal.assignment("draft", route=OPUS)
    journal.revise("loop-revise-1", "draft", output=f"Use {KEY}.", original_prompt="Write it.")
    Log(home, "acp").describe("other", "acp").start("One.").call("subagent_submit").result(
        "Its own."
    ).say("Retold.").end().start("Two.").call("subagent_submit").result("Again.").end()
    journal.assignment("busy", "RUNNING"), journal.assignment("silent", output=" ")
    answer = reader.settle().answer(reader.run("loop-revise-1"))
    assert (answer.prompt, answer.output) == ("Write it.", f"Use {KEY}.")
    assert answer.authors == ("codex", "claude")
    answer = reader.answer(reader.run("acp"))
    assert (answer.prompt, answer.output, answer.authors) == ("One.\n\nTwo.", "Again.", (None,))
    for name, why in (("busy", "has not finished"), ("silent", "no answer")):
        with pytest.raises(Refusal, match=why):
            reader.answer(reader.run(name))


def test_the_real_logs_beside_a_journal():
    reader = Reader(shared_data("home-s1")).settle()
    children = [row for row in reader.snapshot.runs if row.kind == "child"]
    assert [(row.excerpt[:7], row.permission) for row in children] == [("Qualify", "readonly")] * 2
    draft = reader.run("entwurf")
    assert (draft.turns, draft.usage.complete, draft.cwd) == (2, True, "/srv/shop")
    assert [entry.kind for entry in reader.entries("entwurf")].count("prompt") == 2
    stops = {row.id: (row.stop, row.max_cycles) for row in reader.snapshot.reviews}
    assert stops == {"schleife": ("VERIFIED", 3), "kurz": ("UNCONVERGED", 1)}
    assert {row.id: row.status for row in reader.batches()} == {
        "stapel": "partial",
        "tot": "crashed",
    }
