"""Ranks the attempts of a race: by checks, then verdict, then cost."""

from collections.abc import Sequence
from typing import NamedTuple

from routedeck.core.model.records.races import AttemptResult

_CHECKS = {
    "passed": "its checks pass",
    None: "",
    "unfinished": "its checks did not finish",
    "running": "its checks did not finish",
    "failed": "a check failed",
}
_VERDICTS = {
    "verified": "it is verified",
    None: "",
    "partial": "it is not verified",
    "missing": "it has no verdict",
    "failed": "it failed its review",
}
"""Like `_CHECKS`, from best to worst."""
_ENDINGS = {"cancelled": "it was stopped", "failed": "it failed", "waiting": "it was held up"}


class Place(NamedTuple):
    result: AttemptResult
    rank: int
    """One more than the number of attempts that are known to be better."""
    passed: bool

    @property
    def why(self) -> str:
        result = self.result
        if result.status != "done":
            return _ENDINGS.get(result.status, "it was cut off")
        idle = "it changed no file" if result.changed_files == 0 else ""
        parts = (idle, _CHECKS[result.checks], _VERDICTS[result.verdict])
        return ", ".join(filter(None, parts)) or "it finished, without a check or a review"


class Ranking(NamedTuple):
    places: list[Place]
    """Best first. Among equals, a known cost comes first, and then the order of the routes."""

    @property
    def leaders(self) -> list[str]:
        """The best attempt, several if they tie, or none if no attempt passed."""
        return [place.result.id for place in self.places if place.passed and place.rank == 1]

    @property
    def why(self) -> str:
        """The result and its reason, in a sentence."""
        passed = [place.result for place in self.places if place.passed]
        if not passed:
            return "No attempt passed."
        leaders = [one for one in passed if one.id in self.leaders]
        *names, last = (f"{one.id} ({one.route})" for one in leaders)
        if names:
            unknown = any(one.cost_usd is None for one in leaders)
            cost = "a cost is unknown" if unknown else "they cost the same"
            return f"{', '.join(names)} and {last} tie: each passed, and {cost}."
        best, *others = passed
        if not others:
            return f"{last} is best, as the only one that passed: {self.places[0].why}."
        if _merit(best) != _merit(others[0]):
            return f"{last} is best: {self.places[0].why}."
        costs = _compared(best.cost_usd or 0, others[0].cost_usd or 0)
        return f"{last} is best: of the {len(passed)} that passed, it cost least ({costs})."


def passes(result: AttemptResult) -> bool:
    """Whether it finished, and neither a check nor a review speaks against it."""
    checked = result.checks in (None, "passed") and result.verdict in (None, "verified")
    return result.status == "done" and checked


def rank(results: Sequence[AttemptResult]) -> Ranking:
    """An unknown cost is neither lower nor higher than any other, so it makes a tie."""
    # Old tests pass on unchanged files, and doing nothing is cheapest.
    needs_change = any(result.changed_files for result in results)

    def passed(result: AttemptResult) -> bool:
        return passes(result) and not (needs_change and result.changed_files == 0)

    def order(result: AttemptResult) -> tuple[int, ...]:
        return not passed(result), *_merit(result)

    def beats(one: AttemptResult, other: AttemptResult) -> bool:
        if order(one) != order(other) or one.cost_usd is None or other.cost_usd is None:
            return order(one) < order(other)
        return one.cost_usd < other.cost_usd

    places = [
        Place(result, 1 + sum(beats(other, result) for other in results), passed(result))
        for result in results
    ]
    return Ranking(sorted(places, key=lambda place: (place.rank, place.result.cost_usd is None)))


def _merit(result: AttemptResult) -> tuple[int, ...]:
    """Lower is better."""
    return (
        result.status != "done",
        result.changed_files == 0,
        [*_CHECKS].index(result.checks),
        [*_VERDICTS].index(result.verdict),
    )


def _compared(low: float, high: float) -> str:
    """Both costs in cents, or with as many more digits as tell them apart, and from zero."""
    enough = (n for n in range(2, 6) if len({0, round(low, n), round(high, n)}) == 2 + bool(low))
    digits = next(enough, 6)
    return f"${low:,.{digits}f} against ${high:,.{digits}f}"
