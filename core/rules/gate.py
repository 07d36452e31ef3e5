"""Decides whether a review passes a gate: `--fail-on`, and the pre-push hook."""

from collections.abc import Iterable
from typing import Literal, get_args

from routedeck.core.model.findings import Finding, Severity
from routedeck.core.model.verdicts import Check

Threshold = Literal["blocker", "major", "minor", "note"]
DEFAULT_THRESHOLD: Threshold = "major"
DECIDED = ("VERIFIED", "UNCONVERGED", "CHECK_FAILED")
"""The stops of a review whose reviewer judged the whole change."""


def blocking(findings: Iterable[Finding], threshold: Threshold) -> list[Finding]:
    """The open findings at or above the threshold. Those of unknown severity always are."""
    order = get_args(Severity)
    severities = {"unknown", *order[: order.index(threshold) + 1]}
    return [finding for finding in findings if finding.is_open and finding.severity in severities]


def why_blocked(
    stop: str | None, checks: Iterable[Check], findings: Iterable[Finding], threshold: Threshold
) -> list[str]:
    """The reasons for which the gate fails. Empty if it passes."""
    reasons = [] if stop in DECIDED else ["there is no verdict"]
    if not all(check.passed for check in checks):
        reasons.append("a check fails")
    if count := len(blocking(findings, threshold)):
        counted = "1 open finding is" if count == 1 else f"{count} open findings are"
        reasons.append(f"{counted} at or above {threshold}")
    return reasons
