"""Formats a run's backend session, failovers and budget."""

from collections.abc import Iterator

from routedeck.core.views.rows import Detail, RunRow
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.fields import field, listed
from routedeck.tui.display.layout.text import Paragraph


def session_lines(row: RunRow, detail: Detail, *, brief: bool) -> Iterator[Paragraph]:
    facts = detail.facts
    turns = row.turns and formats.plural(row.turns, "turn")
    reconnects = facts.get("reconnects") and formats.plural(facts["reconnects"], "reconnect")
    name = (facts.get("session_id") or "")[: 13 if brief else None]
    yield from field("session", listed(row.session, turns, reconnects, name))
    unobserved = (
        f"{formats.timestamp(start)} to {formats.timestamp(end) or 'now'}"
        for start, end in facts.get("unobserved", ())
    )
    yield from field("unobserved", "\n".join(unobserved), "warn")
    for failover in facts.get("failovers", ()):
        outcome = f"→ {failover.to}" if failover.to else "was not left"
        why = listed(glyphs.words(failover.code), glyphs.words(failover.reason))
        yield from field("failover", f"{failover.route} {outcome}: {why}", "warn")
    yield from field("budget", facts.get("budget") and formats.ceiling(facts["budget"]))
    yield from field("batch", row.batch)
    if row.worktree and row.permission != "readonly":
        yield from field("worktree", formats.short_path(row.worktree))
