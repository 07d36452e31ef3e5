"""Formats the home's disk use, and what `clean` frees."""

from collections.abc import Mapping
from typing import Any

from msgspec import convert

from routedeck.core.model.space import FREED, SpaceItem, SpaceKind
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import Paragraph, Span, Tone, span

_LABELS: dict[SpaceKind, str] = {
    "spares": "Spare copies for new worktrees",
    "worktree": "Leftover worktrees",
    "old": "Snapshots of old runs",
    "calls": "Tool calls of old runs",
    "unapplied": "Work that was never applied",
    "recent": "Snapshots of recent runs, for undo",
    "in_use": "Work under way or undecided",
    "contents": "File contents that snapshots share",
    "sessions": "Agents' sessions and images",
    "journal": "The journal and settings",
}
_WIDTH = 8


def items_in(result: Mapping[str, Any], kind: SpaceKind) -> list[SpaceItem]:
    return [item for item in convert(result["items"], list[SpaceItem]) if item.kind == kind]


def describe_space(result: Mapping[str, Any], now: int, *, planned: bool) -> list[Paragraph]:
    """A line for each kind, and for each piece of unapplied work. `planned` is for a dry run."""
    lines = []
    for kind, label in _LABELS.items():
        if not (items := items_in(result, kind)):
            continue
        runs = f" ({formats.plural(len(items), 'run')})" if items[0].id else ""
        if kind == "unapplied":
            lines.append(_line(sum(item.bytes for item in items), label + runs, "warn"))
            lines += (_unapplied(item, now) for item in items)
            continue
        freed = kind in FREED if planned else any(item.freed for item in items)
        fate = ("  to be freed" if planned else "  freed") if freed else ""
        lines.append(_line(sum(item.bytes for item in items), label + runs, "plain", fate))
    return lines


def total(result: Mapping[str, Any]) -> str:
    freed, left = formats.size(result["freed_bytes"]), formats.size(result["bytes"])
    return f"Freed {freed}. The home now takes {left}."


def _unapplied(item: SpaceItem, now: int) -> Paragraph:
    facts = ["not on record"] if item.finished_at is None else []
    if item.files:
        facts.append(formats.plural(item.files, "file"))
    if item.finished_at:
        facts.append(formats.moment(item.finished_at, now))
    label = f"  {item.id} · {' · '.join(facts)}"
    return _line(item.bytes, label, "dim", "  freed" if item.freed else "")


def _line(size: int, label: str, tone: Tone, fate: str = "") -> Paragraph:
    lead = [Span(f"{formats.size(size):>{_WIDTH}}  ", "dim")]
    return Paragraph([span(label, tone), Span(fate, "ok")], lead)
