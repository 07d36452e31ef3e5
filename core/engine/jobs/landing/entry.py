"""One run in a landing's queue, and what the record says about it."""

from dataclasses import dataclass, field
from typing import Any

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.journal.review_state import latest_review, review_state
from routedeck.core.model.check_states import ReviewState
from routedeck.core.model.records import HeldBack, Run
from routedeck.core.plans.merged_work import stage_runs, why_work_not_ready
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
    waived: set[str] = field(default_factory=set)
    """The checks that had failed before a forced landing began."""
    failed_check: str | None = None
    review_state: ReviewState | None = None
    authors: list[Run] = field(default_factory=list)
    """The run itself, or the stages of a plan's work."""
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

    def hold(self, problem: Problem, report: str = "") -> None:
        if report and not problem.hint:
            fix = Fix("send", self.name, {"text": None})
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
        self.review_state = review_state(journal, services.home, review)
        judged = [cycle.review for cycle in review.cycles[-1:]] if review else []
        self.reviewers = [journal.require(Run, name) for name in judged]
        refusal = why_not_ready(
            self.name, run.check_state, self.review_state, review.id if review else None
        )
        self.authors = [run]
        if run.kind == "merged":
            refusal = why_work_not_ready(journal, run)
            self.authors = [stage for stage in stage_runs(journal, run) if stage.fate == "merged"]
        if not refusal and run.state != "COMPLETED" and run.decision != "kept":
            message = f"{self.name} is not ready: its last turn did not complete."
            refusal = Refusal("NOT_COMPLETED", message, Fix("show", self.name))
        if refusal and not (force and refusal.reason in NOT_READY_REASONS):
            forced = Fix("land", self.name, {"force": True})
            hint = Hint.of(refusal.advice, "\nTo take it as it is: ", forced)
            raise Refusal(refusal.reason, refusal.message, hint)
