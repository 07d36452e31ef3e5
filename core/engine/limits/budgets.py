"""Enforces the budgets of runs, reviews, races, trials, plans and the day, with descendants."""

import math
from collections.abc import Iterable, Iterator

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint, HintLike
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.journal.race_results import runs_of_race
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.trial_results import runs_of_trial
from routedeck.core.model.records.plans import Execution, Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial
from routedeck.core.model.run_totals import with_descendants
from routedeck.core.model.usage import Budget

_ANEW = Hint.of(
    "To continue, start new work with a larger budget; `", Fix("fork"), "` keeps the conversation."
)


class BudgetGuard:
    def __init__(self, journal: JournalReader) -> None:
        self._journal = journal

    def check_day(self, catalog: RouteCatalog) -> None:
        if budget := catalog.config.budgets.day:
            spent = self._journal.spending()
            _check(
                budget,
                spent.cost_usd,
                spent.tokens,
                "the last 24 hours",
                "Raise [budgets.day], or wait.",
            )

    def budgets_above(self, run: Run | None) -> Budget:
        """Merges the budgets above a run's children, to tell what usage a route must report."""
        budget = Budget()
        for ancestor in self._lineage(run):
            review = self._journal.get(Review, ancestor.review or "")
            budget = budget.or_else(ancestor.budget).or_else(review.budget if review else Budget())
        return budget

    def check_review(self, review: Review, catalog: RouteCatalog) -> None:
        self.check_day(catalog)
        if review.budget:
            self._check_race(self._journal.require(Run, review.subject, skip=BULKY_FIELDS))
            family = self._journal.family_of(review.subject)
            steps = {run.id for run in family if run.review == review.id}
            _check_runs(review.budget, self._with_descendants(steps, family), f"review {review.id}")

    def check_plan(self, workflow_id: str, *, more_children: int = 0) -> None:
        """Refuses if a running plan is over its limits. Its earlier executions count."""
        limits = self._limits_of(workflow_id)
        if not limits or not (limits.budget or (limits.max_subagents and more_children)):
            return
        runs, what = self._journal.runs_of_plan(workflow_id), f"plan {workflow_id}"
        hint = Hint.of("To continue, raise its budget: ", Fix("plan_edit", workflow_id))
        _check_runs(limits.budget, runs, what, hint)
        used = len({run.thread_id for run in runs if run.turns or run.active})
        if more_children and used + more_children > (limits.max_subagents or math.inf):
            message = (
                f"The budget of {what} allows {limits.max_subagents} subagents, reviewers among "
                f"them. It has had {used}, and needs {more_children:d} more."
            )
            raise Refusal("BUDGET_EXCEEDED", message, hint)

    def check_run(self, run: Run, catalog: RouteCatalog) -> None:
        """Refuses if the run's budget, or its review's, plan's or an ancestor's, is spent."""
        self.check_day(catalog)
        self._check_race(run)
        self.check_trial(run.trial)
        if run.budget:
            family = self._journal.family_of(run.id)
            thread = {member.id for member in family if member.thread_id == run.thread_id}
            _check_runs(run.budget, self._with_descendants(thread, family), run.thread_id)
        if run.review and (review := self._journal.get(Review, run.review)):
            self.check_review(review, catalog)
        if run.workflow:
            self.check_plan(run.workflow)
        if run.parent and (parent := self._journal.get(Run, run.parent, skip=BULKY_FIELDS)):
            self.check_run(parent, catalog)

    def check_chargeable(self, run: Run, asker: Run) -> None:
        """Refuses a child's follow-up to a run outside the child's budget, which would evade it."""
        payers = {ancestor.thread_id for ancestor in self._lineage(run)}
        reviews = {ancestor.review for ancestor in self._lineage(run)}
        for ancestor in self._lineage(asker):
            review = self._journal.get(Review, ancestor.review or "")
            limits = self._limits_of(ancestor.workflow)
            if (
                (ancestor.budget and ancestor.thread_id not in payers)
                or (review and review.budget and review.id not in reviews)
                or (limits and limits.budget and ancestor.workflow != run.workflow)
            ):
                message = f"{run.id} does not count towards the budget that applies to you."
                raise Refusal("OUTSIDE_BUDGET", message, Fix("fork", run.id, {"text": None}))

    def check_trial(self, trial_id: str | None) -> None:
        trial = self._journal.get(Trial, trial_id) if trial_id else None
        if trial and trial.budget:
            _check_runs(trial.budget, runs_of_trial(self._journal, trial.id), trial.id, None)

    def _check_race(self, run: Run) -> None:
        race = self._journal.get(Race, run.race) if run.race else None
        if race and race.active and race.budget:
            _check_runs(race.budget, runs_of_race(self._journal, race), f"race {race.id}")

    def _limits_of(self, workflow_id: str | None) -> Execution | None:
        workflow = self._journal.get(Workflow, workflow_id or "")
        return workflow.execution if workflow and workflow.active else None

    def _lineage(self, run: Run | None) -> Iterator[Run]:
        while run:
            yield run
            run = self._journal.get(Run, run.parent or "", skip=BULKY_FIELDS)

    def _with_descendants(self, ids: set[str], family: list[Run]) -> list[Run]:
        return with_descendants(ids, self._journal.with_reviewed_trees(family))


def _check_runs(budget: Budget, runs: Iterable[Run], what: str, hint: HintLike = _ANEW) -> None:
    usages = [run.usage for run in runs if run.usage]
    unpriced = any(
        usage.cost_usd is None and usage.tokens and not usage.subscription for usage in usages
    )
    if budget.usd and unpriced:
        raise Refusal(
            "BUDGET_EXCEEDED",
            f"The cost of {what} is unknown, so its budget cannot be enforced.",
            hint,
        )
    cost = sum(usage.cost_usd or 0 for usage in usages)
    _check(budget, cost, sum(usage.tokens for usage in usages), what, hint)


def _check(budget: Budget, cost: float, tokens: int, what: str, hint: HintLike) -> None:
    if budget.usd and cost >= budget.usd:
        spent = f"${cost:,.4f} of ${budget.usd:g}"
    elif budget.tokens and tokens >= budget.tokens:
        spent = f"{tokens:,} of {budget.tokens:,} tokens"
    else:
        return
    raise Refusal("BUDGET_EXCEEDED", f"The budget of {what} is spent: {spent}.", hint)
