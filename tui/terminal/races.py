"""Prints a race: the attempts in order of rank, the result, and the answers to a question."""

from routedeck.core.views.rows import AttemptRow, RaceRow, RunRow
from routedeck.core.views.views import Views
from routedeck.tui.display import details, races
from routedeck.tui.display.layout import formats
from routedeck.tui.display.layout.text import GAP, Paragraph, Span, blank, joined, paragraphs, span
from routedeck.tui.terminal import output


def print_race(views: Views, race: RaceRow) -> None:
    label = "Its text was forgotten." if race.forgotten else race.intent or race.excerpt
    lines = [Paragraph(joined([span(race.id, "strong"), span(label, "dim")]))]
    for attempt in sorted(race.attempts, key=lambda one: (one.rank or 0, one.id != race.best)):
        lines += [GAP, *_attempt_lines(views, race, attempt)]
    lines += [GAP, *races.result_lines(race)]
    if total := races.total(race):
        lines += paragraphs(f"In all: {total}", "dim", [blank(2)])
    output.print_paragraphs([*lines, *details.next_step(race.hint)])


def remark_on_others(views: Views, name: str) -> None:
    """Says which attempts are discarded, now that this run or race was applied or landed."""
    row = views.find_work(name)
    race = views.find_work(row.race or "") if isinstance(row, RunRow) else row
    attempts = race.attempts if isinstance(race, RaceRow) else ()
    if names := ", ".join(one.id for one in attempts if one.run.fate == "discarded"):
        output.remark(f"Discarded: {names}. `apply` can bring one back.")


def _attempt_lines(views: Views, race: RaceRow, attempt: AttemptRow) -> list[Paragraph]:
    run, indent = attempt.run, [blank(2)]
    texts = views.detail(run, brief=run.permission != "readonly").texts
    stand_in = Span("scripted stand-in", "warn") if run.stand_in else None
    names = [span(attempt.id, "strong"), span(run.route), stand_in]
    files = run.changed_files and formats.plural(run.changed_files, "file")
    figures = joined([span(files or None, "dim"), span(races.spent(attempt.usage), "dim")])
    lines = [
        Paragraph([races.standing(race, attempt), blank(1), *joined(names)]),
        Paragraph([*races.state(attempt), blank(2 * bool(figures)), *figures], indent),
    ]
    if run.status != "done" and texts.get("message"):
        lines += paragraphs(texts["message"], "dim", indent)
    if run.permission == "readonly" and texts.get("output"):
        lines += paragraphs(texts["output"], "plain", indent)
    return lines
