"""Formats approval requests: what a child asks to do."""

import re

from routedeck.core.views.rows import RequestRow
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.code import diff_lines, exact_lines
from routedeck.tui.display.layout.text import Line, Paragraph, Span, joined, paragraphs, span

_HEADER = re.compile(r"^--- .*\n\+\+\+ .*\n@@", re.MULTILINE)
_WANTS = {
    "clarification": "has a question",
    "reconcile": "was cut off while it could write",
    "land": "waits for you to land it",
    "trial": "waits for you to start it",
    "gate": "waits for your go-ahead",
    "limit": "has reached a usage limit",
    "retry": "waits for your decision",
    "edit": "wants to change files",
    "command": "wants to run a command",
    "checks": "waits to have its checks run",
    "setup": "waits to have its worktree set up",
    "trust": "asks you to trust .routedeck.toml",
    "dismissal": "asks you to dismiss a finding",
}


def heading(row: RequestRow, *, with_folder: bool = True) -> Line:
    if row.kind == "attestation":
        waits = span(f"An attestation of {row.route} waits to be confirmed", "strong")
        return joined([waits, span(row.host, "info")])
    wants = _WANTS.get(row.kind, f"wants to use {row.tool or 'a tool'}")
    who = span(f"{row.intent or row.requested_by or row.via or 'A child'} {wants}", "strong")
    folder = formats.short_path(row.cwd) if with_folder and row.cwd else ""
    return joined([who, span(row.host, "info"), span(row.route, "dim"), span(folder, "dim")])


def how_to_answer(row: RequestRow) -> str:
    if row.kind == "clarification":
        return f'routedeck answer {row.requested_by} "…"'
    if row.kind == "reconcile":
        return f"routedeck reconcile {row.requested_by}"
    if row.kind == "limit":
        run = row.requested_by
        return f"routedeck resume {run}, or routedeck send {run} --route …"
    if row.patterns:
        return f"routedeck approve {row.id} [--for-run | --always], or routedeck deny {row.id}"
    return f"routedeck approve {row.id}, or routedeck deny {row.id}"


def for_run_offer(row: RequestRow) -> str | None:
    """What an answer for the whole run would allow, if there can be one."""
    if row.kind == "command":
        noun = "patterns" if row.patterns[1:] else "pattern"
        return f"{noun} for this run" if row.patterns else None
    covers = "calls of this tool" if row.kind == "other" else row.covers
    return f"allow all {covers} in this run" if row.covers else None


def patterns(row: RequestRow) -> list[Paragraph]:
    """What an answer for the run or the project would cover."""
    lead = [Span("pattern  ", "dim")]
    return exact_lines([line for text in row.patterns for line in paragraphs(text, "info", lead)])


def proposal(row: RequestRow) -> list[Paragraph]:
    if row.kind != "edit":
        lead = Span("$ " if row.kind in ("command", "checks", "setup") else "", "accent")
        return exact_lines(paragraphs(row.detail or "", "strong", [lead]))
    # The folder is named beside it.
    folder = f"{row.cwd}/"
    return diff_lines(
        _HEADER.sub(lambda header: header[0].replace(f" {folder}", " "), row.detail or "")
    )


def in_short(row: RequestRow, max_lines: int, key: str) -> list[Paragraph]:
    """Return a shortened request, for the detail pane of the run that asks."""
    # The run's own message, just above, names the limit.
    lines = proposal(row) if row.detail and row.kind != "limit" else []
    cut = paragraphs("…", "dim") if len(lines) > max_lines else []
    asks = [*heading(row)[:1], span(f" · {key} opens the request", "dim")]
    return [Paragraph(asks, [Span("! ", "warn")]), *lines[: max(max_lines, 1)], *cut]
