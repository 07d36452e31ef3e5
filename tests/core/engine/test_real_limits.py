"""Real Claude Code and Codex on subscriptions whose quota runs out in the middle of a task."""

import time

import pytest

from tests.kit import claude, codex
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.toughness.forms import only_long

pytestmark = pytest.mark.real
AGENTS = {"claude": claude, "codex": codex}


def write(agent, file):
    if agent == "codex":
        return codex.write(file, "text")
    return Call("Write", {"file_path": str(file), "content": "text\n"})


def set_up(sandbox, server, *agents):
    git(sandbox, "init", "-q")
    (sandbox.user / ".gitconfig").write_text("[user]\nname = T\nemail = t@example.invalid\n")
    git(sandbox, "commit", "-qm", "Start", "--allow-empty")
    for agent in agents:
        AGENTS[agent].add_to(sandbox, server, agent, {"claude": "anthropic"}.get(agent, "openai"))
        AGENTS[agent].subscribe(sandbox, server, agent)


class Task:
    """Writes one file at 96%, meets the limit, and writes another when it is asked again."""

    def __init__(self, sandbox, first, seconds):
        self.sandbox, self.first, self.seconds = sandbox, first, seconds
        self.resets_at, self.refused, self.later = None, 0, []

    def __call__(self, seen):
        folder, agent = self.sandbox.row("job").worktree, seen.model
        if agent == self.first and self.resets_at is None and not seen.results:
            headers = AGENTS[agent].windows(0.96, int(time.time()) + 3600)
            return Reply("I begin.", calls=[write(agent, f"{folder}/one")], headers=headers)
        self.resets_at = self.resets_at or int(time.time()) + self.seconds
        if agent == self.first and time.time() < self.resets_at:
            self.refused += 1
            return AGENTS[agent].used_up(self.resets_at)
        self.later.append(seen)
        return Reply(calls=[write(agent, f"{folder}/two")]) if len(self.later) == 1 else "Both."


def until_the_limit(sandbox, server, first, seconds):
    server.script = task = Task(sandbox, first, seconds)
    job = ["Write two files.", "--id", "job", "--permission", "edit", "--worktree"]
    run = sandbox.json("delegate", *job, status=1)
    assert (run["state"], run["changed_files"]) == ("PLANNED", 1)
    assert (run["limit"]["until"], run["limit"]["whole_account"]) == (task.resets_at * 1000, True)
    return task


@pytest.mark.parametrize(
    ("first", "second"), [("claude", "codex"), *only_long(("codex", "claude"))]
)
def test_a_handover(sandbox, model_server, first, second):
    set_up(sandbox, model_server, first, second)
    task = until_the_limit(sandbox, model_server, first, 3600)
    route = sandbox.json("routes")[0]
    used = {window["name"]: window["used"] for window in route["windows"]}
    assert (route["state"], used) == ("limited", {"5h": 1, "7d": 0.4})
    assert "96% used" in sandbox.run("logs", "job").out

    run = sandbox.json("send", "job", "--route", second)
    assert (run["route"], run["changed_files"], run["output"]) == (second, 2, "Both.")
    assert all(part in task.later[0].prompt for part in ("Write two files.", "I begin.", "/one"))
    assert task.refused == 1
    sandbox.run("land", "job")
    trailers = git(sandbox, "log", "-1", "--format=%(trailers:key=Authored-by)")
    assert all(maker in str(trailers) for maker in ("anthropic", "openai"))


@pytest.mark.long
@pytest.mark.parametrize("agent", AGENTS)
def test_a_continuation_at_the_reset_after_the_engine_was_killed(sandbox, model_server, agent):
    set_up(sandbox, model_server, agent)
    task = until_the_limit(sandbox, model_server, agent, 40)
    assert sandbox.json("resume", "job", "--background")["status"] == "queued"
    sandbox.kill_engine()
    run = sandbox.json("wait", "job")
    assert (run["route"], run["changed_files"], run["output"]) == (agent, 2, "Both.")
    assert task.later[0].said("tool"), "its own session holds the first call"
    assert task.refused == 1


@pytest.mark.long
@pytest.mark.parametrize("cause", ["an empty balance", "a 429 that does not pass"])
def test_claude_code_with_a_key_is_left_for_the_next_route(sandbox, model_server, cause):
    claude.add_to(sandbox, model_server, "claude", "anthropic")
    sandbox.add_api("other", model_server, "openai")
    refusal = Reply("Your credit balance is too low to access the Anthropic API.", status=400)
    refusal = refusal if "balance" in cause else Reply(status=429, headers={"Retry-After": "30"})
    model_server.script = lambda seen: refusal if seen.model == "claude" else "Here."
    outcome = sandbox.run("delegate", "Go.")
    assert (outcome.out, " to other" in outcome.err) == ("Here.\n", True)
    limit = sandbox.json("routes")[0]["limit"]
    assert limit["whole_account"] == limit["estimated"] == ("balance" in cause)
