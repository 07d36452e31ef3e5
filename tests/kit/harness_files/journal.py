"""The state root of portable-dsh-multi-agent."""

import json
from pathlib import Path

from routedeck.core.base.clock import now
from tests.kit.harness_files.sessions import Log
from tests.kit.harness_files.writing import hashed, js, sealed

BUILD = "portable-multi-agent-1"
DAY = 86_400_000
TERRA = {"provider": "codex", "model": "gpt-5.6-terra", "effort": "medium"}
OPUS = {"provider": "claude", "model": "claude-opus-5", "effort": "high"}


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


def _short_log(log, answer):
    tools = [{"name": name, "description": hashed(name) * 20} for name in ("glob", "grep", "read")]
    log.describe("round 1").start().event(
        "request/header", header={"system": answer * 6, "tools": tools}
    )
    log.append(
        b"".join(log.line("assistant/chunk", chunk={"type": "block-start"}) for _ in range(12))
    )
    log.call("read", path="pay.py").result(answer * 3).say(answer).end()


def many_assignments(root, owners=40, each=250, logs_in=None):
    """Finished assignments of five revisions each, the last of about 2.5 kB. Gives the owners.

    `logs_in` is a home that gets the log of each one's child, as large as a real short one.
    """
    journals = [Journal(root, f"session-{number}") for number in range(owners)]
    answer = "The handler swallows the exception, so the caller sees a success. " * 8
    for journal in journals:
        journal.qualify()
        for number in range(each):
            run_id = f"run-{number}"
            last = journal.assignment_data(run_id, output=answer, at=journal.at - number * 1000)
            if logs_in:
                last["rounds"][0]["child_id"] = child = f"{journal.owner}-{number}"
                _short_log(Log(logs_in, child, version=0, zstd=True, parent=journal.owner), answer)
            begun = last | {"rounds": [], "visibleText": "", "finishedAt": None}
            for state in ("PLANNED", "RUNNING", "RUNNING", "COMPLETED"):
                journal.write("assignments", run_id, begun | {"state": state})
            journal.write("assignments", run_id, last)
    return journals
