"""Commands in odd but honest surroundings."""

import stat
import subprocess

import pytest

from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import ROUTEDECK


def in_shell(sandbox, line):
    argv = ["sh", "-c", line, ROUTEDECK]
    done = subprocess.run(
        argv, cwd=sandbox.project, env=sandbox.env, capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert "Exception" not in done.stderr, done.stderr
    return done


@pytest.mark.parametrize(("engine", "asker"), [(0o022, 0o077), (0o077, 0o002)])
def test_a_child_has_the_umask_of_its_request(sandbox, model_server, engine, asker):
    sandbox.add_api("one", model_server, "north")
    in_shell(sandbox, f'umask {engine:o}; "$0" ask Hello')
    calls = [
        Call("write", {"path": "new/written", "content": "x"}),
        Call("shell", {"command": "touch touched"}),
    ]
    model_server.script = lambda seen: Reply("Done.") if seen.results else Reply(calls=calls)
    in_shell(sandbox, f'umask {asker:o}; "$0" delegate Go --permission full')
    for name, full in (("new", 0o777), ("new/written", 0o666), ("touched", 0o666)):
        assert stat.S_IMODE((sandbox.project / name).stat().st_mode) == full & ~asker


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ('/bin/mkdir d; cd d; /bin/rmdir ../d; "$0" delegate Go', 2, "has been deleted"),
        ('ROUTEDECK_HOME="~no-such-user" "$0" runs', 2, "~no-such-user starts with"),
        ('"$0" roles >&-', 0, ""),
        ('"$0" ask - <&-', 2, "The prompt is empty"),
        ('"$0" roles --json >/dev/full', 1, "No space left"),
        ('PYTHONIOENCODING=gbk "$0" doctor >/dev/null', 0, ""),
    ],
)
def test_odd_streams_and_folders_end_in_no_traceback(sandbox, model_server, line, status, said):
    sandbox.add_api("one", model_server, "north")
    done = in_shell(sandbox, line)
    assert (done.returncode, said in done.stderr) == (status, True), done.stderr


def test_an_end_that_cannot_be_recorded_is_told_to_who_waits(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.run("qualify", "one")

    def refuse_writes(_seen):
        sandbox.sql("CREATE TRIGGER no BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, ''); END")
        return Reply("Done.")

    model_server.script = refuse_writes
    assert sandbox.json("ask", "Hello", "--id", "a", status=1)["reason"] == "JOURNAL_UNAVAILABLE"
    sandbox.sql("DROP TRIGGER no")
    assert sandbox.json("wait", "a", status=1)["state"] == "INTERRUPTED_UNKNOWN"
    (sandbox.home / "engine.log").unlink()


def test_ask_on_an_agent_that_keeps_its_tools_points_to_delegate(sandbox):
    sandbox.add_route("one", {"type": "acp", "command": ["cat"]})
    assert "routedeck delegate" in sandbox.json("ask", "Hello", status=3)["hint"]


def test_a_reviewer_that_cannot_be_read_only_gets_no_hint_at_a_permission(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    sandbox.add_route("free", {"type": "acp", "command": ["cat"]}, pools=())
    sandbox.run("delegate", "Go.", "--id", "a")
    refused = sandbox.run("review", "a", "--route", "free", status=3)
    assert "→ Use another route.\n" in refused.out


def test_apply_makes_folders_with_the_umask_of_its_request(sandbox, model_server):
    sandbox.add_api("one", model_server, "north")
    calls = [Call("write", {"path": "new/file", "content": "x"})]
    model_server.script = lambda seen: Reply("Done.") if seen.results else Reply(calls=calls)
    done = in_shell(
        sandbox,
        "umask 022; git init; git -c user.name=a -c user.email=a@b commit --allow-empty -m a;"
        '"$0" delegate Go --permission edit --worktree --id a; umask 077; "$0" apply a',
    )
    assert stat.S_IMODE((sandbox.project / "new").stat().st_mode) == 0o700
    assert "→ routedeck diff a\n" in done.stderr


def test_a_project_path_that_lacks_the_slash_after_its_tilde_is_named(sandbox, model_server):
    sandbox.config["projects"] = {"~clients/bank": {"data_class": "confidential"}}
    sandbox.add_api("one", model_server, "north")
    assert "~clients/bank" in sandbox.run("delegate", "Go.", status=2).err
