"""Landing a queue of changes at once, beside landing them one by one."""

import contextlib

from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate, Wait
from tests.benchmarks.bench import seconds_of
from tests.benchmarks.figures import Figure
from tests.kit.git import git
from tests.kit.sandbox import ROUTEDECK


def measure(bench):
    count, seconds = bench.size(8, 2), bench.size(5, 0)
    with contextlib.closing(bench.sandbox()) as sandbox:
        sandbox.add_stand_in("atlas", "north")
        (sandbox.user / ".gitconfig").write_text("[user]\nname = a\nemail = a@b\n")
        git(sandbox, "init", "-q")
        git(sandbox, "commit", "-qm", "Start", "--allow-empty")
        client, scope = sandbox.context().client, Scope(cwd=str(sandbox.project), permission="edit")
        names, checks = [f"run{number}" for number in range(2 * count)], (f"sleep {seconds}",)
        for name in names:
            task = f"Add {name}\nDO:write {name} x"
            client.request(
                Delegate(id=name, prompt=task, scope=scope, worktree=True, checks=checks)
            )
        for name in names:
            client.request(Wait(id=name))
        together = seconds_of([ROUTEDECK, "land", *names[:count]], sandbox)
        apart = sum(seconds_of([ROUTEDECK, "land", name], sandbox) for name in names[count:])
    name = f"Landing {count} changes whose check takes {seconds} s"
    yield Figure(name, "ms", together, apart, "one by one", 0.35)
