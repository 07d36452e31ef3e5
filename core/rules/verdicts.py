"""Reads a reviewer's declared verdict."""

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from routedeck.core.rules.answers import every_json_in
from routedeck.core.text.free_text import Free

Declared = Literal["verified", "partial", "failed", "needs-clarification"]
Severity = Literal["blocker", "major", "minor", "note"]

_SUMMARY_KEPT = 500
# Also in JSON that does not parse; not in the brief's form, which lists the choices with bars.
_DECLARATION = re.compile(r'"verdict"\s*:\s*"([\w-]*)"(?!\s*\|)')


class Finding(Struct, frozen=True):
    severity: Severity
    detail: Free[str] = ""


class Check(Struct, frozen=True):
    status: int | None
    """None if it ran out of time."""
    command: Free[str] = ""
    output: Free[str] = ""

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def outcome(self) -> str:
        if self.status is None:
            return "ran out of time"
        return "passed" if self.passed else f"failed with status {self.status}"


class Verdict(Struct, frozen=True):
    verdict: Declared
    on_objective: bool
    summary: Free[str] = ""
    findings: tuple[Finding, ...] = ()
    clarifications: Free[tuple[str, ...]] = ()
    verified: Free[tuple[str, ...]] = ()
    normalized: tuple[str, ...] = ()
    """What was cut or dropped while reading."""
    contradictions: tuple[str, ...] = ()


def read_verdict(reply: str) -> Verdict | None:
    """The verdict that a reply declares as JSON. Prose is no verdict."""
    found = [
        check_verdict(parsed)
        for parsed in every_json_in(reply)
        if isinstance(parsed, dict) and "verdict" in parsed
    ]
    # A reviewer may quote a verdict that the author planted. Two that differ declare nothing.
    readings = {one and (one.verdict, one.contradictions) for one in found}
    return found[0] if len(readings) == 1 and len(set(_DECLARATION.findall(reply))) < 2 else None


def check_verdict(declared: Any) -> Verdict | None:
    if not (
        isinstance(declared, dict)
        and declared.get("verdict") in get_args(Declared)
        and isinstance(declared.get("onObjective"), bool)
        and _is_text(declared.get("summary"), 2000)
    ):
        return None
    findings, questions, verified = (
        _as_list(declared.get(key)) for key in ("findings", "clarifications", "verified")
    )
    kept_findings = [
        Finding(finding["severity"], finding["detail"].strip())
        for finding in findings
        if isinstance(finding, dict)
        and finding.get("severity") in get_args(Severity)
        and _is_text(finding.get("detail"), 2000)
    ][:50]
    kept_questions = [text.strip() for text in questions if _is_text(text, 1000)][:25]
    kept_verified = [text.strip() for text in verified if _is_text(text, 500)][:50]
    summary = declared["summary"].strip()
    dropped = {
        "FINDINGS": len(findings) - len(kept_findings),
        "CLARIFICATIONS": len(questions) - len(kept_questions),
        "VERIFIED": len(verified) - len(kept_verified),
    }
    notes = ["SUMMARY_TRUNCATED"] if len(summary) > _SUMMARY_KEPT else []
    notes += (f"{name}_DROPPED:{count}" for name, count in dropped.items() if count)
    return Verdict(
        declared["verdict"],
        declared["onObjective"],
        summary[:_SUMMARY_KEPT],
        tuple(kept_findings),
        tuple(kept_questions),
        tuple(kept_verified),
        tuple(notes),
        tuple(_contradictions(declared, findings, questions)),
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_text(value: Any, longest: int) -> bool:
    return isinstance(value, str) and len(value) <= longest and bool(value.strip())


def _contradictions(
    declared: dict[str, Any], findings: list[Any], questions: list[Any]
) -> Iterator[str]:
    """Judged before anything is dropped, so that a malformed blocker still counts."""
    if declared["verdict"] == "verified":
        if not declared["onObjective"]:
            yield "VERIFIED_BUT_OFF_OBJECTIVE"
        severities = (str(one.get("severity")) for one in findings if isinstance(one, dict))
        if "blocker" in map(str.lower, severities):
            yield "VERIFIED_WITH_BLOCKER"
    asks = any(isinstance(text, str) and text.strip() for text in questions)
    if declared["verdict"] == "needs-clarification" and not asks:
        yield "CLARIFICATION_WITHOUT_QUESTION"
