"""A race of four equal writers beside one of them, as whole commands."""

import threading
from functools import partial

from tests.benchmarks.bench import seconds_of
from tests.benchmarks.figures import Figure
from tests.kit.git import git
from tests.kit.model_server import Call, ModelServer, Reply
from tests.kit.sandbox import ROUTEDECK

ROUTES = ("one", "two", "three", "four")


def measure(bench):
    seconds, files = bench.size(5, 0), bench.size(500, 2)

    def script(seen):
        if not seen.results:
            return Reply(calls=[Call("write", {"path": "new.txt", "content": seen.model})])
        return threading.Event().wait(seconds) or "Done."

    with ModelServer(script) as server:
        sandbox = bench.sandbox()
        for name in ROUTES:
            sandbox.add_api(name, server, name)
        for number in range(files):
            (sandbox.project / f"{number}.txt").write_text(f"{number}\n" * 200)
        (sandbox.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
        git(sandbox, "init", "-q")
        git(sandbox, "add", ".")
        git(sandbox, "commit", "-qm", "Start")
        one, four = bench.medians(3, *(partial(_run, sandbox, count) for count in (1, 4)))
    name = f"A race of four attempts of {seconds} s, {files} files"
    yield Figure(name, "ms", four, one, "one attempt", 1.2)


def _run(sandbox, count):
    routes = [word for name in ROUTES[:count] for word in ("--route", name)]
    writer = ["--permission", "edit", "--worktree", "--check", "cat new.txt"]
    return seconds_of([ROUTEDECK, "delegate", "Add a file.", *writer, *routes], sandbox)
