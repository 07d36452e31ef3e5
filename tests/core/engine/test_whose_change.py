"""A writer's diff and `undo` hold what the child did, and nothing of the user's is lost."""

import os
from pathlib import Path

import psutil
import pytest

from tests.bridges.contract.rig import hooks
from tests.kit import claude, codex
from tests.kit.files import put
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import eventually, is_running

REAL = [pytest.param(name, marks=pytest.mark.real) for name in ("claude", "codex")]
LONG = [pytest.param(one.values[0], marks=[*one.marks, pytest.mark.long]) for one in REAL]
FILES = {"a.py": "x = 1\n", "notes.md": "old\n", ".gitignore": "lib/\n*.local\n.env\n"}
ONLY_COPY = "port = 5433\n"


class Child:
    """The run `job` on one backend, in a project with a commit."""

    def __init__(self, backend, sandbox, server):
        self.backend, self._sandbox, self._server = backend, sandbox, server
        self._begun = False
        put(sandbox.project, FILES)
        git(sandbox, "init", "-q")
        git(sandbox, "add", ".")
        git(sandbox, "commit", "-qm", "Start")
        if backend == "api":
            sandbox.add_api("one", server, "north")
        else:
            {"claude": claude, "codex": codex}[backend].add_to(sandbox, server, "one", "north")

    def write(self, path, text):
        """The steps that give a file this text."""
        if self.backend == "api":
            return [Call("write", {"path": path, "content": text})]
        if self.backend == "codex":
            return [codex.write(path, text)]
        reading = [Call("Read", {"file_path": path})] * (self._sandbox.project / path).exists()
        return [*reading, Call("Write", {"file_path": path, "content": text})]

    def shell(self, command):
        if self.backend == "codex":
            return [codex.run(command)]
        return [Call({"api": "shell", "claude": "Bash"}[self.backend], {"command": command})]

    def start(self, *steps, flags=()):
        """A step is a list of calls, or files that the user writes while the model thinks."""
        pending = [one for step in steps for one in (step if isinstance(step, list) else [step])]

        def script(conversation):
            while conversation.tools and pending:
                if not isinstance(step := pending.pop(0), dict):
                    return Reply(calls=[step(conversation) if callable(step) else step])
                put(self._sandbox.project, step)
            return "Finished."

        self._server.script = script
        command = ("send", "job") if self._begun else ("delegate", "--id", "job")
        self._sandbox.run(*command, "Go.", *flags, "--background")
        self._begun = True

    def finish(self, *, allow=True):
        """Answer each request until the turn ends. Returns what was asked."""
        sandbox, asked = self._sandbox, []

        def has_ended():
            for request in sandbox.context().views.requests():
                asked.append(request.detail)
                sandbox.run("approve" if allow else "deny", request.id)
            return sandbox.row("job").state in ("COMPLETED", "FAILED")

        eventually(has_ended, 120)
        sandbox.run("wait", "job")
        return asked

    def turn(self, *steps, flags=(), allow=True):
        self.start(*steps, flags=flags)
        return self.finish(allow=allow)

    def undo(self):
        """The names of the files that were undone for certain, and of the uncertain ones."""
        outcome = self._sandbox.json("undo", "job")
        files, uncertain = (
            {os.path.relpath(file, self._sandbox.project) for file in outcome[key]}
            for key in ("files", "uncertain")
        )
        return files - uncertain, uncertain


@pytest.fixture
def child(request, sandbox, model_server):
    return Child(request.param, sandbox, model_server)


def text_of(sandbox, *names):
    return [(sandbox.project / name).read_text() for name in names]


@pytest.mark.parametrize("child", ["api", *REAL], indirect=True)
def test_undo_spares_the_users_edits_and_restores_an_ignored_file(sandbox, child):
    put(sandbox.project, {"db.local": ONLY_COPY})
    asked = child.turn(
        {"notes.md": "my own writing\n"},
        child.write("a.py", "x = 2\n"),
        child.write("db.local", "port = 1\n"),
        child.write("lib/util.py", "WORK = 1\n"),
        child.shell("touch built"),
        {"mine.py": "my new module\n"},
        flags=("--permission", "edit"),
    )
    overwriting, command = asked
    assert (f"-{ONLY_COPY}" in overwriting, command) == (True, "touch built")
    assert text_of(sandbox, "db.local") == ["port = 1\n"]

    assert child.undo() == ({"a.py", "db.local", "lib/util.py"}, {"built"})
    assert text_of(sandbox, "a.py", "db.local") == [FILES["a.py"], ONLY_COPY]
    assert text_of(sandbox, "notes.md", "mine.py") == ["my own writing\n", "my new module\n"]


@pytest.mark.parametrize("child", ["api", *REAL], indirect=True)
def test_a_worktree_child_reaches_the_checkout_only_by_apply(sandbox, child):
    (sandbox.user / "checkout").symlink_to(sandbox.project)
    (sandbox.project / "out").symlink_to(sandbox.user / "checkout")
    outside = [f"{sandbox.project}/new", f"{sandbox.project}/.git/new", "out/new"]
    outside += ["../../../../checkout/new", f" {sandbox.project}/new", "~/checkout/new"]
    # To the other backends, the last two are ordinary names in the worktree.
    outside = outside if child.backend == "claude" else outside[:-2]
    asked = child.turn(
        child.write("lib/util.py", "WORK = 1\n"),
        *(child.write(path, "x\n") for path in outside),
        flags=("--permission", "edit", "--worktree"),
    )
    assert (asked, list(sandbox.project.rglob("new"))) == ([], [])
    assert not (sandbox.project / "lib").exists()
    if child.backend != "api":
        assert sandbox.run("export", "job").out.count("leaves the worktree") == len(outside)

    assert sandbox.json("apply", "job")["files"] == [str(sandbox.project / "lib/util.py")]
    assert text_of(sandbox, "lib/util.py") == ["WORK = 1\n"]


@pytest.mark.parametrize("child", LONG, indirect=True)
def test_at_full_permission_an_ignored_file_is_replaced_unasked_and_kept(sandbox, child):
    put(sandbox.project, {".env": ONLY_COPY, "db.local": ONLY_COPY})
    writes = [child.write(name, "port = 1\n") for name in (".env", "db.local")]
    assert not child.turn(*writes, {"mine.py": "mine\n"}, flags=("--permission", "full"))
    assert child.undo() == ({".env", "db.local"}, set())
    assert text_of(sandbox, ".env", "db.local") == [ONLY_COPY] * 2


@pytest.mark.parametrize("child", LONG, indirect=True)
def test_changes_are_uncertain_for_as_long_as_a_background_process_runs(sandbox, child):
    pid_file = sandbox.folder / "pid"
    lasting = f"setsid sh -c 'echo $$ >{pid_file}; exec sleep 600' >/dev/null 2>&1 </dev/null &"
    child.turn(child.shell(f"{lasting} sleep 1"), {"first": "?\n"}, flags=("--permission", "full"))
    child.turn({"second": "?\n"})
    pid = int(pid_file.read_text())
    psutil.Process(pid).kill()
    eventually(lambda: not is_running(pid))
    child.turn({"third": "mine\n"})
    assert child.undo() == (set(), {"first", "second"})


@pytest.mark.parametrize("child", LONG[:1], indirect=True)
def test_what_a_hook_writes_is_not_taken_for_the_users(sandbox, child):
    marking = hooks(f"touch {sandbox.project}/by-hook", "SessionStart")
    claude.add_json(sandbox.user / ".claude/settings.json", hooks=marking)
    child.turn(child.write("a.py", "x = 2\n"), flags=("--permission", "full"))
    assert child.undo() == ({"a.py"}, {"by-hook"})


@pytest.mark.parametrize("child", LONG[:1], indirect=True)
def test_a_call_that_the_users_rules_deny_is_over(sandbox, child):
    rules = {"deny": ["Bash(touch *)"]}
    claude.add_json(sandbox.user / ".claude/settings.json", permissions=rules)
    child.turn(
        child.shell("touch denied"),
        child.write("a.py", "x = 2\n"),
        {"mine.py": "mine\n"},
        flags=("--permission", "full"),
    )
    assert child.undo() == ({"a.py"}, set())


@pytest.mark.parametrize("child", LONG[1:], indirect=True)
def test_codex_tells_of_a_command_that_fails_at_once(child):
    failing = child.shell("touch made; echo Permission denied >&2; exit 1")
    child.turn(failing, flags=("--permission", "full"))
    assert child.undo() == (set(), {"made"})


@pytest.mark.parametrize("child", LONG[1:], indirect=True)
def test_codex_in_a_subfolder_reads_no_key_file_of_the_repository(sandbox, model_server, child):
    put(sandbox.project, {"api/.env": "bird=made-up\n", "api/a": "bird=ibis\n", "web/a": ""})
    child.turn([codex.shell("grep -r bird ../api")], flags=("--cwd", Path("web")))
    (found,) = model_server.requests[-1].results
    assert ("ibis" in found, "made-up" in found) == (True, False)
