"""Formats how a landing ended."""

from collections.abc import Mapping
from typing import Any

from routedeck.core.views.rows import RunRow
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs, tagged

_SHORT = 10


def landing_report(result: Mapping[str, Any]) -> list[Paragraph]:
    lines = []
    for run in result["landed"]:
        text = (
            f"{run['id']} landed on {result['branch']}: {run['commit'][:_SHORT]} {run['subject']}"
        )
        lines += paragraphs(text, "plain", [Span("✓ ", "ok")])
        if run["still_in_files"]:
            text = "Its change is also still in your files, uncommitted."
            lines += paragraphs(text, "warn", [Span("▲ ", "warn")])
        if kept := ", ".join(map(formats.short_path, run["kept"])):
            text = f"Ignored files are in no commit, and are kept: {kept}"
            lines += paragraphs(text, "warn", [Span("▲ ", "warn")])
    for run in result["held_back"]:
        names_it = run["message"].startswith(f"{run['id']} ")
        lines += _problem("Held back: " if names_it else f"{run['id']} is held back. ", run)
    if result["error"]:
        lines += _problem("", result["error"])
    if result["pull_request"]:
        lines += paragraphs(f"Pull request: {result['pull_request']}", "info")
    return lines


def about_landing(row: RunRow) -> list[Paragraph]:
    """Where a run has landed, or why it has not."""
    if row.commit:
        text = f"It landed on {row.branch} as {row.commit[:_SHORT]}. {row.pull_request or ''}"
        return paragraphs(text.strip(), "ok")
    if row.landing:
        return paragraphs("It is being landed.", "accent")
    if row.held_back:
        return paragraphs(f"It was held back. {row.held_back.message}", "warn")
    return []


def _problem(lead: str, problem: Mapping[str, Any]) -> list[Paragraph]:
    first, _, output = problem["message"].partition("\n")
    lines = tagged(paragraphs(lead + first, "bad", [Span("✗ ", "bad")]), problem["reason"])
    lines += paragraphs(output, "dim", [Span("  ", "dim")]) if output else []
    return lines + (
        paragraphs(problem["hint"], "plain", [Span("→ ", "plain")]) if problem["hint"] else []
    )
