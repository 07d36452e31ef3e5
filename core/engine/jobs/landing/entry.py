"""One run in a landing's queue, and what the record says about it."""

from dataclasses import dataclass, field
from typing import Any

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.changes.plan_work import PlanWork
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.journal.review_state import latest_review, review_state
from routedeck.core.model.records.runs import HeldBack, Run
from routedeck.core.plans.merged_work import (
    authors_of,
    joint_verdict,
    stage_reviews,
    why_work_not_ready,
)
from routedeck.core.rules.readiness import NOT_READY_REASONS, why_not_ready


@dataclass(eq=False)
class Entry:
    name: str
    """The id that the operator gave."""
    run: Run
    """The latest run of its thread."""
    message: str
    checks: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    original: Run | None = None
    """The work whose change `run` has taken over, to repair it in a worktree."""
    failed_check: str | None = None
    verdict: str = ""
    """For the commit's trailer."""
    authors: list[Run] = field(default_factory=list)
    """The run itself or the stages of a plan's work, and any repair."""
    reviewers: list[Run] = field(default_factory=list)
    was_ready: bool = False
    problem: Problem | None = None
    """Why it has not landed."""
    report: str = ""
    """What its author would be told about that. Empty if the author cannot fix it."""
    sent_back_at: str | None = None
    """The branch's tip when it last went back to its author."""
    commit: str | None = None
    still_in_files: bool = False
    """It was in the user's files, and has landed on a branch that is not checked out there."""
    kept: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[Run]:
        """All that share its fate. The first is the work that the operator began."""
        return [self.original, self.run] if self.original else [self.run]

    @property
    def subject(self) -> str:
        """The id under which the operator can act on what would land."""
        return self.run.thread_id if self.original else self.name

    def hold(self, problem: Problem, report: str = "") -> None:
        if report and not problem.hint:
            fix = Fix("send", self.subject, {"text": None})
            problem.hint, problem.fix = Hint.of("To tell its author more: ", fix)
        self.problem, self.report = problem, report

    def held_back(self, snapshot: str | None) -> HeldBack | None:
        """What to record. Nothing for a run that was not ready, since its row says why."""
        if not ((problem := self.problem) and self.was_ready):
            return None
        return HeldBack(
            reason=problem.reason,
            message=problem.message,
            hint=problem.hint,
            fix=problem.fix,
            snapshot=snapshot,
        )

    def as_landed(self) -> dict[str, Any]:
        return {
            "id": self.name,
            "commit": self.commit,
            "subject": self.message.partition("\n")[0],
            "kept": self.kept,
            "still_in_files": self.still_in_files,
        }

    def check_ready(self, services: JobServices, *, force: bool) -> None:
        """Reads its review, and refuses work that failed, or that changed since it passed."""
        journal, run = services.journal, self.run
        review = latest_review(journal, run)
        state = review_state(journal, services.home, review)
        refusal = why_not_ready(self.subject, run.check_state, state, review.id if review else None)
        reviews, self.verdict = [review], (state or "not-reviewed").replace("-", " ")
        if run.kind == "merged":
            refusal = why_work_not_ready(journal, run)
            reviews = stage_reviews(journal, run)
            is_edited = PlanWork(services.home.changes_folder(run.id), {}).has_other_edits()
            self.verdict = joint_verdict(reviews, is_edited=is_edited)
        self.authors = [author for one in self.runs for author in authors_of(journal, one)]
        cycles = (one.cycles[-1] for one in reviews if one and one.cycles)
        self.reviewers = [journal.require(Run, cycle.review) for cycle in cycles]
        if not refusal and run.state != "COMPLETED" and run.decision != "kept":
            message = f"{self.subject} is not ready: its last turn did not complete."
            refusal = Refusal("NOT_COMPLETED", message, Fix("show", self.subject))
        if not refusal and self.original and not review:  # Its landing was cut off before that.
            message = f"{self.subject} is not ready: nobody has reviewed this repair."
            refusal = Refusal("NOT_VERIFIED", message, Fix("review", self.subject))
        if refusal and not (force and refusal.reason in NOT_READY_REASONS):
            forced = Fix("land", self.name, {"force": True})
            hint = Hint.of(
                refusal.advice, "\nTo land it if its checks pass on the branch: ", forced
            )
            if not run.check_state:
                hint = Hint.of(refusal.advice, "\nTo take it as it is: ", forced)
            raise Refusal(refusal.reason, refusal.message, hint)
