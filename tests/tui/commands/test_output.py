"""Tables, colour and progress, on terminals and in pipes."""

import os
import re
import subprocess

import pytest

from tests.kit.journals import Scribe, fill_journal
from tests.kit.sandbox import ROUTEDECK, eventually, verdict
from tests.kit.terminal import Terminal

LONG_ID = "a-run-whose-id-is-longer-than-half-of-a-terminal"
LONG_ROUTE = "a-route-with-a-very-long-name"
COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


@pytest.fixture
def filled(sandbox):
    sandbox.add_stand_in(LONG_ROUTE, "north")
    fill_journal(sandbox.home, 3)
    with Scribe(sandbox.home) as scribe:
        route = scribe.route(LONG_ROUTE, "north")
        scribe.run(LONG_ID, route, scribe.evidence(route), "审查认证流程 " * 20)
    return sandbox


def printed(terminal, *arguments, **options):
    shown = terminal(*arguments, **options)
    assert shown.wait_for_exit() == 0
    return shown


@pytest.mark.parametrize("columns", [52, 80, 120, 200])
def test_a_table_keeps_every_id_whole_and_every_row_readable(filled, terminal, columns):
    runs = printed(terminal, "runs", size=(columns, 40))
    assert {LONG_ID, "run-000000", "run-000002"} <= set(runs.text.split())
    assert "cart-rounding-1" in runs.text
    assert runs.text.count("done") == 4
    lines_sent = runs.raw.count(b"\n")
    assert len(runs.text.rstrip().splitlines()) == lines_sent, "no line ran over the edge"
    assert LONG_ROUTE in printed(terminal, "routes", size=(columns, 40)).text.split()


def test_a_pipe_gets_one_whole_line_for_each_row_and_no_colour(filled):
    done = filled.run("runs", env={"COLUMNS": "30", "FORCE_COLOR": "1"})
    assert len(done.out.splitlines()) == 5
    assert {LONG_ID, LONG_ROUTE} <= set(done.out.split())
    assert not {"…", "\x1b"} & set(done.out + done.err)


@pytest.mark.parametrize("arguments", [["runs"], ["--help"], ["show", "nothing"], ["runs", "-x"]])
def test_no_color_and_a_dumb_terminal_are_honoured(filled, terminal, arguments):
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)):
        shown = terminal(*arguments, env=env)
        shown.wait_for_exit()
        assert bool(COLOUR.search(shown.raw)) == coloured, env


@pytest.mark.parametrize(
    "line",
    ["runs", "runs --json", "logs run-000000", "export run-000000", "--help", "--version", "plan"],
)
def test_a_reader_that_has_gone_causes_no_noise(filled, line):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as gone:
        done = subprocess.run(
            [ROUTEDECK, *line.split()], env=filled.env, stdout=gone, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"")


def test_progress_names_the_step_and_leaves_no_trace_on_the_terminal_or_in_a_pipe(
    sandbox, terminal
):
    sandbox.add_stand_in("author", "north", "--script=DO:run cat fifo")
    declares = f"--script=DO:wait judged DO:say '{verdict('verified')}'"
    sandbox.add_stand_in("judge", "south", declares)
    os.mkfifo(sandbox.project / "fifo")
    shown = terminal("delegate", "Go.", "--id", "slow", "--review", size=(60, 40))
    shown.wait_for(re.compile(r"● 0:\d\d slow: shell cat fifo"))
    piped = sandbox.start("wait", "slow")
    assert len(shown.sent_during(2)) < 300
    (sandbox.project / "fifo").write_text("Read.")
    shown.wait_for(re.compile(r"● 0:\d\d rev-\w+: cycle 1 · judge reviews"))
    (sandbox.project / "judged").touch()
    assert shown.wait_for_exit() == 0
    assert "●" not in shown.text
    assert "✓ verified" in shown.text
    out, err = piped.communicate()
    assert out == b"Read.\n"
    assert not {"\r", "\x1b", "●"} & set(err.decode())


def test_progress_of_a_probe_and_of_a_batch(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.add_stand_in("slow", "south", "--always=DO:hang", pools=())
    tasks = "[{id: a, prompt: Go.}, {id: b, prompt: 'DO:wait never'}]"
    (sandbox.project / "tasks.yaml").write_text(f"{{brief: Look., tasks: {tasks}}}")
    batch = terminal("batch", "tasks.yaml")
    batch.wait_for("1 of 2 tasks ended · 1 working")
    batch.press("ctrl+c")
    assert batch.wait_for_exit() == 130
    assert "●" not in batch.text
    terminal("qualify", "slow").wait_for(re.compile(r"● 0:\d\d Probing slow"))


def test_a_timeout_also_ends_a_question_at_the_terminal(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    sandbox.run("delegate", "DO:ask-run true", "--permission", "ask", "--id", "a", "--background")
    eventually(sandbox.context().views.requests)
    waiting = terminal("wait", "a", "--timeout", "0.3")
    assert waiting.wait_for_exit() == 1
    waiting.wait_for("y allow once", "routedeck approve", "a has not ended yet")


def test_a_writer_that_was_cut_off_is_not_taken_for_a_reviewer(sandbox, terminal):
    sandbox.add_stand_in("one", "north")
    shown = terminal("delegate", "DO:write a DO:limit", "--permission", "full")
    assert shown.wait_for_exit() == 1
    assert "[TOKEN_LIMIT]" in shown.text
    assert "reviewer" not in shown.text


def test_a_person_is_told_what_becomes_of_standard_input(sandbox, terminal):
    terminal("ask", "-").wait_for("end it with Ctrl-D")
    line = f"echo text | {ROUTEDECK} ask Summarise"
    with Terminal([sandbox.bin / "sh", "-c", line], env=sandbox.env) as piped:
        piped.wait_for("Standard input is ignored")
        piped.wait_for_exit()


def test_a_waiting_attestation_says_how_to_answer_it(sandbox):
    sandbox.add_stand_in("one", "north")
    statement = ["--by", "Ada Byron", "--basis", "Read the terms.", "--domain"]
    waiting = sandbox.json("attest", "one", *statement, status=3)
    listed = sandbox.run("requests").out
    assert "Read the terms." in listed
    assert f"→ routedeck approve {waiting['id']}, or" in listed
