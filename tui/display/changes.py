"""Formats a finished run's file changes and the next step for them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.tasks import ROLE_ALIASES, ROLES
from routedeck.core.views.rows import Detail, RunRow
from routedeck.tui.display.landing import about_landing
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.code import diff_lines, diff_size
from routedeck.tui.display.layout.text import Paragraph, Span, paragraphs, span

_MAX_FILES = 8


def notes_on_disposal(result: Mapping[str, Any]) -> Iterator[str]:
    """Yield the warnings to show after an apply, an undo or a discard."""
    if uncertain := result["uncertain"]:
        yield (
            f"These changed while its commands ran, so you may have changed them too: "
            f"{_listed(uncertain)}. To take the undo back: routedeck apply {result['id']}"
        )
    if kept := result["kept"]:
        yield f"Ignored files that would have been lost are kept: {_listed(kept)}"


def _listed(paths: Sequence[str]) -> str:
    shown = ", ".join(map(formats.short_path, paths[:_MAX_FILES]))
    return f"{shown} and {len(paths) - _MAX_FILES:,} more" if paths[_MAX_FILES:] else shown


def about_changes(row: RunRow, *, by_keys: bool = False) -> list[Paragraph]:
    """Summarise a run's changes. `by_keys` omits commands, as the console shows keys."""
    if row.source != "local" or row.kind not in ("delegate", "revise") or row.status in ACTIVE:
        return []
    if row.forgotten or row.batch or row.trial or not row.turns:
        return []
    if row.permission == "readonly":
        go_on = " fork it" if by_keys else f'\n→ routedeck fork {row.id} --permission edit "…"'
        if row.role not in (*ROLES, *ROLE_ALIASES, "general"):
            # A read-only role binds its forks too.
            go_on = " delegate again under another role"
        return paragraphs(
            f"It was read-only, so no file changed. To continue with writing:{go_on}", "dim"
        )
    if row.changed_files is None:
        return paragraphs("Its changes were not recorded: that needs a git repository.", "dim")
    files = formats.plural(row.changed_files, "file")
    if landing := about_landing(row):
        return landing
    if row.fate:
        return paragraphs(f"Its changes to {files} were {row.fate}.", "dim")
    ignored = _listed([file.name for file in row.ignored])
    if not row.changed_files and ignored:
        discard = f"\n→ routedeck discard {row.id}" if row.worktree and not by_keys else ""
        where = " in its worktree" if row.worktree else ""
        return paragraphs(f"It changed only ignored files{where}: {ignored}{discard}", "warn")
    if not (row.changed_files or row.worktree):
        return paragraphs("It changed no file.", "info")
    also = paragraphs(f"Its commands also changed ignored files: {ignored}", "warn")
    return [*(also if ignored else ()), *_next_step(row, files, by_keys)]


def _next_step(row: RunRow, files: str, by_keys: bool) -> list[Paragraph]:
    changed = f"It changed {files} in its worktree." if row.worktree else f"It changed {files}."
    see = f"\n→ routedeck diff {row.id}"
    if refusal := row.not_ready:
        text = f"{changed} {refusal.message}"
        return paragraphs(text if by_keys else f"{text} To read the change:{see}", "warn")
    if (
        row.worktree
        and "discard" in row.actions
        and "apply" not in row.actions
        and row.changed_files
    ):
        return paragraphs(f"{changed} Its plan has not merged them yet.", "info")
    then = "To read the change"
    if row.worktree and row.status == "done":
        then = "Read the change, then `land`, `apply` or `discard` it"
    return paragraphs(changed if by_keys else f"{changed} {then}:{see}", "info")


def whole_diff(row: RunRow, detail: Detail) -> list[Paragraph]:
    if diff := detail.texts.get("diff"):
        return diff_lines(diff)
    if row.changed_files == 0:
        return paragraphs("It changed no file.", "dim")
    text = f"No diff is on record. `routedeck logs {row.id}` shows the tools that it used."
    return paragraphs(text, "dim")


def diff_within(detail: Detail, lines: int, shown_by: str) -> list[Paragraph]:
    """Return the diff if it fits in `lines`, and otherwise a line for each file."""
    diff: str = detail.texts.get("diff") or ""
    if not diff:
        return []
    if diff.count("\n") <= lines:
        return diff_lines(diff)
    *others, last = changed_files(detail)
    note = span(f"  {shown_by} shows the diff", "dim")
    return [*others, Paragraph([*last.body, note], last.lead)]


def changed_files(detail: Detail) -> list[Paragraph]:
    """Return a line for each changed file, with its added and removed line counts."""
    diff = detail.texts.get("diff") or ""
    # A note on a file without a patch is a line in square brackets.
    parts = [part for part in re.split(r"(?m)^diff --git |^(?=\[)", diff) if part]
    lines = []
    for part in parts[:_MAX_FILES]:
        first = part.partition("\n")[0]
        name = first[1:-1] if first.startswith("[") else re.sub(r'.* "?b/|"$', "", first)
        lines.append(Paragraph([span(name), *diff_size(part)], [Span("± ", "info")]))
    more = len(parts) - _MAX_FILES
    return lines + (paragraphs(f"… and {more:,} more", "dim") if more > 0 else [])
