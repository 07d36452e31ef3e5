"""A review under way: its record, the work that it has reached, and how its runs start."""

from functools import partial

from routedeck.core.base.structs import replace
from routedeck.core.engine.jobs.job import Job
from routedeck.core.engine.jobs.review.prompt_builder import (
    ReviewPromptBuilder,
)
from routedeck.core.engine.runs.spec import RunSpec
from routedeck.core.journal.ids import new_id
from routedeck.core.model.records.reviews import Cycle, Review
from routedeck.core.model.records.runs import Run, RunKind
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.text.masks import with_mask_note


class OpenReview:
    def __init__(self, job: Job, review: Review) -> None:
        self._job, self._journal, self._runs = job, job.services.journal, job.services.runs
        self.review = review
        self.subject = self._runs.find(review.final_subject)
        self.prompt_builder = ReviewPromptBuilder(job.services, review, job.caller)

    def spec(self, kind: RunKind, label: str, prompt: str) -> RunSpec:
        """What all runs of this review have in common."""
        name = f"{self.review.id}-{label.replace(' ', '-')}"
        return RunSpec(
            id=new_id(self._journal, name, preferred=name),
            kind=kind,
            prompt=with_mask_note(prompt),
            intent=label,
            objective=self.prompt_builder.review.objective,
            acceptance=self.prompt_builder.review.acceptance,
            review=self.review.id,
            race=self.subject.race,
            trial=self.subject.trial,
            workflow=(self._job.caller.run and self._job.caller.run.workflow)
            or self.subject.workflow,
            subject=self.subject.id,
            under=self._runs.find(self.review.subject).thread_id,
            worktree=self.subject.live_worktree,
            levels=0,
        )

    def launch(self, spec: RunSpec, choice: RouteQuery) -> Run:
        run = self._job.services.dispatcher.launch(spec, choice, self._job.caller)
        self._job.steps = [
            *(step for step in self._job.steps if self._runs.find(step).active),
            run.id,
        ]
        return run

    @property
    def cycle(self) -> Cycle:
        return self.review.cycles[-1]

    def update(self, event: str, cycle: Cycle) -> None:
        """Records a change of the current cycle."""
        self.change(event, replace(self.review, cycles=(*self.review.cycles[:-1], cycle)))

    def change(self, event: str, changed: Review) -> None:
        self._journal.on_rollback(partial(setattr, self, "review", self.review))
        self.review = self._journal.change(event, self.review, changed)
