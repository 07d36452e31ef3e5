"""Formats how much a review covered, and the files that are in no diff."""

from collections.abc import Iterator

from routedeck.core.model.file_diffs import by_folder
from routedeck.core.views.rows import ReviewRow, RunRow
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.fields import field, listed
from routedeck.tui.display.layout.text import Paragraph

_MAX_NAMES = 12


def reviewed_lines(row: ReviewRow) -> Iterator[Paragraph]:
    if row.changed_files is None:
        return
    commits = row.commits and formats.plural(row.commits, "commit")
    by_name = len({file.name for file in row.left_out if file.reason != "ignored"})
    files = formats.plural(row.changed_files, "file")
    files += f", {by_name:,} by name only" if by_name else ""
    parts = (row.parts or 1) > 1 and f"in {row.parts} parts"
    yield from field("reviewed", listed(commits, files, parts))
    lines = []
    for reason in dict.fromkeys(file.reason for file in row.left_out):
        names = {file.name for file in row.left_out if file.reason == reason}
        shown = (
            name if name in names else f"{name} ({count:,})"
            for name, count in by_folder(names, _MAX_NAMES).items()
        )
        lines.append(f"{reason}: {', '.join(shown)}")
    yield from field("not sent", "\n".join(lines), "warn")


def ignored_lines(row: RunRow) -> list[Paragraph]:
    return field(
        "ignored", "\n".join(f"{file.name}: {file.summary}" for file in row.ignored), "warn"
    )
