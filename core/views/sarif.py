"""Turns a review into a SARIF 2.1.0 log, which code scanning services and editors read."""

import re
from collections import Counter
from typing import Any
from urllib.parse import quote

from routedeck.core import VERSION
from routedeck.core.base.digests import digest
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.model.findings import Finding, Severity
from routedeck.core.rules.gate import DECIDED
from routedeck.core.views.rows import ReviewRow, Row

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS: dict[Severity, str] = {
    "blocker": "error",
    "unknown": "error",
    "major": "error",
    "minor": "warning",
    "note": "note",
}
_Json = dict[str, Any]


def sarif_of(row: Row) -> _Json:
    """The open and the dismissed findings. A review without a verdict is a failed invocation."""
    if not isinstance(row, ReviewRow) or row.source != "local":
        message = f'"{row.id}" is not a review of routedeck, and SARIF holds the findings of one.'
        raise BadInput("NOT_EXPORTABLE", message, "`routedeck reviews` lists them.")
    if row.stop is None:
        raise Refusal("NOT_EXPORTABLE", f"{row.id} has not ended.", Fix("wait", row.id))
    if row.forgotten:
        raise Refusal("NOT_EXPORTABLE", f"The findings of {row.id} were forgotten.")
    seen: Counter[str] = Counter()
    results = []
    for finding in row.findings:
        # Without the line or the id, so that it lasts when code moves or is reviewed again.
        key = digest(finding.file, " ".join(finding.detail.casefold().split()))[:32]
        seen[key] += 1
        if finding.status != "fixed":
            results.append(_result(finding, f"{key}:{seen[key]}"))
    rules = [
        {
            "id": severity,
            "shortDescription": {"text": f"Review finding: {severity}"},
            "defaultConfiguration": {"level": level},
        }
        for severity, level in _LEVELS.items()
    ]
    run = {
        "tool": {"driver": {"name": "routedeck", "version": VERSION, "rules": rules}},
        "invocations": [_invocation(row)],
        "results": results,
        "properties": {"review": row.id, "outcome": row.stop, "independent": row.independent},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _invocation(row: ReviewRow) -> _Json:
    checks = row.cycles[-1].checks if row.cycles else ()
    notes = [] if row.stop in DECIDED else [("error", f"{row.stop}: {row.message or 'no verdict'}")]
    notes += [
        *(("error", f"`{one.command}` {one.outcome}.") for one in checks if not one.passed),
        *(("warning", f"{file.name} was not sent: {file.reason}.") for file in row.left_out),
    ]
    return {
        "executionSuccessful": row.stop in DECIDED,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(text)} for level, text in dict.fromkeys(notes)
        ],
    }


def _result(finding: Finding, fingerprint: str) -> _Json:
    result: _Json = {
        "ruleId": finding.severity,
        "level": _LEVELS[finding.severity],
        "message": _message(finding.detail or "The reviewer gave no detail."),
        "partialFingerprints": {"routedeckFinding/v1": fingerprint},
        "suppressions": [],
        "properties": {"id": finding.id},
    }
    if finding.file:
        place: _Json = {"artifactLocation": {"uri": quote(finding.file), "uriBaseId": "%SRCROOT%"}}
        if finding.line:
            place["region"] = {"startLine": finding.line}
        result["locations"] = [{"physicalLocation": place}]
    if finding.status == "dismissed":
        reason = finding.reason or ""
        result["suppressions"] = [
            {"kind": "external", "status": "accepted", "justification": reason}
        ]
    return result


def _message(text: str) -> _Json:
    """SARIF reads `[text](target)` as a link, which a model's text must not become."""
    return {"text": re.sub(r"\[([^][]*)\](?=\()", r"\\[\1\\]", text)}
