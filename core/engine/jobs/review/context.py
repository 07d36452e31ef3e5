"""What reviewers are told besides the work: guidelines, earlier findings and dismissals."""

import asyncio
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from routedeck.core.base.structs import replace
from routedeck.core.changes import guidelines
from routedeck.core.changes.checkout import Checkout
from routedeck.core.changes.places import Places
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.access.dismissals import repository_of, top_of
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.review.diff_parts import saved_change
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.review_findings import (
    deciding_runs,
    dismissed_in,
    latest_findings,
    reported_by,
    with_dismissals,
)
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.file_diffs import Guideline
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.tasks import strictest
from routedeck.core.model.verdicts import Verdict, judged
from routedeck.core.rules.finding_history import recognised


def _original_findings(journal: JournalWriter, review: Review) -> list[Finding]:
    """A review's findings as they were written, or masked where the original is gone."""
    cycles = []
    for run in deciding_runs(journal, review):
        kept = {name: journal.masker.kept(run, name) for name in ("verdict", "other_findings")}
        cycles.append(reported_by(replace(run, **{k: v for k, v in kept.items() if v})))
    return with_dismissals(journal, latest_findings(review, cycles))


def known_findings(journal: JournalWriter, review: Review) -> list[Finding]:
    """The review's findings so far. Until it has a cycle, those of the review that it follows."""
    while not any(cycle.decision for cycle in review.cycles) and review.follows:
        review = journal.require(Review, review.follows)
    return _original_findings(journal, review)


def fixed_changes(journal: JournalReader, run: Run) -> Run | None:
    """The user's own changes that this run was started to fix, if their diff is still kept."""
    first = journal.require(Run, run.thread_id, skip=BULKY_FIELDS)
    changes = journal.get(Run, first.fixes) if first.fixes else None
    return changes if changes and not (changes.forgotten or changes.cleaned) else None


@dataclass(frozen=True)
class ReviewContext:
    """The context of one cycle, which all its reviewers share."""

    journal: JournalWriter
    review: Review
    subject: Run
    repository: Path
    places: Places
    guidelines: list[Guideline]

    @classmethod
    async def gather(
        cls,
        services: JobServices,
        review: Review,
        subject: Run,
        checkout: Checkout | None,
        caller: Caller,
    ) -> "ReviewContext":
        journal, env, cwd = services.journal, caller.env, Path(subject.scope.cwd).resolve()
        own = subject if subject.kind == "changes" else fixed_changes(journal, subject)
        top = checkout.original if checkout else await asyncio.to_thread(top_of, cwd, env)
        files = dict.fromkeys((*subject.files, *(own.files if own else ())))
        changed = [os.path.relpath(file, top) for file in files if Path(file).is_relative_to(top)]
        root = checkout.root if checkout else top if subject.scope.has_tools else None
        if own:
            saved = services.home.changes_folder(own.id)
            base = (await asyncio.to_thread(saved_change, saved, own)).base
            reader = partial(guidelines.in_commit, top, base, env)
        elif checkout:
            work = services.home.changes_folder(subject.thread_id)
            reader = partial(guidelines.before_run, work, checkout.root, env)
        else:
            reader = partial(guidelines.on_disk, top)
        # Where a writer's changes are not recorded, the files may be its own.
        unknown = not (checkout or own) and (subject.scope.writes or root is None)
        folders = [os.path.relpath(cwd, top), *guidelines.folders_of(changed)]
        stricter = caller.catalog().stricter_projects(subject.scope, subject.task.data_class)

        def read_guidelines() -> list[Guideline]:
            read = guidelines.hiding(reader(), top, stricter)
            return guidelines.guidelines(read, folders, journal.masker.mask)

        found = [] if unknown else await asyncio.to_thread(read_guidelines)
        repository = await repository_of(journal, services.home, subject, env)
        return cls(journal, review, subject, repository, Places(root, top, cwd, changed), found)

    def earlier(self) -> list[Finding]:
        """The findings that are open, with what the files still have of their places."""
        known = known_findings(self.journal, self.review)
        return [self.places.rechecked(finding) for finding in known if finding.is_open]

    def dismissed(self) -> list[Finding]:
        """What was dismissed in this work, or earlier in the files that it changes."""
        known = known_findings(self.journal, self.review)
        found = {finding.id: finding for finding in known if finding.status == "dismissed"}
        allowed, changed = self.subject.task.data_class, self.places.changed
        for dismissal in dismissed_in(self.journal, str(self.repository)):
            finding = dismissal.about
            assert finding
            related = finding.file in changed if finding.file else bool(changed)
            # The reviewer's route may not be fit for the data of stricter work.
            if related and strictest(allowed, dismissal.data_class) == allowed:
                dismissed = replace(finding, status="dismissed", reason=dismissal.reason)
                found.setdefault(finding.id, dismissed)
        return list(found.values())

    def read(self, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """A reviewer's findings with checked places, and with the ids of those that are known."""
        fixed = [one for one in known_findings(self.journal, self.review) if one.status == "fixed"]
        known = [*self.dismissed(), *self.earlier(), *map(self.places.rechecked, fixed)]
        return recognised(map(self.places.checked, findings), known)

    def weighed(self, verdict: Verdict) -> Verdict:
        """The verdict with its findings read, so that a dismissed blocker does not block."""
        return judged(replace(verdict, findings=self.read(verdict.findings)))
