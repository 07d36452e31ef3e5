"""Writes made-up work into a home's journal, through the real writer and with no engine."""

import contextlib
from unittest import mock

import psutil

from routedeck.core.base.clock import HOUR_MS, now
from routedeck.core.base.home import Home
from routedeck.core.base.process_id import ProcessId
from routedeck.core.base.structs import replace
from routedeck.core.journal import writer
from routedeck.core.journal.reader import TranscriptChunk
from routedeck.core.model.records.routes import Evidence, Route
from routedeck.core.model.records.runs import Routing, Run, Scope
from routedeck.core.model.tasks import Task
from routedeck.core.model.usage import Usage

_PROVIDERS = {"atlas": "north", "birch": "south", "cedar": "east"}
WORK = {
    "auth-scan": "Find every place where a password is checked.",
    "cart-rounding": "Round cart totals to the nearest cent.",
    "docs-pass": "Bring the README in line with the code.",
    "flaky-test": "Say why test_reserve fails one time in ten.",
    "api-audit": "List the endpoints that take no token.",
}


class Scribe:
    """A journal open for writing. With `at`, every event carries that time."""

    def __init__(self, folder, *, at=None):
        self.at = at or now()
        self._open = contextlib.ExitStack()
        if at:
            self._open.enter_context(mock.patch.object(writer, "now", lambda: at))
        home = Home(folder)
        home.create()
        self.journal = self._open.enter_context(contextlib.closing(writer.JournalWriter(home)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # One huge commit leaves a log that no engine would, and that every reader would replay.
        self.journal.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._open.close()

    def pose_as_engine(self):
        """Unfinished runs then count as alive for as long as this process is."""
        this = ProcessId.of(psutil.Process())
        self.journal.replace_runtime_rows("engine", [(this.pid, this.born, "")])

    def route(self, name, provider=None, **fields):
        pools = {"balanced": len(self.journal.select(Route, "1"))}
        known = {"backend": name, "fingerprint": name, "identity": name, "pools": pools}
        route = Route(id=name, provider=provider, **known | fields)
        return self.journal.add("route.added", route)

    def evidence(self, route, **fields):
        passed = {"probes": {"tools": True}, "duration_ms": 900}
        times = {"issued_at": self.at - 5 * HOUR_MS, "expires_at": self.at + 19 * HOUR_MS}
        evidence = Evidence(
            id="", route=route.id, fingerprint=route.fingerprint, **passed | times | fields
        )
        return self.journal.add("route.probed", evidence.sealed())

    def run(self, name, route, evidence, prompt="", *, said=(), ago=60_000, **fields):
        """`said` is its transcript after the prompt, as pairs of kind and text."""
        began = self.at - ago
        usual = {
            "kind": "delegate",
            "state": "COMPLETED",
            "task": Task(),
            "scope": Scope(cwd="/srv/shop"),
            "routing": Routing(routed_by="SELECTOR", pool="balanced", reason="BALANCED_DEFAULT"),
            "excerpt": prompt[:120] or None,
            "turns": 1,
            "created_at": began,
            "started_at": began,
        }
        if fields.get("state") not in ("QUEUED", "RUNNING"):
            usual["finished_at"] = began + 20_000
        run = Run(id=name, route=route, evidence_id=evidence.id, prompt=prompt, **usual | fields)
        with self.journal.transaction(durable=False):
            self.journal.add("run.accepted", run)
            self.say(run, ("prompt", prompt), *said)
            if run.state != "RUNNING":
                run = self.journal.change(
                    "run.ended", run, replace(run, seal=self.journal.seal_of(run))
                )
        return run

    def say(self, run, *entries):
        self.journal.append(
            TranscriptChunk(run.id, 1, self.at, kind, text) for kind, text in entries
        )


def fill_journal(folder, count, *, at=None):
    """`count` finished runs on three routes, a minute apart. `run-000000` is the newest."""
    with Scribe(folder, at=at) as scribe, scribe.journal.transaction(durable=False):
        routes = [
            scribe.route(name, maker, model=f"{name}-1") for name, maker in _PROVIDERS.items()
        ]
        grounds = [(route, scribe.evidence(route)) for route in routes]
        work = list(WORK.items())
        for number in reversed(range(count)):
            intent, prompt = work[number % len(work)]
            answer = f"I read cart.py and found {number % 7} places to look at."
            ending = {"output": answer}
            if number % 13 == 12:
                ending = {"state": "FAILED", "reason": "RATE_LIMITED", "message": "Too many calls."}
            scribe.run(
                f"run-{number:06d}",
                *grounds[number % len(grounds)],
                prompt,
                said=[("tool", "read cart.py"), ("text", answer)],
                ago=60_000 * (number + 1),
                intent=f"{intent}-{number}",
                usage=Usage(900 + number % 5000, 120, cost_usd=0.001 * (number % 90)),
                **ending,
            )
