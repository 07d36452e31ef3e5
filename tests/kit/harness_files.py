"""Builders for the files of the harness and its plugins, written from their formats."""

import fcntl
import json
import os
import re
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from routedeck.core.clock import now

BUILD = "portable-multi-agent-1"
DAY = 86_400_000
TERRA = {"provider": "codex", "model": "gpt-5.6-terra", "effort": "medium"}
OPUS = {"provider": "claude", "model": "claude-opus-5", "effort": "high"}


def js(value):
    """The bytes of JavaScript's JSON.stringify."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace")


def hashed(text):
    return sha256(text.encode()).hexdigest()


def sealed(covered, envelope):
    return js(envelope | {"sha256": sha256(js(covered)).hexdigest()})


def replace_atomically(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{path.name}.tmp")
    temporary.write_bytes(content)
    temporary.replace(path)
    return path


def verdict(declared="verified", **fields):
    lists = {key: [] for key in ("findings", "clarifications", "verified", "contradictions")}
    return {"verdict": declared, "onObjective": True, "summary": "Read it."} | lists | fields


class Journal:
    """One owner in a state root. Each call writes a record's next revision and gives its path."""

    def __init__(self, root, owner="session-1", at=None):
        self.root, self.owner, self.at = Path(root), owner, at or now()
        self.evidence = {}

    def write(self, namespace, name, data, **envelope):
        key = f"x{hashed(name)}"
        path = _next_revision(self.root / "bridge" / f"x{hashed(self.owner)}" / namespace / key)
        plain = {"version": 1, "owner": self.owner, "key": key, "revision": int(path.stem)}
        envelope = plain | {"data": data} | envelope
        path.write_bytes(sealed(envelope, envelope))
        return path

    def qualify(self, route=TERRA, *, passed=True, at=None, **fields):
        at, name = at or self.at, "\0".join(route.values())
        self.evidence[name] = "e" + hashed(f"{name}\0{at}\0runtime-1")[:31]
        data = {
            "schemaVersion": 1,
            "qualificationType": "smoke",
            "issuer": {"kind": "plugin-service", "runtimeId": "runtime-1"},
            "runtimeBuildId": BUILD,
            "adapterFingerprint": hashed(f"{route['provider']}\0{route['model']}\0{BUILD}"),
            **route,
            "issuedAt": at,
            "expiresAt": at + DAY,
            "durationMs": 4000,
            **dict.fromkeys(("available", "transportPassed", "textPassed", "toolPassed"), passed),
            "imagePassed": False,
            "caseResults": [
                {"name": n, "passed": passed} for n in ("text", "native-tool-roundtrip")
            ],
            "allowedDataClasses": ["public", "internal"],
            "domainEvidence": False,
            "attestation": None,
        }
        return self.write("qualifications", name, data | fields)

    def assignment(self, run_id, state="COMPLETED", **options):
        return self.write("assignments", run_id, self.assignment_data(run_id, state, **options))

    def assignment_data(
        self, run_id, state="COMPLETED", *, route=TERRA, output="Done.", at=None, **fields
    ):
        at, under_way = at or self.at, state in ("PLANNED", "RUNNING")
        prompt = fields.get("prompt", f"Inspect the module {run_id} and report what it gets wrong.")
        evidence_id = self.evidence.get("\0".join(route.values()))
        evidence = {
            "evidenceId": evidence_id,
            "issuedAt": self.at,
            "expiresAt": self.at + DAY,
            "runtimeBuildId": BUILD,
            "adapterFingerprint": hashed(run_id),
            "domainEvidence": False,
            "imagePassed": False,
            "allowedDataClasses": ["public", "internal"],
            "caseResults": ["text", "native-tool-roundtrip"],
            "attestedBy": None,
        }
        round_state = "RUNNING" if under_way else "completed"
        one_round = {"number": 1, "child_id": f"child-{run_id}", "state": round_state}
        data = {
            "schemaVersion": 1,
            "run_id": run_id,
            "owner": self.owner,
            **route,
            "prompt": prompt,
            "original_prompt": prompt,
            "context_run": None,
            "allowed_tools": ["read", "glob", "grep"],
            "max_rounds": 3,
            "max_tokens": 16384,
            "state": state,
            "rounds": [] if state == "PLANNED" else [one_round | {"text": output} | route],
            "visibleText": output,
            "cost_unknown": True,
            "soft_target_usd": 1,
            **dict.fromkeys(("hard_budget_cap", "approval_required", "automatic_retry"), False),
            "continuation_safe": True,
            "evidence": evidence if evidence_id else None,
            "role": "standard",
            **dict.fromkeys(("intent", "reviews", "independence", "objective", "verdict")),
            "verdict_source": None,
            "failovers": [],
            "standby_available": 0,
            "routed_by": "SELECTOR",
            "selection_grounds": [],
            "worker_result": None,
            "worker_result_reason": None,
            "createdAt": at,
            "admittedAt": at,
            "deadlineAt": at + 2_500_000,
            "startedAt": at,
            "finishedAt": None if under_way else at + 1000,
        }
        return data | fields

    def review(self, run_id, subject, declared="verified", state="COMPLETED", **fields):
        """Named `<loop>-review-<n>`, it is a step of a loop."""
        usual = {
            "route": OPUS,
            "role": "review",
            "reviews": subject,
            "independence": {"independent": True, "avoidedProvider": "codex"},
            "verdict": declared and verdict(declared),
            "selection_grounds": None if "-review-" in run_id else ["ROLE_REQUIRES_ADVANCED"],
        }
        return self.assignment(run_id, state, **usual | fields)

    def revise(self, run_id, subject, state="COMPLETED", **fields):
        return self.assignment(run_id, state, reviews=subject, selection_grounds=None, **fields)

    def batch(self, batch_id, items, state="COMPLETED", brief="Scan it."):
        """`items` gives each item's state by its id. Their assignments are the caller's to add."""
        runs = {item: f"b{len(batch_id)}-{batch_id}-{item}" for item in items}
        asked = [{"id": i, "scope": i, "prompt": f"Scan {i}.", "run_id": runs[i]} for i in items]
        data = {
            "schemaVersion": 1,
            "batch_id": batch_id,
            "owner": self.owner,
            "request": {"batch_id": batch_id, "brief": brief, "tasks": asked},
            "state": state,
            "created_at": self.at,
            "deadline_at": self.at + 900_000,
            "finished_at": None if state in ("PLANNED", "RUNNING") else self.at + 1000,
            "tasks": [
                {"id": i, "run_id": runs[i], "state": items[i], "result": None} for i in items
            ],
        }
        return self.write("batches", batch_id, data)

    def task(self, task_id, status="COMPLETED", *, prompt="Write.", output="Done.", **fields):
        owner, task = f"x{hashed(self.owner)[:63]}", f"x{hashed(task_id)[:63]}"
        path = _next_revision(self.root / owner / task)
        request = {"prompt": prompt, "route": TERRA, "maxRounds": 3, "createdAt": self.at}
        usage = {"inputTokens": 120, "outputTokens": 48} if status == "COMPLETED" else None
        record = {
            "version": 3,
            "owner": owner,
            "task": task,
            "revision": int(path.stem),
            "status": status,
            "request": request | {"deadlineAt": self.at + 900_000},
            "rounds": [{"visibleText": output, "usage": usage}] * (status != "PLANNED"),
            "spentMicros": 0,
            "heldMicros": 0,
            "costUnknown": True,
        } | fields
        path.write_bytes(sealed(record, {"record": record}))
        index = self.root / owner / "task-index.json"
        known = json.loads(index.read_bytes()) if index.exists() else {}
        index.write_bytes(js(known | {task: task_id}))
        return path


def _next_revision(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{len(list(folder.iterdir())) + 1:08d}.json"


def many_assignments(root, owners=40, each=250):
    """Finished assignments of five revisions each, the last of about 2.5 kB. Gives the owners."""
    journals = [Journal(root, f"session-{number}") for number in range(owners)]
    answer = "The handler swallows the exception, so the caller sees a success. " * 8
    for journal in journals:
        journal.qualify()
        for number in range(each):
            run_id = f"run-{number}"
            last = journal.assignment_data(run_id, output=answer, at=journal.at - number * 1000)
            begun = last | {"rounds": [], "visibleText": "", "finishedAt": None}
            for state in ("PLANNED", "RUNNING", "RUNNING", "COMPLETED"):
                journal.write("assignments", run_id, begun | {"state": state})
            journal.write("assignments", run_id, last)
    return journals


class Log:
    """A session log that grows with each call, by one write or zstd frame. Calls can be chained."""

    def __init__(
        self, home, session="session-1", *, version=4, zstd=False, parent=None, at=None, **header
    ):
        self.id, self.version, self.zstd, self.at = session, version, zstd, at
        self.created_at, self.seq, self.turn = at or now(), 0, 0
        escaped = re.sub(r"[^A-Za-z0-9._-]", lambda unit: f"~{ord(unit[0]):04X}", session)
        folder = Path(home) / "sessions" / "--project--" / escaped
        folder.mkdir(parents=True, exist_ok=True)
        name = f"session.v{version}.jsonl" if version else "session.jsonl"
        self.path, self.lock = folder / (name + ".zstd" * zstd), folder / "session.lock"
        if version:
            self.lock.touch()
        start = {"type": "session", "version": version, "id": session, "createdAt": self.created_at}
        child = {"parentSession": parent, "origin": "subagent"} if parent else {}
        self.append(js(start | {"cwd": "/project"} | child | header) + b"\n")

    def framed(self, lines):
        if not self.zstd:
            return lines
        from zstandard import ZstdCompressor

        return ZstdCompressor(write_checksum=True, write_content_size=False).compress(lines)

    def append(self, lines):
        with self.path.open("ab") as file:
            file.write(self.framed(lines))
        return self

    def line(self, kind, /, **data):
        self.seq += 1
        event = {"type": kind, "seq": self.seq - 1, "time": self.at or now(), "data": data}
        return js(event) + b"\n"

    def event(self, kind, /, **data):
        return self.append(self.line(kind, **data))

    def describe(self, label, backend="spawn"):
        return self.event("subagent/descriptor", provider=backend, mode="continuable", label=label)

    def start(self, prompt="Do the work."):
        self.turn += 1
        asked = {"content": [{"type": "text", "text": prompt}], "source": {"kind": "user"}}
        return self.append(
            self.line("turn/start", turn=self.turn)
            + self.line("step/start", turn=self.turn, step=1)
            + self.line("user/message", **asked)
        )

    def say(self, text, tokens=(100, 10)):
        return self.append(self._reply(text, tokens))

    def stream(self, text):
        """Only format v0 does this."""
        return self.event("assistant/chunk", chunk={"type": "text-delta", "index": 0, "text": text})

    def call(self, name, **arguments):
        return self.append(self._call(name, arguments))

    def result(self, text, *, failed=False):
        """Of the last call."""
        return self.append(self._result(text, failed))

    def todos(self, *statuses):
        return self.event(
            "todo/write", todos=[{"content": "A step", "status": s} for s in statuses]
        )

    def end(self, reason="completed", **more):
        return self.event("turn/end", turn=self.turn, reason={"kind": reason} | more)

    def fill(self, size):
        """Adds `size` bytes, before compression, of steps that use 100 and 10 tokens each.

        Gives the number of steps.
        """
        steps = 0
        while size > 0:
            lines = b""
            for _ in range(16):
                steps += 1
                read = "".join(f"{n} {hashed(str(steps))}\n" for n in range(50))
                lines += self._reply(f"Step {steps}.", (100, 10))
                lines += self._call("read", {"path": f"src/{steps}.py"}) + self._result(read, False)
            self.append(lines)
            size -= len(lines)
        return steps

    @contextmanager
    def held(self):
        """Holds the lock, as a harness does while it has the session loaded."""
        descriptor = os.open(self.lock, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield self
        finally:
            os.close(descriptor)

    def _reply(self, text, tokens):
        message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
        usage = {"inputTokens": tokens[0], "outputTokens": tokens[1]}
        return self.line("assistant/message", message=message, usage=usage)

    def _call(self, name, arguments):
        self._call_id = f"call_{self.seq}"
        return self.line(
            "tool/call", callId=self._call_id, name=name, arguments=json.dumps(arguments)
        )

    def _result(self, text, failed):
        message = {"content": [{"type": "text", "text": text}], "isError": failed}
        if self.version == 0:
            message = {"content": [{"type": "tool-result"} | message]}
        source = {"kind": "tool", "callId": self._call_id}
        return self.line("tool/result", message={"source": source} | message)


def write_registry(home, entries):
    """`entries` gives each child's backend and permission mode by its id."""
    registry = {
        child: {"backend": backend, "cwd": "/project", "settings": {"permissionMode": mode}}
        | {"updatedAt": now()}
        for child, (backend, mode) in entries.items()
    }
    return replace_atomically(Path(home) / "subagents-registry.json", js(registry))


class Ledger:
    """meta_orchestrator.json. Each call replaces the file and gives its path."""

    def __init__(self, home):
        self.path = Path(home) / "storages" / "meta_orchestrator.json"
        self.chains = {}

    def create(self, log, workflow_id, stages=("draft",), **fields):
        chain = self.chains.setdefault(
            log.id, {"sessionCreatedAt": log.created_at, "mutations": []}
        )
        spec = {"id": workflow_id, "version": 1, "createdAt": now(), "updatedAt": now()}
        spec |= {"pattern": "prompt-chaining", "secondaryPatterns": [], "analysis": "In order."}
        spec |= {"stages": [{"name": name} for name in stages], "successCriteria": ["It works."]}
        active = [one for one in chain["mutations"][-1:] if one["operation"] != "complete"]
        replaced = {"supersedes": active[0]["spec"]["id"]} if active else {}
        return self._append(log, operation="create", spec=spec | fields, **replaced)

    def adapt(self, log, reason, **changes):
        spec = self._last_spec(log)
        spec = spec | changes | {"version": spec["version"] + 1, "updatedAt": now()}
        return self._append(log, operation="adapt", reason=reason, spec=spec)

    def complete(self, log, disposition="achieved", outcome="All met."):
        closing = {"outcome": outcome, "disposition": disposition}
        return self._append(log, operation="complete", spec=self._last_spec(log), **closing)

    def save(self, version=1):
        unit = {"name": "meta_orchestrator", "version": version}
        ledger = {"unit": unit, "global": None, "tables": {"workflows": self.chains}}
        return replace_atomically(self.path, js(ledger))

    def _last_spec(self, log):
        return self.chains[log.id]["mutations"][-1]["spec"]

    def _append(self, log, **mutation):
        self.chains[log.id]["mutations"].append(mutation)
        return self.save()
