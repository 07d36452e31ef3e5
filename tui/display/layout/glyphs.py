"""The glyph and colour of each state. No state is shown by colour alone."""

from routedeck.core.model.permissions import PERMISSIONS
from routedeck.core.model.records.status import Status
from routedeck.core.model.tasks import DATA_CLASSES
from routedeck.core.views.rows import CycleRow, ReviewRow, RouteRow
from routedeck.tui.display.layout.text import Span, Tone, span

STATUS: dict[Status, Span] = {
    "queued": Span("○", "dim"),
    "working": Span("●", "accent"),
    "quiet": Span("◐", "accent"),
    "waiting": Span("!", "warn"),
    "idle": Span("·", "dim"),
    "done": Span("✓", "ok"),
    "partial": Span("◑", "warn"),
    "failed": Span("✗", "bad"),
    "cancelled": Span("■", "dim"),
    "lost": Span("?", "bad"),
    "crashed": Span("✗", "bad"),
    "overdue": Span("?", "warn"),
    "unknown": Span("?", "warn"),
    "damaged": Span("≠", "bad"),
}
_ROUTE: dict[str, Status] = {
    "qualified": "done",
    "text-only": "partial",
    "failed": "failed",
    "expired": "queued",
    "unprobed": "idle",
    "probing": "working",
    "damaged": "damaged",
    "limited": "waiting",
}
_VERDICT: dict[str, Tone] = {"verified": "ok", "failed": "bad"}
SEVERITY: dict[str, Tone] = {
    "blocker": "bad",
    "unknown": "bad",
    "major": "warn",
    "minor": "info",
    "note": "dim",
}
PERMISSION_WORDS = {
    "readonly": "read-only",
    "ask": "asks first",
    "edit": "may edit",
    "full": "full permission",
}
DATA_CLASS_CHOICES = {"not set" if name == "public" else name: name for name in DATA_CLASSES}
"""`public` is only the default, and says nothing about who can see the user's files."""
PERMISSION_CHOICES = {
    PERMISSION_WORDS[name].removesuffix(" permission"): name for name in PERMISSIONS
}


def route_mark(row: RouteRow) -> Span:
    return STATUS["partial" if wrote(row) else _ROUTE[row.state]]


def wrote(row: RouteRow) -> bool:
    """Whether the route wrote during its read-only probe, which bars it from such work."""
    return row.state in ("qualified", "text-only") and row.probes.get("readonly") is False


def probe_result(name: str, passed: bool) -> str:
    if name == "readonly":
        return f"readonly: {'no write was seen' if passed else 'it wrote'}"
    return f"{name} {'passed' if passed else 'failed'}"


def declared(cycle: CycleRow) -> Span:
    if word := cycle.verdict.verdict if cycle.verdict else cycle.declared:
        return span(word, _VERDICT.get(word, "warn"))
    return Span("no verdict", "bad") if cycle.decision else Span("reviewing", "accent")


def independence(row: ReviewRow | CycleRow) -> Span:
    return Span("independent", "dim") if row.independent else Span("not independent", "warn")
