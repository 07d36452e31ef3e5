"""`routedeck land` with a real engine: kills, and a pull request through the real `gh`."""

import json
import random
import socketserver
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import pytest

from tests.bridges.mcp.client import Agent
from tests.kit.git import git
from tests.kit.real import installed
from tests.kit.sandbox import eventually, verdict

# Ends the engine before or after its Nth git call that matches, as the file `plan` says.
KILLING_GIT = """#!/bin/sh
read -r engine pattern count when 2>/dev/null <{plan} || exec {git} "$@"
case "$*" in $pattern) ;; *) exec {git} "$@" ;; esac
if [ "$count" -gt 1 ]; then
    echo "$engine $pattern $((count - 1)) $when" >{plan}; exec {git} "$@"
fi
: >{plan}
[ "$when" = after ] && {git} "$@"
kill -9 "$engine"
[ "$when" != during ] || exec {git} "$@"
"""
CRITICAL = [
    ("*update-ref?-m*", 1, "during"),
    ("*update-ref?-m*", 1, "before"),
    ("*--index-info", 1, "before"),
]


@pytest.fixture
def shop(sandbox):
    sandbox.add_stand_in("atlas", "north")
    (sandbox.user / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    (sandbox.project / "mine").write_text("committed")
    git(sandbox, "init", "-qb", "main")
    git(sandbox, "add", ".")
    git(sandbox, "commit", "-qm", "Start")
    return sandbox


def delegate(shop, name, *options):
    task = f"Add {name}\nDO:write {name} {name}"
    shop.run("delegate", task, "--id", name, "--permission", "edit", "--worktree", *options)


@pytest.mark.timeout(3600)
def test_a_kill_leaves_the_old_tip_or_the_new_one_and_the_record_agrees(shop, long, seed):
    plan, wrapper, lots = shop.folder / "plan", shop.bin / "git", random.Random(seed)
    script = KILLING_GIT.format(plan=plan, git=wrapper.resolve())
    wrapper.unlink()
    wrapper.write_text(script)
    wrapper.chmod(0o755)
    (shop.project / "mine").write_text("staged")
    git(shop, "add", "mine")
    (shop.project / "mine").write_text("unstaged")
    whens = ("before", "during", "after")
    name, kills, outcomes = None, 0, set()
    while kills < (100 if long else 2):
        if name is None:
            delegate(shop, name := f"run{kills}-{lots.randrange(10**6)}", "--check", "ls")
        old = git(shop, "rev-parse", "HEAD").strip()
        # Half of them fall in the calls in the user's own repository, which end with the move.
        anywhere, there = (
            ("*", lots.randint(1, 100)),
            (f"-C?{shop.project}?*", lots.randint(28, 52)),
        )
        point = (
            CRITICAL[kills]
            if CRITICAL[kills:]
            else (*lots.choice([anywhere, there]), lots.choice(whens))
        )
        plan.write_text(" ".join(map(str, (shop.engine_pid(), *point))) + "\n")
        shop.run("land", name, status=None)
        was_killed = not plan.read_text()
        assert was_killed or long
        plan.write_text("")
        kills += was_killed
        # With no engine, too. A git that outlives the engine may still be moving the ref.
        eventually(lambda: (shop.row(name).commit or old) == git(shop, "rev-parse", "HEAD").strip())  # noqa: B023
        shop.run("clean", "--dry-run")
        row = shop.row(name)
        assert (row.commit or old) == git(shop, "rev-parse", "HEAD").strip(), point
        assert git(shop, "status", "--porcelain") == "MM mine\n", point
        assert (git(shop, "show", ":mine"), row.landing) == ("staged", False)
        assert not [*shop.project.glob(".git/**/*.lock"), *shop.home.glob("changes/*.landing")]
        git(shop, "fsck", "--full")
        outcomes.add((was_killed, row.fate))
        name = None if row.fate else name
    assert outcomes >= {(True, "landed"), (True, None)}
    if name:
        assert f"{name} landed on main" in shop.run("land", name).out
    shop.run("verify")


def test_the_message_can_be_edited_in_an_editor_and_in_the_console(shop, terminal):
    delegate(shop, "one")
    delegate(shop, "three")
    delegate(shop, "two")
    (editor := shop.bin / "editor").write_text('#!/bin/sh\necho "#1: $(head -n1 "$1")" > "$1"\n')
    editor.chmod(0o755)
    assert "landed on main" in shop.run("land", "one", "--edit", env={"EDITOR": str(editor)}).out
    console = terminal()
    console.wait_for("L land")
    console.press("L")
    console.wait_for("One commit goes on main")
    console.press("ctrl+u", "backspace", "backspace")
    console.type(", too")
    console.press("tab", "right")
    console.wait_for("● with 1 other ready run", "One commit for each goes on main")
    console.press("enter")
    console.wait_for("It landed on main")
    assert git(shop, "log", "--format=%s") == "Add three\nAdd two, too\n#1: Add one\nStart\n"


def test_an_mcp_client_asks_and_the_operator_decides(shop):
    delegate(shop, "one")
    with closing(Agent(shop.env, shop.project)) as agent:
        asked = agent.call("orchestrator_land", run_ids=["one"])
    assert "waits for you to land it" in shop.run("requests").out
    shop.run("deny", asked["id"])
    assert (shop.json("requests"), git(shop, "log", "--format=%s")) == ([], "Start\n")


class GitHub(BaseHTTPRequestHandler):
    """Answers the GraphQL of `gh pr create`. gh reaches it as the proxy for github.localhost."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        query, repository = asked["query"], {"id": "R1", "name": "shop", "owner": {"login": "acme"}}
        repository |= {"viewerPermission": "WRITE", "defaultBranchRef": {"name": "main"}}
        if "createPullRequest" in query:
            self.server.opened.append(asked["variables"]["input"])
            made = {"id": "P1", "url": "http://github.localhost/acme/shop/pull/7"}
            data = {"createPullRequest": {"pullRequest": made}}
        elif "pullRequests" in query:
            data = {"repository": {"pullRequests": {"nodes": []}}}
        elif "repo_000" in query:
            data = {"viewer": {"login": "acme"}, "repo_000": repository}
        else:
            data = {"repository": repository}
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with socketserver.TCPServer(("127.0.0.1", 0), GitHub) as server:
        server.opened = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.real
def test_a_pull_request_is_pushed_and_opened_with_the_review(shop, github, model_server):
    said = verdict("verified", summary="Sound. Ask @octocat.")
    model_server.script = lambda _seen: said
    delegate(shop, "one")
    shop.add_api("birch", model_server, "south")
    shop.run("review", "one")
    assert shop.json("land", "one", "--pr", status=3)["reason"] == "NO_GH"
    (shop.bin / "gh").symlink_to(installed("gh") / "bin/gh")
    assert shop.json("land", "one", "--pr", status=3)["reason"] == "NO_REMOTE"
    remote = shop.folder / "remote.git"
    git(shop, "init", "-q", "--bare", remote)
    git(shop, "remote", "add", "origin", "http://github.localhost/acme/shop.git")
    git(shop, "remote", "set-url", "--push", "origin", remote)
    proxy = f"http://127.0.0.1:{github.server_address[1]}"
    shop.env |= {"GH_HOST": "github.localhost", "GH_TOKEN": "dummy", "HTTP_PROXY": proxy}
    shop.env |= {"HTTPS_PROXY": proxy, "GH_TELEMETRY": "0"}

    result = shop.json("land", "one", "--pr")
    assert result["pull_request"] == shop.row("one").pull_request
    assert result["pull_request"].endswith("/pull/7")
    pushed = git(shop, "ls-remote", remote).split()
    assert pushed == [result["landed"][0]["commit"], "refs/heads/routedeck/one"]
    (opened,) = github.opened
    assert (opened["baseRefName"], opened["headRefName"]) == ("main", "routedeck/one")
    assert opened["title"] == "Add one"
    assert "**verified**" in opened["body"] and "> Sound." in opened["body"]
    assert "@octocat" not in opened["body"]
    assert git(shop, "log", "--format=%s") == "Start\n"
