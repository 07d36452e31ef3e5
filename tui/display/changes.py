"""What a finished run did to the files, and what can be done about that."""

from routedeck.core.views.rows import ACTIVE, Detail, RunRow
from routedeck.tui.display import figures
from routedeck.tui.display.text import Paragraph, paragraphs


def about_changes(row: RunRow, detail: Detail) -> list[Paragraph]:
    if row.source != "local" or row.kind not in ("delegate", "revise") or row.status in ACTIVE:
        return []
    if row.permission == "readonly":
        go_on = f'routedeck fork {row.id} --permission edit "…"'
        return paragraphs(
            f"It was read-only, so no file changed. To go on with writing: {go_on}", "dim"
        )
    count = detail.facts.get("changed_files")
    if count is None:
        return paragraphs("Its changes are not on record: that takes a git repository.", "dim")
    files = figures.plural(count, "file")
    if row.fate:
        return paragraphs(f"Its changes to {files} were {row.fate}.", "dim")
    if not (count or row.worktree):
        return paragraphs("It changed no file.", "info")
    where, then = (
        (" in its worktree", "`apply` or `discard`") if row.worktree else ("", "any `undo`")
    )
    return paragraphs(
        f"It changed {files}{where}. Before {then}, see: routedeck diff {row.id}", "info"
    )
