"""Homes and logs for several tests to read."""

import pytest
from hypothesis import strategies as st

from tests.kit.harness_files import Journal, Ledger, Log, verdict, write_registry

both_framings = pytest.mark.parametrize("zstd", [False, True])


STEPS = st.lists(
    st.sampled_from(
        [
            lambda log: log.start("审查 😀"),
            lambda log: log.say("a\ud83db 😀"),
            lambda log: log.stream("so 😀 "),
            lambda log: log.call("subagent_submit", task="😀"),
            lambda log: log.call("read").result("text", failed=True),
            lambda log: log.todos("completed", "pending"),
            lambda log: log.describe("label", "codex"),
            lambda log: log.append(b"not JSON\n"),
            lambda log: log.end(),
        ]
    ),
    max_size=12,
)


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def one_of_everything(home, text="Some words."):
    journal = Journal(home / "portable-multi-agent-state")
    journal.qualify(attestation={"attestedBy": "the operator", "basis": text})
    journal.assignment("b1-b-a", prompt=text, output=text, failovers=[{"code": "rate_limit"}])
    said = verdict("failed", summary=text, findings=[{"severity": "note", "detail": text}])
    objective = {"statement": text, "acceptance": [text]}
    journal.review("loop-review-1", "b1-b-a", verdict=said, objective=objective)
    journal.revise("loop-compact-1", "b1-b-a", role="compact", compaction={"originalChars": 9})
    journal.batch("b", {"a": "COMPLETED", "c": "QUEUED"}, "RUNNING", brief=text)
    journal.task("task", prompt=text, output=text)
    root = Log(home, "root").start(text).event("session/title", title=text).say(text)
    root.call("subagent", role="explore", description=text).result(text).call("bash", command=text)
    relay = Log(home, "relay", version=0, parent="root").describe(text, "codex").start(text)
    relay.stream(text).event("todo/write", todos=[{"content": text, "status": "pending"}])
    relay.call("subagent_submit").result(text, failed=True).end("error", error={"message": text})
    write_registry(home, {"relay": ("codex", "full"), "alone": ("grok", "readonly")})
    ledger = Ledger(home)
    ledger.create(root, "wf", stages=[text], analysis=text)
    ledger.adapt(root, text, successCriteria=[text])
    ledger.complete(root, outcome=text)
