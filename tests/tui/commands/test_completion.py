"""Completion in real shells, by the script that routedeck installs for each."""

import shutil

import pytest

from tests.kit.command_lines import invoke
from tests.kit.harness_files import Journal, Ledger, Log
from tests.kit.journals import Scribe, fill_journal
from tests.kit.sandbox import eventually
from tests.kit.terminal import Terminal

SHELLS = {"bash": ["--noprofile"], "zsh": ["--no-globalrcs"], "fish": []}
READS_KEYS = b"\x1b[?2004h"  # each line editor turns on bracketed paste


@pytest.fixture
def offered(sandbox, monkeypatch):
    def complete(line):
        words = f"routedeck {line}".split(" ")
        asked = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        env = sandbox.env | asked | {"_ROUTEDECK_COMPLETE": "complete_bash"}
        monkeypatch.setattr("os.environ", env)
        done = invoke()
        assert done.stderr == ""
        return done.stdout.split()

    return complete


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_ids_and_runs_none_of_their_text(sandbox, name):
    if not (shell := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    for tool in ("mv", "rm", "mkdir", "uname", "sed", "grep"):  # for the shell's own start
        (sandbox.bin / tool).symlink_to(shutil.which(tool))
    sandbox.add_stand_in("atlas", "north")
    with Scribe(sandbox.home) as scribe:
        evidence = scribe.evidence(route := scribe.route("atlas", "north"))
        scribe.run("rounding", route, evidence, intent=r"""\$(touch ran) `touch ran` ")' [/b]""")
        scribe.run("route-check", route, evidence, intent="plain")
    env = sandbox.env | {"TERM": "xterm"}
    with Terminal([shell, "-c", "routedeck --install-completion; true"], env=env) as installing:
        installing.wait_for(f"{name} completion installed")
        installing.wait_for_exit()
    # Or fish would start to read every manual page in the background.
    (sandbox.user / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
    with Terminal([shell, *SHELLS[name], "-i"], env=env, cwd=sandbox.project) as typing:
        eventually(lambda: READS_KEYS in typing.raw)
        for typed, completed in [
            ("routedeck sho\t", "routedeck show "),
            ("roun\t", "show rounding"),
            ("\x15routedeck ask --role cod\t", "--role code"),
            ("\x15routedeck ask --route a\t", "--route atlas"),
        ]:
            typing.type(typed)
            typing.wait_for(completed)
    assert not list(sandbox.project.iterdir())
    assert not (sandbox.home / "engine.log").exists(), "no engine was started"


def test_each_argument_gets_ids_of_its_own_kind(sandbox, offered):
    sandbox.add_stand_in("one", "north")
    (sandbox.project / "plan.yaml").write_text(
        "{pattern: prompt-chaining, analysis: Why., successCriteria: [Done],"
        " stages: [{name: first, gate: true}, {name: two words}]}"
    )
    sandbox.run("delegate", "Go.", "--id", "work")
    sandbox.run("review", "work", "--id", "look", "--cycles", "1", status=1)
    sandbox.run("plan", "create", "plan.yaml", "--id", "audit")
    sandbox.run("plan", "run", "audit", "--background")
    (gate,) = eventually(sandbox.context().views.requests)

    assert offered("diff ") == ["look-review-1-restated", "look-review-1", "work", "audit"]
    assert offered("land ") == offered("discard ") == offered("diff ")
    assert offered("answer ") == ["look"]
    assert offered("plan run ") == offered("plan create --copy ") == offered("cancel ") == ["audit"]
    assert offered("plan retry audit ") == ["first"]
    assert offered("approve ") == [gate.id]
    assert offered("qualify one ") == offered("delegate --backend ") == ["one"]
    assert offered("delegate Go --role de") == ["deep", "debug"]
    assert offered("qualify --probe i") == ["image"]
    assert set(offered("show ")) == {*offered("diff "), "look", "audit", "one"}


def test_the_latest_runs_come_first_and_older_ones_by_their_start(sandbox, offered):
    fill_journal(sandbox.home, 120)
    assert offered("logs ") == [f"run-{number:06}" for number in range(50)]
    assert offered("logs run-00011") == [f"run-{number:06}" for number in range(110, 120)]


def test_a_missing_or_broken_home_offers_nothing_and_says_nothing(sandbox, offered):
    assert offered("logs ") == []
    assert not sandbox.home.exists()
    sandbox.home.mkdir()
    for name in ("config.toml", "journal.db"):
        (sandbox.home / name).write_text("broken " * 100)
    assert offered("show ") == offered("qualify ") == []


def test_the_harness_ids_are_offered_to_the_commands_that_take_them(sandbox, offered):
    dsh = sandbox.user / ".dsh"
    journal = Journal(dsh / "portable-multi-agent-state")
    journal.assignment("draft")
    journal.review("check", "draft")
    Ledger(dsh).create(Log(dsh, "lead").start().end(), "wf-1")
    before = set(sandbox.user.rglob("*"))
    assert sorted(offered("logs ")) == sorted(offered("export ")) == ["check", "draft", "lead"]
    assert offered("show dr") == ["draft"]
    assert offered("plan diff ") == offered("plan create --copy ") == ["wf-1"]
    assert offered("send ") == offered("plan run ") == offered("forget ") == []
    assert set(sandbox.user.rglob("*")) == before
