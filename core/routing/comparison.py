"""Says whether one model is clearly better than another, or that there are too few to tell."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal

from msgspec import Struct

from routedeck.core.base.structs import replace
from routedeck.core.model.outcomes import Outcome
from routedeck.core.routing.statistics import paired_evidence, unpaired_evidence

# Together, the chance that equal models ever get a winner, however often one looks.
_PAIRED_RISK, _UNPAIRED_RISK = 0.04, 0.01
_RECENT = 50
Result = Literal["better", "worse", "too few to tell"]


class Comparison(Struct, frozen=True, kw_only=True):
    against: str
    """The other model."""
    result: Result
    on: Literal["same tasks", "all tasks"]
    same_tasks: int
    wins: int
    """The same tasks that only this model got right."""
    losses: int

    def reversed(self, model: str) -> "Comparison":
        """As the other model sees it. `model` is this one."""
        opposite: dict[Result, Result] = {"better": "worse", "worse": "better"}
        result = opposite.get(self.result, self.result)
        return replace(self, against=model, result=result, wins=self.losses, losses=self.wins)


Compared = defaultdict[str, list[Comparison]]


def compare_all(by_model: Mapping[str, Sequence[Outcome]]) -> Compared:
    """Each model's comparison with each other one that has a judged outcome."""
    judged = {
        model: known
        for model, own in by_model.items()
        if (known := [one for one in own if one.succeeded is not None])
    }
    found: Compared = defaultdict(list)
    for first, second in combinations(judged, 2):
        comparison = _compare(judged[first], judged[second], math.comb(len(judged), 2))
        found[first].append(comparison)
        found[second].append(comparison.reversed(first))
    return found


def _compare(own: Sequence[Outcome], other: Sequence[Outcome], pairs: int) -> Comparison:
    """Compares two models' judged outcomes in one part, oldest first.

    The risk of a false winner is shared among all `pairs` of models. A reviewer is better only
    if it is clearly so on broken work or on good work, and no worse on the other.
    """
    kinds = (None,) if own[0].part == "author" else (False, True)
    sides = [
        ([one for one in own if one.good is kind], [one for one in other if one.good is kind])
        for kind in kinds
    ]
    findings = [_finding(*side, pairs * len(kinds)) for side in sides]
    sign, paired = next((finding for finding in findings if finding[0]), (0, False))
    # Skill changes, so a lead of long ago is not claimed against the recent record.
    if sign and not all(_keeps_up(ours, theirs, sign, paired) for ours, theirs in sides):
        sign = 0
    margins = _margins(own, other)
    return Comparison(
        against=other[0].model,
        result="better" if sign > 0 else "worse" if sign else "too few to tell",
        on="same tasks" if (paired if sign else margins) else "all tasks",
        same_tasks=len(margins),
        wins=margins.count(1),
        losses=margins.count(-1),
    )


def _finding(own: Sequence[Outcome], other: Sequence[Outcome], tests: int) -> tuple[int, bool]:
    """1 if `own` is clearly ahead, -1 if `other` is, else 0; and whether the same tasks show it."""
    margins = _margins(own, other)
    wins, losses = margins.count(1), margins.count(-1)
    if paired_evidence(wins, losses) >= math.log(tests / _PAIRED_RISK):
        return (1 if wins > losses else -1), True
    ours, theirs = _once(own), _once(other)
    if not (ours and theirs) or len(margins) == max(len(ours), len(theirs)):
        return 0, False
    if unpaired_evidence(ours, theirs) >= math.log(tests / _UNPAIRED_RISK):
        sign = 1 if fmean(ours) > fmean(theirs) else -1
        # One may have had the easier tasks, so the same tasks must not point the other way.
        return (sign if sign * (wins - losses) >= 0 else 0), False
    return 0, False


def _keeps_up(own: Sequence[Outcome], other: Sequence[Outcome], sign: int, paired: bool) -> bool:
    """Whether the leader is at least level in the recent outcomes, on the same tasks if it can."""
    if paired and (margins := _margins(own, other)):
        return sign * sum(margins[-_RECENT:]) >= 0
    ours, theirs = _once(own[-_RECENT:]), _once(other[-_RECENT:])
    return bool(ours and theirs and sign * (fmean(ours) - fmean(theirs)) >= 0)


def _once(outcomes: Sequence[Outcome]) -> list[bool]:
    """The results, with only the latest for a shared task, since repeats are not independent."""
    results = {one.shared or number: bool(one.succeeded) for number, one in enumerate(outcomes)}
    return list(results.values())


def _margins(own: Sequence[Outcome], other: Sequence[Outcome]) -> list[int]:
    """For each task that both had: 1 if only `own` got it right, -1 if only `other`, else 0."""
    ours, theirs = (
        {one.shared: bool(one.succeeded) for one in side if one.shared} for side in (own, other)
    )
    return [result - theirs[task] for task, result in ours.items() if task in theirs]
