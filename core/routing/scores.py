"""Each route's score in one repository, as `scores` prints it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from msgspec import Struct

from routedeck.core.base.home import Home
from routedeck.core.config.settings import Config, RouteBy
from routedeck.core.journal.outcomes import OutcomeTable
from routedeck.core.journal.project_settings import Project, repository_at
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.outcomes import Outcome, Part
from routedeck.core.model.records.routes import Route
from routedeck.core.model.tasks import POOLS
from routedeck.core.routing.comparison import Compared, Comparison, compare_all
from routedeck.core.routing.statistics import Rate, rate_of


class TrialScore(Struct, frozen=True, kw_only=True):
    tasks: int
    solved: int
    share: float
    low: float
    high: float
    too_few: bool


class ReviewScore(Struct, frozen=True, kw_only=True):
    """A reviewer's first verdicts, on the work of one author or of all."""

    author: str | None
    verified: Rate | None
    caught: Rate | None
    """Of the changes that turned out to be broken."""
    rejected_good: Rate | None
    landed: Rate | None
    undone: Rate | None


class Score(Struct, frozen=True, kw_only=True):
    route: str
    model: str
    """Routes to one model have one score."""
    configured: bool
    """False if no route leads to this model now. `route` is then the last that did."""
    repository: str
    route_by: RouteBy
    tasks: int
    not_judged: int
    """Tasks that were cut off, or that nothing has judged yet."""
    succeeded: Rate | None
    passed_checks: Rate | None
    verified_first: Rate | None
    landed: Rate | None
    undone: Rate | None
    races_won: Rate | None
    trial: TrialScore | None
    cost_per_success_usd: float | None
    """None unless the price of every judged task is known."""
    subscription: bool
    median_ms: int | None
    comparisons: list[Comparison]
    review: ReviewScore | None
    pairs: list[ReviewScore]
    review_comparisons: list[Comparison]
    advice: list[str]
    """Where this route is clearly better than one that comes before it."""


def scores_in(
    cwd: str, config: Config, home: Home, journal: JournalReader, routes: Sequence[Route]
) -> list[Score]:
    """The scores in the repository that holds this folder."""
    project, table = Project(config, home, journal, cwd), OutcomeTable(journal)
    repository = repository_at(home, journal, project.folder)
    with journal.consistent():
        outcomes = table.of_repository(repository, home)
    models = {route.id: table.model_of(route) for route in routes}
    if not table.exists:
        served = {one.asked: one.model for one in outcomes if one.asked != one.model}
        models = {route: served.get(asked, asked) for route, asked in models.items()}
    return scores_of(outcomes, routes, models, repository, project.route_by()[0])


def scores_of(
    outcomes: Sequence[Outcome],
    routes: Sequence[Route],
    models: dict[str, str],
    repository: str = "",
    route_by: RouteBy = "order",
) -> list[Score]:
    """A score for each route, and then for each other model that has outcomes."""
    by_part: dict[Part, defaultdict[str, list[Outcome]]]
    by_part = {"author": defaultdict(list), "reviewer": defaultdict(list)}
    for one in outcomes:
        by_part[one.part][one.model].append(one)
    compared = {part: compare_all(by_model) for part, by_model in by_part.items()}
    advice = _advice(routes, models, compared) if route_by == "order" else {}
    others = {one.model: one.route for one in outcomes if one.model not in models.values()}
    scores = []
    for route, model in (*models.items(), *((route, model) for model, route in others.items())):
        tasks, reviews = by_part["author"][model], by_part["reviewer"][model]
        judged = [one for one in tasks if one.succeeded is not None]
        times = [one.ms for one in tasks if one.ms is not None]
        authors = dict.fromkeys(one.author for one in reviews)
        scores.append(
            Score(
                route=route,
                model=model,
                configured=model not in others,
                repository=repository,
                route_by=route_by,
                tasks=len(tasks),
                not_judged=len(tasks) - len(judged),
                succeeded=rate_of(one.succeeded for one in tasks),
                passed_checks=rate_of(one.checks for one in tasks),
                verified_first=rate_of(one.verified for one in tasks),
                landed=rate_of(one.landed for one in tasks),
                undone=rate_of(one.undone for one in tasks),
                races_won=rate_of(one.won for one in tasks),
                trial=_trial(judged),
                cost_per_success_usd=_cost_per_success(judged),
                subscription=bool(judged) and all(one.subscription for one in judged),
                median_ms=round(median(times)) if times else None,
                comparisons=compared["author"][model],
                review=_review(reviews, None) if reviews else None,
                pairs=[_review(reviews, author) for author in authors],
                review_comparisons=compared["reviewer"][model],
                advice=[] if model in others else advice.get(route, []),
            )
        )
    return scores


def _advice(
    routes: Sequence[Route], models: dict[str, str], compared: dict[Part, Compared]
) -> dict[str, list[str]]:
    """By route, a sentence for each clearly worse one that comes before it in a pool."""
    advice = defaultdict(list)
    for route in routes:
        for part, by_model in compared.items():
            beaten = {one.against for one in by_model[models[route.id]] if one.result == "better"}
            for other in (other for other in routes if models[other.id] in beaten):
                pools = [
                    pool
                    for pool in (POOLS if part == "author" else ("advanced",))
                    if pool in route.pools.keys() & other.pools.keys()
                    and other.pools[pool] < route.pools[pool]
                ]
                if pools:
                    advice[route.id].append(
                        f"{route.id} is clearly a better {part} here than {other.id}, "
                        f"which comes before it in {' and '.join(pools)}."
                    )
    return advice


def _trial(judged: Sequence[Outcome]) -> TrialScore | None:
    """A commit that was set more than once counts by its latest attempt."""
    solved = rate_of({one.shared: one.solved for one in judged}.values())
    if solved is None:
        return None
    return TrialScore(
        tasks=solved.of,
        solved=solved.count,
        share=solved.share,
        low=solved.low,
        high=solved.high,
        too_few=solved.too_few,
    )


def _cost_per_success(judged: Sequence[Outcome]) -> float | None:
    costs = [one.cost_usd for one in judged if one.cost_usd is not None]
    successes = sum(bool(one.succeeded) for one in judged)
    return round(sum(costs) / successes, 6) if successes and len(costs) == len(judged) else None


def _review(reviews: Sequence[Outcome], author: str | None) -> ReviewScore:
    own = [one for one in reviews if author in (None, one.author)]
    return ReviewScore(
        author=author,
        verified=rate_of(one.verified for one in own),
        caught=rate_of(not one.verified for one in own if one.good is False),
        rejected_good=rate_of(not one.verified for one in own if one.good),
        landed=rate_of(one.landed for one in own),
        undone=rate_of(one.undone for one in own),
    )
