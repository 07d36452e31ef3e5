"""Turns a race into a row that holds its attempts and their ranks."""

from collections.abc import Callable

from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.journal.race_results import runs_of_race, usage_of_attempt
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.status import Status
from routedeck.core.model.run_totals import total_usage
from routedeck.core.rules.race_ranking import rank
from routedeck.core.views.rows import AttemptRow, RaceRow, Row, RunRow

_CUT_OFF: dict[str, Status] = {"CANCELLED": "cancelled", "INTERRUPTED_UNKNOWN": "unknown"}


def race_row(
    race: Race, journal: JournalReader, find: Callable[[str], Row | None], *, engine_alive: bool
) -> RaceRow:
    runs, ranking = runs_of_race(journal, race), rank(race.results)
    places = {place.result.id: place for place in ranking.places}
    attempts = []
    for name in race.attempts:
        thread = [run.id for run in runs if run.thread_id == name]
        latest, place = find(thread[-1]), places.get(name)
        assert isinstance(latest, RunRow)
        attempts.append(
            AttemptRow(
                id=name,
                run=latest,
                usage=usage_of_attempt(runs, name),
                rank=place.rank if place else None,
                passed=place.passed if place else None,
                why=place.why if place else None,
            )
        )
    status: Status = _CUT_OFF.get(race.state, "done" if race.best else "failed")
    if race.active:
        status = "working" if engine_alive else "lost"
    first = find(race.attempts[0])
    assert isinstance(first, RunRow)
    hint = _next_step(race, attempts)
    return RaceRow(
        id=race.id,
        source="local",
        key=f"race/{race.id}",
        place=f"{race.created_at:013d}{race.id}",
        forgotten=race.forgotten,
        state=race.state,
        status=status,
        intent=first.intent,
        excerpt=first.excerpt,
        attempts=tuple(attempts),
        best=race.best,
        tied=race.tied,
        chosen=race.chosen,
        why=None if race.active else ranking.why,
        first=race.first,
        usage=total_usage(runs),
        budget=race.budget or None,
        reason=race.reason,
        message=race.message,
        hint=hint.text,
        fix=hint.fix,
        created_at=race.created_at,
        finished_at=race.finished_at,
    )


def _next_step(race: Race, attempts: list[AttemptRow]) -> Hint:
    if race.active:
        return Hint.of(Fix("wait", race.id))
    if race.chosen or not any("discard" in attempt.run.actions for attempt in attempts):
        return Hint()
    if race.tied:
        compare = Fix("diff", race.tied[1], {"against": race.tied[0]})
        return Hint.of("Compare them, then `land` or `apply` one: ", compare)
    if any(one.id == race.best and "land" in one.run.actions for one in attempts):
        return Hint.of("Read the change, then `land` or `apply` it: ", Fix("diff", race.id))
    return Hint.of("`show` has each attempt. To remove them all: ", Fix("discard", race.id))
