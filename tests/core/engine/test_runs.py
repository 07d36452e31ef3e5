"""Background work, follow-ups, the queue and cancelling, on stand-in agents."""

import signal

import pytest

from tests.kit.sandbox import eventually, is_running


@pytest.fixture
def deck(sandbox):
    sandbox.add_stand_in("one", "north")
    return sandbox


def test_a_follow_up_goes_to_the_same_warm_process(deck):
    deck.run("delegate", "DO:pid first", "--id", "talk")
    run = deck.json("send", "talk", "DO:pid second DO:recall")
    assert (run["turns"], run["output"].strip()) == (2, "DO:pid first")
    assert deck.pid_in("first") == deck.pid_in("second")


def test_an_idle_session_is_released_and_then_resumed(deck):
    deck.limit(idle_seconds=0.2)
    first = deck.json("delegate", "DO:pid first", "--id", "talk")
    eventually(lambda: not is_running(deck.pid_in("first")))
    second = deck.json("send", "talk", "DO:recall")
    assert (second["session_id"], second["output"].strip()) == (first["session_id"], "DO:pid first")


def test_an_api_child_remembers_its_turns_across_engines(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("ask", "First.", "--id", "talk")
    sandbox.run("engine", "stop")
    sandbox.run("send", "talk", "Second.")
    assert [message.text for message in model_server.requests[-1].messages] == [
        "First.",
        "Done.",
        "Second.",
    ]


def test_a_follow_up_to_a_working_child_comes_next(deck):
    deck.run("delegate", "DO:wait go DO:say one", "--id", "talk", "--background")
    deck.run("send", "talk", "DO:say two", "--background")
    assert deck.json("wait", "talk", "--timeout", "0.1", status=1)["state"] == "RUNNING"
    (deck.project / "go").touch()
    assert deck.run("wait", "talk").out == "two\n"
    said = [entry["text"] for entry in deck.json("logs", "talk") if entry["kind"] == "text"]
    assert said == ["one", "two"]


def test_logs_follow_a_run_to_its_end(deck):
    deck.run("delegate", r"DO:say 'early\n' DO:wait go DO:say late", "--id", "talk", "-b")
    with deck.start("logs", "talk", "-f") as logs:
        assert b"early" in logs.stdout.readline() + logs.stdout.readline()
        (deck.project / "go").touch()
        assert logs.communicate()[0].strip() == b"late"


@pytest.mark.parametrize("cap", ["overall", "backend"])
def test_past_the_cap_runs_queue_in_order(deck, cap):
    deck.add_stand_in("other", "south")
    if cap == "overall":
        deck.limit(max_concurrent=1)
    else:
        deck.config["backends"]["one"]["max_concurrent"] = 1
        deck.save()
    for name in "abc":
        deck.run("delegate", f"DO:wait go-{name}", "--id", name, "--background")
    assert [deck.row(name).state for name in "abc"] == ["RUNNING", "QUEUED", "QUEUED"]
    if cap == "backend":
        deck.run("delegate", "Go.", "--route", "other")
    assert deck.json("cancel", "b")["state"] == "NOT_STARTED"
    (deck.project / "go-a").touch()
    deck.until_state("c", "RUNNING")
    assert deck.row("b").turns == 0


def test_a_raised_cap_applies_without_another_request(deck):
    deck.limit(max_concurrent=1)
    for name in "ab":
        deck.run("delegate", "DO:wait go", "--id", name, "--background")
    deck.limit(max_concurrent=2)
    assert deck.until_state("b", "RUNNING")


def test_cancel_leaves_no_descendant_and_keeps_what_was_said(deck):
    deck.run("delegate", "DO:say 'so far ' DO:grandchild pid DO:hang", "--id", "talk", "-b")
    grandchild = deck.pid_in("pid")
    deck.run("send", "talk", "An afterthought", "--background")
    run = deck.json("cancel", "talk")
    assert (run["state"], run["reason"]) == ("INTERRUPTED_UNKNOWN", "CANCELLED")
    assert run["output"].strip() == "so far"
    assert not is_running(grandchild)
    assert "Not sent: An afterthought" in deck.run("logs", "talk").out


@pytest.mark.parametrize(
    ("sent", "state"), [(signal.SIGINT, "INTERRUPTED_UNKNOWN"), (signal.SIGHUP, "COMPLETED")]
)
def test_ctrl_c_cancels_but_a_dropped_link_does_not(deck, sent, state):
    with deck.start("delegate", "DO:pid pid DO:wait go", "--id", "talk") as command:
        deck.pid_in("pid")
        eventually(lambda: b"talk on one" in command.stderr.readline())
        command.send_signal(sent)
    (deck.project / "go").touch()
    assert deck.until_state("talk", state)


def test_the_deadline_ends_a_silent_child(deck):
    run = deck.json("delegate", "DO:pid pid DO:hang", "--deadline", "1.5", status=1)
    assert (run["state"], run["reason"]) == ("INTERRUPTED_UNKNOWN", "DEADLINE")
    assert not is_running(deck.pid_in("pid"))


def test_a_child_that_dies_frees_its_slot_and_is_not_repeated(deck):
    deck.limit(max_concurrent=1)
    run = deck.json("delegate", "DO:run echo x >> count DO:exit 1 boom", status=1)
    assert (run["state"], run["reason"]) == ("INTERRUPTED_UNKNOWN", "AGENT_EXITED")
    deck.run("delegate", "Go.")
    assert (deck.project / "count").read_text() == "x\n"


def test_endless_output_is_cut_off(deck):
    run = deck.json("delegate", "DO:big 6000000 " * 3 + "DO:hang", status=1)
    assert run["reason"] == "OUTPUT_LIMIT"


def test_a_run_gets_its_own_requests_environment(deck):
    deck.run("qualify", "one", env={"COLOUR": "red"})
    assert deck.run("delegate", "DO:env COLOUR").out == "unset\n"
    assert deck.run("delegate", "DO:env COLOUR", env={"COLOUR": "blue"}).out == "blue\n"


def test_secrets_reach_no_file_however_they_arrive(deck):
    key, plain = "sk-" + "a1" * 20, "no pattern here 4711"
    prompt = f"{key} DO:say 'see {key[:9]}' {key[9:]} DO:run echo $MY_TOKEN DO:think {key}"
    run = deck.json("delegate", prompt, "--intent", key, env={"MY_TOKEN": plain})
    stored = deck.stored_bytes()
    assert "[REDACTED" in run["prompt"]
    assert key.encode() not in stored
    assert plain.encode() not in stored
    said = "".join(
        entry["text"] for entry in deck.json("logs", run["id"]) if entry["kind"] == "text"
    )
    assert said.startswith("see [REDACTED:key]")
