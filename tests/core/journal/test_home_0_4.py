"""A home that the real 0.4.0 wrote opens whole, with what that version added."""

import re

from routedeck.core.model import requests
from tests.core.journal.asking import done, files_with, verified
from tests.core.trials.past import commit, feature
from tests.kit.git import git
from tests.kit.model_server import Call, Reply
from tests.kit.sandbox import verdict

LISTS = ("runs", "reviews", "trials", "scores")


def script(conversation):
    if conversation.model == "judge":
        finding = {"severity": "major", "detail": "It is misspelt.", "file": "typo", "line": 1}
        is_wrong = "+answer-typo" in conversation.prompt
        return verdict("failed", findings=[finding]) if is_wrong else verdict("verified")
    if conversation.model == "metered" and conversation.results:
        return Reply(status=429, headers={"Retry-After": "86400"})
    if conversation.results or not (name := re.search(r"\bAdd (\w+)", conversation.prompt)):
        return "Done."
    return Reply(calls=[Call("write", {"path": name[1], "content": f"answer-{name[1]}"})])


def write_home(repo, version):
    def old(*arguments, status=0):
        return repo.json(*arguments, env=version, status=status)

    writer = ("--permission", "edit", "--worktree")
    old("trial", "--yes", "--route", "author", "--check", "cat tax", "--no-review")
    old("delegate", "Add fee", "--id=race", "--race=2", "--route=author", *writer, "--review")
    old("land", "race-1")
    old("delegate", "Add tip", "--id=ready", "--route=author", *writer, "--review")
    old("delegate", "Add typo", "--id=typo", "--route=author", *writer)
    old("review", "typo", "--cycles=1", status=1)
    old("delegate", "Add cap", "--id=limited", "--route=metered", *writer, status=None)
    assert old("engine", "stop")["version"].startswith("0.4.0")
    return old("verify")["head"], {name: old(name) for name in LISTS}


def holds(new, old):
    """Whether all that the old JSON said is still said. Later versions may add keys."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_home_of_0_4_0_opens_whole(repo, model_server, version_0_4):
    repo.add_api("author", model_server, "north", price={"input": 3, "output": 15})
    repo.add_api("judge", model_server, "south")
    repo.add_api("metered", model_server, "east", pools=())
    repo.config["projects"] = {str(repo.project): {"allow": ["cat *"], "route_by": "order"}}
    repo.save()
    (repo.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
    commit(repo.project, repo.env, "Add tax", feature("tax"))
    model_server.script = script
    head, lists = write_home(repo, version_0_4)
    events = repo.sql("SELECT * FROM events")

    for name, rows in lists.items():
        assert rows and holds(repo.json(name), rows), name
    assert repo.json("verify", "--head", head)["head"] == head
    assert repo.json("show", "race")["chosen"] == "race-1"

    # The old work goes on: with its tool calls, its worktree, its verdict and its findings.
    assert done(repo, requests.Send(id="typo", prompt="Why?")).state == "COMPLETED"
    assert model_server.requests[-1].said("tool")
    repo.run("send", "limited", "Go on.", "--route=author")
    repo.run("land", "ready", "limited")
    assert git(repo, "ls-files", "cap", "fee", "tip", "typo").split() == ["cap", "fee", "tip"]
    assert "Verdict: verified" in git(repo, "log", "--", "tip")
    repo.run("discard", "typo")
    repo.run("forget", "typo", "--yes", "--force")
    assert files_with(repo, "It is misspelt.") == []
    assert repo.sql("SELECT * FROM events WHERE seq <= ?", len(events)) == events
    assert verified(repo).unsealed == []
