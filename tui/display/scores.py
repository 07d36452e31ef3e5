"""Formats the routes' scores, for `scores`, its page and the Routes pane."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from routedeck.core.routing.statistics import Rate, rate
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.fields import lead_of, listed
from routedeck.tui.display.layout.text import (
    GAP,
    Line,
    Paragraph,
    Span,
    joined,
    paragraphs,
    span,
    width_of,
)

if TYPE_CHECKING:
    from routedeck.core.routing.comparison import Comparison
    from routedeck.core.routing.scores import ReviewScore, Score

_LABEL_WIDTH = 20
_TOO_FEW = Span("too few to tell", "dim")
_Lines = Iterator[Paragraph]


def interval_text(found: Rate) -> str:
    return f"{math.floor(found.low * 100)}–{math.ceil(found.high * 100)}%"


def _scale(found: Rate, width: int) -> Line:
    """The share and its interval, on a scale from 0 to 100%."""
    low, at, high = (round(value * (width - 1)) for value in (found.low, found.share, found.high))
    bar = Span(f"{'─' * (at - low)}●{'─' * (high - at)}", "dim" if found.too_few else "accent")
    return [Span("·" * low, "border"), bar, Span("·" * (width - 1 - high), "border")]


def score_cell(found: Rate | None, *, wide: bool) -> Line:
    if found is None:
        return []
    interval = " too few" if found.too_few else f" {interval_text(found)}"
    count = Span(f" {found.count}/{found.of}".ljust(6), "dim" if found.too_few else "plain")
    return [*_scale(found, 8 if wide else 5), count, Span(interval if wide else "", "dim")]


def without_the_scale(cell: Line, width: int) -> Line:
    if cell[1:] and width_of(cell) > width:
        return [cell[3]._replace(text=cell[3].text.strip())]
    return cell


def rate_line(label: str, found: Rate | None, width: int = _LABEL_WIDTH) -> _Lines:
    if found:
        count = Span(f" {f'{found.count:,} of {found.of:,}':>10}  ", "plain")
        share = Span(f"{found.share:4.0%}  ", "dim" if found.too_few else "strong")
        note = [Span("  ", "dim"), _TOO_FEW] if found.too_few else []
        body = [*_scale(found, 12), count, share, Span(interval_text(found), "dim"), *note]
        yield Paragraph(body, lead_of(label, width))


def describe_scores(scores: "Sequence[Score]") -> list[Paragraph]:
    """First all routes side by side, then what can be concluded, then each in full."""
    if not scores:
        return paragraphs("There is no route to score.", "dim")
    by_model: dict[str, list[Score]] = {}
    for score in scores:
        by_model.setdefault(score.model, []).append(score)
    names = {model: _name(same) for model, same in by_model.items()}
    scored = [same[0] for same in by_model.values() if same[0].tasks or same[0].review]
    place = span(formats.short_path(scores[0].repository), "strong")
    lines = [
        Paragraph(joined([place, Span(f"routes are chosen by {scores[0].route_by}", "dim")])),
        GAP,
    ]
    if not scored:
        hint = (
            "Scores come from checks, reviews and landings. A trial or a race gives them quickly."
        )
        return [*lines, *paragraphs("No route has a score here yet."), *paragraphs(hint, "dim")]
    width = max(_LABEL_WIDTH, *(len(name) + 2 for name in names.values()))
    heading = Span(
        "tasks that succeeded at the first attempt, with 95% confidence intervals", "dim"
    )
    lines.append(Paragraph([heading]))
    for model, (score, *_) in by_model.items():
        nothing = Paragraph([Span("no judged task", "dim")], lead_of(names[model], width))
        lines += list(rate_line(names[model], score.succeeded, width)) or [nothing]
    found = sorted(_conclusions(scored, names), key=lambda line: line.lead[0].tone != "ok")
    if conclusions := [*found, *_advice(scores)]:
        lines += [GAP, *conclusions]
    return lines + [line for score in scored for line in _in_full(score, names)]


def _name(same: "Sequence[Score]") -> str:
    return ", ".join(score.route if score.configured else score.model for score in same)


def _conclusions(scores: "Sequence[Score]", names: dict[str, str]) -> _Lines:
    """A line for each pair, from the side of the better one."""
    for part in ("authors", "reviewers"):
        done: set[str] = set()
        for score in scores:
            done.add(score.model)
            for one in score.comparisons if part == "authors" else score.review_comparisons:
                own, other = names[score.model], names[one.against]
                if one.result == "better":
                    text = span(f"As {part}, {own} beats {other}.")
                    yield Paragraph([text, _grounds(one)], [Span("✓ ", "ok")])
                elif one.result != "worse" and one.against not in done:
                    text = span(f"As {part}, {own} or {other}: too few to tell.", "dim")
                    yield Paragraph([text, _grounds(one)], [Span("? ", "dim")])


def _grounds(one: "Comparison") -> Span:
    if one.on == "all tasks":
        return Span(" Their tasks differed.", "dim")
    shared = formats.plural(one.same_tasks, "shared task")
    return Span(f" Wins on {shared}: {one.wins} to {one.losses}.", "dim")


def _advice(scores: "Sequence[Score]") -> _Lines:
    sentences = [sentence for score in scores for sentence in score.advice]
    for sentence in sentences:
        yield from paragraphs(sentence, "warn", [Span("▲ ", "warn")])
    if sentences:
        hint = 'Change the order under [pools], or set route_by = "score" for this project.'
        yield from paragraphs(hint, "plain", [Span("→ ", "accent")])


def _in_full(score: "Score", names: dict[str, str]) -> _Lines:
    name = names[score.model]
    about = listed(
        score.model.rpartition("/")[2] != name and score.model,
        not score.configured and "no longer configured",
        score.tasks and formats.plural(score.tasks, "task"),
        score.not_judged and f"{score.not_judged:,} not judged",
    )
    yield GAP
    yield Paragraph(joined([span(name, "strong"), span(about, "dim")]))
    yield from rate_line("  passed checks", score.passed_checks)
    yield from rate_line("  passed 1st review", score.verified_first)
    yield from rate_line("  landed", score.landed)
    yield from rate_line("  undone", score.undone)
    yield from rate_line("  races won", score.races_won)
    if trial := score.trial:
        yield from rate_line("  trials solved", rate(trial.solved, trial.tasks))
    if score.succeeded and score.succeeded.count:
        cost = score.cost_per_success_usd
        unpriced = "covered by a subscription" if score.subscription else "unknown"
        amount = unpriced if cost is None else formats.dollars(cost)
        yield from paragraphs(amount, "plain", lead_of("  cost per success", _LABEL_WIDTH))
    if score.median_ms is not None:
        time = f"{score.median_ms / 1000:,.1f} s"
        yield from paragraphs(time, "plain", lead_of("  median time", _LABEL_WIDTH))
    for review in [score.review, *score.pairs] if score.pairs[1:] else score.pairs:
        if review:
            yield from _review(review, names)


def _review(review: "ReviewScore", names: dict[str, str]) -> _Lines:
    whom = names.get(review.author, review.author) if review.author else "all authors"
    yield Paragraph([span(f"  reviewing {whom}")])
    yield from rate_line("    verified", review.verified)
    yield from rate_line("    caught bad work", review.caught)
    yield from rate_line("    false alarms", review.rejected_good)
    if review.author:
        yield from rate_line("    then landed", review.landed)
        yield from rate_line("    then undone", review.undone)
