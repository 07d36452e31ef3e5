"""Finds what is forgotten together with a record, and where copies may remain."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home
from routedeck.core.base.process_id import ProcessId
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.journal.kinds import kind_of
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.review_findings import later_reviews
from routedeck.core.journal.trial_results import runs_of_trial
from routedeck.core.model.records.base import Record
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval, Dismissal, Question
from routedeck.core.model.records.plans import Attempt, Version, Workflow, drafter_in
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial, TrialAttempt
from routedeck.core.model.records.work import Work
from routedeck.core.text.free_text import free_fields

_OUTSIDE = "whatever was exported, printed or backed up, and the files that it wrote for you"


class RemainingCopy(Struct, frozen=True):
    """A place that may still hold some of the text."""

    where: str
    id: str | None = None
    """Set if the place is a record, which can be forgotten too."""


class Reference(NamedTuple):
    kind: str
    by: str


@dataclass
class ForgetScope:
    work: dict[str, Work] = field(default_factory=dict)
    """Without free text. What was asked for comes first."""
    parts: list[Record] = field(default_factory=list)
    """Its approvals, questions and dismissals, and a plan's versions and attempts."""
    references: list[Reference] = field(default_factory=list)
    """Other work that depends on it. Forgetting then needs `--force`."""
    active_around: list[str] = field(default_factory=list)
    """Unfinished jobs that stay, and that some of it is a part of."""
    copies: list[RemainingCopy] = field(default_factory=list)

    @property
    def runs(self) -> list[Run]:
        return [work for work in self.work.values() if isinstance(work, Run)]


def forget_scope_of(journal: JournalReader, record_id: str) -> ForgetScope:
    with journal.consistent():
        return _Survey(journal).of(record_id)


class _Survey:
    def __init__(self, journal: JournalReader) -> None:
        self._journal = journal
        self._scope = ForgetScope()
        self._tree = cache(lambda tag: journal.tagged(Run, tag, skip=free_fields(Run)))
        self._jobs: dict[str, list[str]] = {}
        """The reviews of each run, and the jobs that it started."""
        links = "json_extract(facts, '$.subject'), json_extract(facts, '$.parent')"
        kinds = "'review', 'batch', 'race', 'trial', 'workflow'"
        query = f"SELECT id, {links} FROM records WHERE kind IN ({kinds})"
        for job, *runs in journal.database.execute(query):
            for run in filter(None, runs):
                self._jobs.setdefault(run, []).append(job)
        self._drafted: dict[str, list[str]] = {}
        """The plans that each run wrote."""
        for plan in journal.select(Workflow, "instr(contents, '\"made_from\"')"):
            run = drafter_in(plan.made_from)
            if run and journal.get(Run, run, skip=free_fields(Run)):
                self._drafted.setdefault(run, []).append(plan.id)

    def of(self, record_id: str) -> ForgetScope:
        scope, waiting = self._scope, [record_id]
        for name in waiting:
            if name not in scope.work:
                scope.work[name] = work = self._find(name)
                waiting += self._bound_to(work)
                scope.parts += self._parts_of(name)
        # In the order of the plugin's checks.
        order = ("BATCH", "RACE", "TRIAL", "WORKFLOW", "REVIEW", "FORK")
        found = (
            reference for reference in self._references() if not self._find(reference.by).forgotten
        )
        scope.references = sorted(found, key=lambda reference: order.index(reference.kind))
        wholes = filter(None, map(self._whole_of, scope.work.values()))
        scope.active_around = [whole.id for whole in wholes if whole.active]
        left = (copy for copy in self._copies() if not (copy.id and self._is_gone(copy.id)))
        scope.copies = list(dict.fromkeys(left))
        return scope

    def _find(self, name: str) -> Work:
        kind = self._journal.type_of(name)
        found = kind and self._journal.get(kind, name, skip=free_fields(kind))
        if isinstance(found, Work):
            return found
        hint = Hint.of(
            "`", Fix("runs"), "`, `reviews`, `batches` and `workflows` list what there is."
        )
        raise BadInput("UNKNOWN_ASSIGNMENT", f'routedeck has started no work "{name}".', hint)

    def _is_gone(self, name: str) -> bool:
        return name in self._scope.work or self._find(name).forgotten

    def _family(self, run_id: str) -> list[Run]:
        return self._tree(self._journal.root_of(run_id))

    def _parts_of(self, name: str) -> Iterator[Record]:
        for kind in (Approval, Question, Dismissal, Version, Attempt, TrialAttempt):
            for part in self._journal.tagged(kind, name, skip=free_fields(kind)):
                yield part
                yield from self._parts_of(part.id)

    def _whole_of(self, work: Work) -> Work | None:
        """The batch, the race, the trial or the plan that it is a part of."""
        if isinstance(work, Review):
            work = self._find(work.subject)
        name = isinstance(work, Run) and (work.batch or work.race or work.trial or work.workflow)
        return self._find(name) if name else None

    def _bound_to(self, work: Work) -> Iterable[str]:
        if isinstance(work, Workflow):
            # The steps of a review follow from the review, whose subject may not be the plan's.
            runs = self._journal.runs_of_plan(work.id)
            return [*work.merged_works, *(run.id for run in runs if not run.review)]
        if isinstance(work, Race):
            return work.attempts
        if isinstance(work, Trial):
            return [run.id for run in runs_of_trial(self._journal, work.id) if not run.review]
        if isinstance(work, Batch):
            return work.runs.values()
        if isinstance(work, Review):
            # A revision lives in its author's session and changes, so it goes only with those.
            return [
                run.id
                for run in self._family(work.subject)
                if (run.review == work.id and run.kind != "revise")
                or (run.id == work.subject and run.kind in ("changes", "imported"))
            ]
        kin = [
            run.id
            for run in self._family(work.id)
            if run.thread_id == work.thread_id
            or run.forked_from == work.id
            or (run.parent == work.id and not run.review)
        ]
        return [*kin, *self._jobs.get(work.id, ()), *filter(None, [work.review])]

    def _references(self) -> Iterator[Reference]:
        asked, *others = self._scope.work.values()
        if whole := self._whole_of(asked):
            yield Reference(kind_of(type(whole)).upper(), whole.id)
        for work in others:
            # A plan's, a race's or a trial's reviews are its own.
            if isinstance(work, Review) and not isinstance(asked, Workflow | Race | Trial):
                yield Reference("REVIEW", work.id)
            elif isinstance(work, Run) and work.forked_from in self._scope.work:
                yield Reference("FORK", work.id)

    def _copies(self) -> Iterator[RemainingCopy]:
        for work in self._scope.work.values():
            if work.parent:
                yield RemainingCopy(f"run {work.parent}, which asked for it", work.parent)
            if whole := self._whole_of(work):
                yield RemainingCopy(
                    f"{kind_of(type(whole))} {whole.id} and its other runs", whole.id
                )
            for plan in self._drafted.get(work.id, ()):
                yield RemainingCopy(f"workflow {plan}, which it drafted", plan)
            if isinstance(work, Workflow):
                for drafter, plans in self._drafted.items():
                    if work.id in plans:
                        yield RemainingCopy(f"run {drafter}, which drafted it", drafter)
                for other in filter(None, (work.supersedes, work.superseded_by)):
                    yield RemainingCopy(f"workflow {other}, which may repeat its plan", other)
            elif isinstance(work, Review):
                yield RemainingCopy(f"run {work.subject}, which was reviewed", work.subject)
                for revision in filter(None, (cycle.revise for cycle in work.cycles)):
                    yield RemainingCopy(f"run {revision}, which was told the findings", revision)
                for later in later_reviews(self._journal, work.id):
                    yield RemainingCopy(f"review {later.id}, which took its findings", later.id)
            elif isinstance(work, Run) and work.forked_from:
                yield RemainingCopy(
                    f"run {work.forked_from}, which it was forked from", work.forked_from
                )
        if any(isinstance(part, Dismissal) for part in self._scope.parts):
            yield RemainingCopy("later reviewers of that code, who were told of its dismissals")
        for run in self._scope.runs:
            if run.session_id:
                yield RemainingCopy(
                    f"the store of {run.route.backend}, as session {run.session_id}"
                )
        for run in self._scope.runs:
            earlier = [move.route for move in run.failovers]
            earlier += (move.route.id for move in run.handovers)
            routes = (*earlier, run.route.id) if run.turns else ()
            yield from (RemainingCopy(f"the provider behind route {route}") for route in routes)
        yield RemainingCopy(_OUTSIDE)


def check_forgettable(scope: ForgetScope, home: Home, *, force: bool) -> None:
    name = next(iter(scope.work))
    for work in scope.work.values():
        if work.active:
            hint = Hint.of(Fix("wait", work.id), ", or cancel it")
            raise Refusal("RUN_IS_ACTIVE", f"{work.id} is under way.", hint)
    for run in scope.runs:
        if run.attached_to and ProcessId(*run.attached_to).find():
            message = f"{run.id} is open in the agent's own interface."
            raise Refusal("RUN_IS_ATTACHED", message, "Leave that first.")
    for job in scope.active_around:
        raise Refusal("RUN_IS_ACTIVE", f"{job} still needs {name}.", Fix("wait", job))
    if scope.references and not force:
        names = ", ".join(
            f"{reference.kind.lower()} {reference.by}" for reference in scope.references
        )
        raise Refusal(
            f"ASSIGNMENT_REFERENCED_BY_{scope.references[0].kind}",
            f"Other work depends on {name}: {names}.",
            Hint.of(
                Fix("forget", name, {"force": True}), " forgets its reviews and forks with it."
            ),
        )
    for run in scope.runs:
        folder = home.changes_folder(run.id)
        if run.worktree and folder.exists() and not run.trial:
            workspace = ChangeTracker(folder)
            if workspace.worktree or not workspace.fate:
                owner = (run.kind == "merged" and run.workflow) or run.id
                whole = name if name == run.race else owner
                raise Refusal(
                    "WORKTREE_IN_USE",
                    f"The worktree of {owner} may hold work that exists nowhere else.",
                    Hint.of("First: ", Fix("apply", owner), ", or ", Fix("discard", whole)),
                )
