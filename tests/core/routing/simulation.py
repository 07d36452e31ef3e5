"""Seeded tasks for routes of known skill, routed by the real selector and judged by `scores`."""

from random import Random

from routedeck.core.model.outcomes import Outcome
from routedeck.core.model.records.routes import Evidence, Route
from routedeck.core.model.tasks import Task
from routedeck.core.routing.comparison import compare_all
from routedeck.core.routing.eligibility import Requirements, RouteState
from routedeck.core.routing.ranking import RECENT, Scoring
from routedeck.core.routing.scores import scores_of
from routedeck.core.routing.selector import select


def state(name, place, provider=None, probed=True):
    pools = {"balanced": place, "advanced": place}
    route = Route(
        id=name, backend="api", fingerprint=name, identity=name, provider=provider, pools=pools
    )
    times = {"issued_at": 0, "expires_at": 100, "duration_ms": 0}
    evidence = Evidence(id="", route=name, fingerprint=name, probes={"tools": True}, **times)
    return RouteState(
        route=route, evidence=evidence.sealed() if probed else None, permissions=["readonly"]
    )


class World:
    def __init__(self, names, seed=0, part="author"):
        self.states = [state(name, place) for place, name in enumerate(names)]
        self.models = {name: name for name in names}
        self.seed, self.random, self.part, self.outcomes = seed, Random(seed), part, []
        self.needs = Requirements(task=Task(role="review" if part == "reviewer" else "standard"))

    def select(self, *, explore=True, author=None):
        scoring = Scoring(
            part=self.part,
            models=self.models,
            recent=self.outcomes[: -RECENT - 1 : -1],
            seed=f"{self.seed}-{len(self.outcomes)}" if explore else None,
            author=author,
        )
        return select(self.needs, self.states, 1, scoring)

    def add(self, name, succeeded, **more):
        names = {"route": name, "asked": name, "model": name}
        self.outcomes.append(
            Outcome(
                seq=len(self.outcomes),
                part=self.part,
                repository="",
                succeeded=succeeded,
                **names | more,
            )
        )

    def work(self, skills, tasks):
        """Gives each task to the route that the selector picks. Returns those routes."""
        picked = []
        for _ in range(tasks):
            picked.append(name := self.select().chosen().route.id)
            self.add(name, self.random.random() < skills[name])
        return picked

    def race(self, skills):
        task = f"race/{len(self.outcomes)}"
        for name, skill in skills.items():
            self.add(name, self.random.random() < skill, shared=task)

    def scores(self, route_by="order"):
        routes = [one.route for one in self.states]
        found = scores_of(self.outcomes, routes, self.models, route_by=route_by)
        return {score.route: score for score in found}

    def winners(self):
        """Each pair of a winner and a loser that `scores` would claim now."""
        own = {name: [one for one in self.outcomes if one.model == name] for name in self.models}
        return {
            (name, one.against)
            for name, comparisons in compare_all(own).items()
            for one in comparisons
            if one.result == "better"
        }


def share_of_best(picked, skills):
    """The expected successes of these picks, as a share of always picking the best."""
    return sum(skills[name] for name in picked) / len(picked) / max(skills.values())
