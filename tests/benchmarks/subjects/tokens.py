"""What a three-cycle review sends to its models, and what a delegation hands back."""

import contextlib
import json
import os
import subprocess
from collections import defaultdict

from routedeck.core.model.records.runs import RouteOverride, Scope
from routedeck.core.model.requests import Delegate, StartReview, Wait
from routedeck.core.model.verdicts import read_verdict
from routedeck.core.rules.prompts import PromptParts, quoted, review_prompt, revision_prompt
from tests.benchmarks.figures import Figure
from tests.kit.model_server import Call, ModelServer, Reply, Tokens
from tests.kit.sandbox import verdict

FILES = ("totals.py", "prices.py", "test_totals.py")
REQUEST = "Round every total in totals.py to the cent. prices.py feeds it, and it has tests."
ANSWER = "I rounded the total where it is returned, and left the prices as they were. " * 8
FINDING = {"severity": "major", "detail": "Another total is returned without rounding. " * 6}
VERDICTS = [*[verdict("partial", findings=[FINDING] * 2)] * 2, verdict("verified")]


class PrefixCache:
    """Serves the longest start that a request shares with an earlier one to the same model."""

    def __init__(self):
        self._earlier = defaultdict(list)

    def count(self, conversation):
        text = json.dumps([conversation.body.get("tools"), conversation.body["messages"]])
        earlier = self._earlier[conversation.model]
        starts = (os.path.commonprefix([text, one]) for one in earlier)  # noqa: RUF071
        cached = max(map(len, starts), default=0)
        earlier.append(text)
        return Tokens(input=(len(text) - cached) // 4, cache_read=cached // 4)


class Models:
    """A scripted author and reviewer. In a new session each first reads all the files."""

    def __init__(self, *, reads_again):
        self.uncached = self._edits = 0
        self._reads_again, self._cache, self._verdicts = reads_again, PrefixCache(), iter(VERDICTS)

    def __call__(self, conversation):
        usage = self._cache.count(conversation)
        self.uncached += usage.input
        is_new = len(conversation.said("user")) == 1
        unread = FILES if is_new else FILES[: self._reads_again]
        if unread and not conversation.results:
            return Reply(calls=[Call("read", {"path": name}) for name in unread], usage=usage)
        if conversation.model == "reviewer":
            return Reply(next(self._verdicts), usage=usage)
        if len(conversation.results) > len(unread):
            return Reply(ANSWER, usage=usage)
        self._edits += 1
        total = f"total_{self._edits}_of_items"
        edit = {"path": FILES[0], "old": f"return {total}", "new": f"return round({total}, 2)"}
        return Reply(calls=[Call("edit", edit)], usage=usage)


def measure(bench):
    for functions in bench.size((60, 15), (15,)):
        theirs = _uncached(bench, functions, _a_new_child_at_each_step)
        name = f"Uncached input, 3 cycles, {len(_source(functions)) / 1000:.0f} kB files"
        for again in bench.size((False, True), (False,)):
            ours = _uncached(bench, functions, _our_review, reads_again=again)
            label = name + ", one read again" * again
            yield Figure(label, "tokens", ours, theirs, "new children", most_ratio=0.5)
    yield from _returned(bench)


def _source(functions):
    return "".join(
        f"def total_{n}(items, discount=0):\n"
        f"    total_{n}_of_items = sum(item.price * item.count for item in items)\n"
        f"    total_{n}_of_items -= total_{n}_of_items * discount / {n + 100}\n"
        f"    return total_{n}_of_items\n\n\n"
        for n in range(functions)
    )


@contextlib.contextmanager
def _project(bench, functions, script):
    with ModelServer(script) as server, contextlib.closing(bench.sandbox()) as sandbox:
        for name in FILES:
            (sandbox.project / name).write_text(_source(functions))
        subprocess.run(["git", "init", "-q"], cwd=sandbox.project, env=sandbox.env, check=True)
        sandbox.add_api("author", server, "north", pools=["balanced"])
        sandbox.add_api("reviewer", server, "south", pools=["advanced"])
        yield sandbox, server


def _uncached(bench, functions, loop, *, reads_again=False):
    """From the first review to the third, so without the work that both loops start from."""
    models = Models(reads_again=reads_again)
    with _project(bench, functions, models) as (sandbox, _):
        work = _delegate(sandbox, "author", REQUEST)
        models.uncached = 0
        loop(sandbox, work)
        assert (sandbox.project / FILES[0]).read_text().count("round(") == 3
    return models.uncached


def _delegate(sandbox, route, prompt):
    scope = Scope(cwd=str(sandbox.project), permission="edit" if route == "author" else "readonly")
    client = sandbox.context().client
    run = client.request(Delegate(prompt=prompt, scope=scope, pin=RouteOverride(route=route)))["id"]
    client.request(Wait(id=run))
    return run


def _our_review(sandbox, work):
    client = sandbox.context().client
    client.request(StartReview(id="review", subject=work))
    client.request(Wait(id="review"))
    assert (sandbox.row("review").stop, len(sandbox.row("review").cycles)) == ("VERIFIED", 3)


def _a_new_child_at_each_step(sandbox, _):
    """The plugin's loop, in our own words and with our tools. It sends no diff."""
    for declared in map(read_verdict, VERDICTS):
        work = PromptParts(requests=[REQUEST], answer=ANSWER)
        _delegate(sandbox, "reviewer", review_prompt(work, in_folder=True))
        if declared.verdict != "verified":
            brief = revision_prompt(work, declared, writes=True)
            _delegate(sandbox, "author", f"{quoted('request', REQUEST)}\n\n{brief}")


def _returned(bench):
    def script(conversation):
        reads = [Call("read", {"path": name}) for name in FILES]
        return ANSWER if conversation.results else Reply(calls=reads)

    with _project(bench, bench.size(150, 15), script) as (sandbox, server):
        for options in ([], ["--json"]):
            printed = len(sandbox.run("delegate", "Look for faults.", *options).out.encode())
            read = sum(len(result.encode()) for result in server.requests[-1].results)
            command = " ".join(["delegate", *options])
            name = f"Returned by `{command}` for an answer of {len(ANSWER)} B"
            yield Figure(name, "B", printed, read, "its child read")
