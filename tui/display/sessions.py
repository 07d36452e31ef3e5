"""A run's session with its backend, the routes that it left, and its ceiling."""

from collections.abc import Iterator

from routedeck.core.views.rows import Detail, RunRow
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.fields import field, listed
from routedeck.tui.display.layout.text import Paragraph


def session_lines(row: RunRow, detail: Detail, *, brief: bool) -> Iterator[Paragraph]:
    known = detail.facts
    turns = row.turns and formats.plural(row.turns, "turn")
    reconnects = known.get("reconnects") and formats.plural(known["reconnects"], "reconnect")
    name = (known.get("session_id") or "")[: 13 if brief else None]
    yield from field("session", listed(row.session, turns, reconnects, name))
    away = (
        f"{formats.timestamp(start)} to {formats.timestamp(end) or 'now'}"
        for start, end in known.get("unobserved", ())
    )
    yield from field("unobserved", "\n".join(away), "warn")
    for failover in known.get("failovers", ()):
        went = f"→ {failover.to}" if failover.to else "was not left"
        why = listed(glyphs.words(failover.code), glyphs.words(failover.reason))
        yield from field("failover", f"{failover.route} {went}: {why}", "warn")
    yield from field("budget", known.get("budget") and formats.ceiling(known["budget"]))
    yield from field("batch", row.batch)
    if row.worktree and row.permission != "readonly":
        yield from field("worktree", formats.short_path(row.worktree))
