"""Ranks models by their recent outcomes, with some room to try others (Thompson sampling)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from random import Random

from routedeck.core.model.outcomes import Outcome, Part

RECENT = 200
"""How many outcomes count. By then their weight is small."""
_HALF_LIFE = 40
"""In outcomes of all the candidates, so that a model that gets no work is tried again."""
_WEIGHTS = [0.5 ** (age / _HALF_LIFE) for age in range(RECENT)]
_CONFIDENCE = 1.6
"""Narrows the draws. Plain sampling from a record that fades would explore too much."""
_OTHER_AUTHOR = 0.5
"""The weight of a reviewer's outcome on the work of another author."""


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """What the selector needs in order to route by score."""

    part: Part
    models: Mapping[str, str]
    """The name that each route is scored under."""
    recent: Sequence[Outcome]
    """The latest judged outcomes of those models, newest first."""
    seed: str | None
    """None takes the best record, and tries no other."""
    author: str | None = None
    """For a review, the model that wrote the work."""


class Ranking:
    """An author's value is its chance of success.

    A reviewer's is its chance to catch broken work times its chance to pass good work, so one
    that passes everything, or nothing, is worth nothing.
    """

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._kinds = (None,) if scoring.part == "author" else (False, True)
        self._weights: dict[tuple[str, bool | None, bool | None], float] = defaultdict(float)
        for weight, one in zip(_WEIGHTS, scoring.recent, strict=False):
            if scoring.author and one.author != scoring.author:
                weight *= _OTHER_AUTHOR
            self._weights[one.model, one.good, one.succeeded] += weight

    def expected(self, route: str) -> float:
        return prod((yes + 1) / (yes + no + 2) for yes, no in self._counts(route))

    def drawn(self, route: str) -> float:
        """A value that is plausible given its record. Routes to one model draw the same."""
        scoring = self._scoring
        if scoring.seed is None or not scoring.recent:
            return self.expected(route)
        draw = Random(f"{scoring.seed}/{scoring.part}/{scoring.models[route]}").betavariate
        counts = self._counts(route)
        return prod(draw(yes * _CONFIDENCE + 1, no * _CONFIDENCE + 1) for yes, no in counts)

    def reason(self, rivals: Sequence[str]) -> str:
        """One sentence on why the first of these routes was chosen."""
        chosen, best = rivals[0], max(rivals, key=self.expected)
        if not rivals[1:]:
            return f"{chosen} is the only route for this work ({self._record(chosen)})."
        if not self._scoring.recent:
            return "No route has a score here yet, so the pool's order decides."
        if self.expected(chosen) < self.expected(best):
            tried = f"{chosen} ({self._record(chosen)}) is tried this time"
            return f"{tried}, though {best} ranks higher here ({self._record(best)})."
        second = max(rivals[1:], key=self.expected)
        how = "level with" if self.expected(second) == self.expected(chosen) else "ahead of"
        leader = f"{chosen} ranks first here ({self._record(chosen)})"
        return f"{leader}, {how} {second} ({self._record(second)})."

    def _counts(self, route: str) -> list[tuple[float, float]]:
        model, weights = self._scoring.models[route], self._weights
        return [(weights[model, kind, True], weights[model, kind, False]) for kind in self._kinds]

    def _record(self, route: str) -> str:
        model = self._scoring.models[route]
        own = [one for one in self._scoring.recent if one.model == model]

        def right(good: bool | None) -> str:
            results = [bool(one.succeeded) for one in own if one.good is good]
            return f"{sum(results)} of {len(results)}"

        if not own:
            return "no recent score"
        if self._scoring.part == "author":
            return f"{right(None)} recent tasks succeeded"
        return f"caught {right(False)} broken changes, passed {right(True)} good ones"
