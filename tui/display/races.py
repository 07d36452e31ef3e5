"""Formats a race: its result, and each attempt's state and figures."""

from collections.abc import Iterator

from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.usage import Usage
from routedeck.core.views.rows import AttemptRow, RaceRow, RunRow
from routedeck.tui.display import readiness, tables
from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.text import Line, Paragraph, Span, joined, paragraphs, span


def is_busy(attempt: AttemptRow) -> bool:
    run = attempt.run
    return (run.status in ACTIVE and run.state != "PLANNED") or run.review_state == "under-review"


def result_lines(race: RaceRow) -> Iterator[Paragraph]:
    """Yield who won and why, or how far the race is."""
    mark = glyphs.STATUS[race.status]
    lead = [Span(f"{mark.text} ", mark.tone)]
    if race.why is None:
        yield from paragraphs(progress(race), mark.tone, lead)
    elif race.status in ("cancelled", "unknown"):
        ending = "was cancelled" if race.status == "cancelled" else "was cut off"
        yield from paragraphs(f"The race {ending}. Until then: {race.why}", "warn", lead)
    else:
        yield from paragraphs(race.why, "strong" if race.best else "bad", lead)
    if race.chosen:
        yield from paragraphs(f"You chose {race.chosen}.", "plain", [Span("★ ", "accent")])


def progress(race: RaceRow) -> str:
    if race.status == "lost":
        return "The engine stopped while it ran. It will not be repeated."
    ended = sum(not is_busy(attempt) for attempt in race.attempts)
    return f"{ended} of {len(race.attempts)} attempts have ended."


def standing(race: RaceRow, attempt: AttemptRow) -> Span:
    if attempt.id == race.chosen:
        return Span("★ chosen", "accent")
    if attempt.id in race.tied:
        return Span("= tied", "info")
    if attempt.id == race.best:
        return Span("✓ best", "ok")
    if attempt.rank is None:
        return readiness.row_mark(attempt.run)
    return Span(f"#{attempt.rank}", "plain") if attempt.passed else Span("✗", "bad")


def state(attempt: AttemptRow) -> Line:
    """What it is doing, or what its checks and its review say."""
    run = attempt.run
    if run.fate == "discarded":
        return joined([Span("discarded", "dim"), span(attempt.why, "dim")], "; ")
    if run.status == "done" and run.changed_files == 0:
        return joined([Span("no change", "warn"), *readiness.results(run)], ", ")
    if run.status == "done" and not (run.fate or run.landing or run.held_back):
        return joined(readiness.results(run) or [Span("done", "dim")], ", ")
    revising = run.kind == "revise" and run.status in ACTIVE
    return [Span("revising: " * revising, "dim"), *tables.activity(run)]


def spent(usage: Usage | None) -> str:
    if not (usage and usage.tokens):
        return ""
    cost = formats.cost(usage) or "cost unknown"
    if usage.cost_usd and usage.cost_usd < 0.1 and not usage.subscription:
        cost = f"${usage.cost_usd:.4f}"  # Small amounts decide a race too.
    return f"{cost} · {formats.tokens(usage)} tokens"


def total(race: RaceRow) -> str:
    budget = f"budget {formats.ceiling(race.budget)}" if race.budget else ""
    return " · ".join(filter(None, (spent(race.usage), budget)))


def about_choosing(run: RunRow) -> list[Paragraph]:
    """Warn of what applying or landing an attempt does to the others."""
    return (
        paragraphs(f"The other attempts of {run.race} are discarded.", "warn") if run.race else []
    )
