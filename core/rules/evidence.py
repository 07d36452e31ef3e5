"""Decides whether evidence is valid. Routing, rows, `requalify` and `verify` all ask here."""

from typing import Literal

from routedeck.core.model.records.routes import Evidence

Validity = Literal[
    "missing",
    "forgotten",
    "altered",  # the stored JSON does not match its id
    "malformed",  # its times are not those of any probe
    "future",
    "expired",
    "valid",  # current, whether its probes passed or failed
]


def validity(evidence: Evidence | None, now: int) -> Validity:
    """Return the first reason not to rely on the evidence at this time, or "valid"."""
    if evidence is None:
        return "missing"
    if evidence.forgotten:
        return "forgotten"
    if evidence.altered:
        return "altered"
    if not 0 <= evidence.issued_at < evidence.expires_at or evidence.duration_ms < 0:
        return "malformed"
    if now < evidence.issued_at:
        return "future"
    return "valid" if now < evidence.expires_at else "expired"
