"""Finds, reserves, awaits and stops runs, and holds their workers."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.changes.git.command import repository_root
from routedeck.core.engine.access.approvals import Approvals
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions_on_changes
from routedeck.core.engine.limits.budgets import BudgetGuard
from routedeck.core.engine.limits.open_files import OpenFileLimit
from routedeck.core.engine.limits.scheduler import Scheduler
from routedeck.core.engine.probing.prober import Prober
from routedeck.core.engine.runs.checkouts import Checkouts
from routedeck.core.engine.runs.checks import CheckRunner, with_checks_due
from routedeck.core.engine.runs.diff_recorder import DiffRecorder, with_change
from routedeck.core.engine.runs.services import WorkerServices
from routedeck.core.engine.runs.transcript import ChunkBatcher
from routedeck.core.engine.runs.turn_end import hold_unstarted
from routedeck.core.engine.runs.worker import Worker
from routedeck.core.engine.sessions.managed_session import SessionFactory
from routedeck.core.engine.sessions.process_tracker import ProcessTracker
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.runs import Run
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.actions import attached_refusal, check_not_running
from routedeck.core.rules.turn_outcome import CANCELLED


class RunRegistry:
    def __init__(
        self,
        journal: JournalWriter,
        sessions: SessionFactory,
        approvals: Approvals,
        tracker: ProcessTracker,
        prober: Prober,
    ) -> None:
        self.workers: dict[str, Worker] = {}
        self.scheduler = Scheduler()
        self.open_files = OpenFileLimit(lambda: len(sessions.closing), self._end_idle_session)
        self._journal = journal
        self.budget_guard = BudgetGuard(journal)
        self.diffs = DiffRecorder(sessions.home, journal, self._record_change)
        home = sessions.home
        self.checkouts = Checkouts(home)
        self.checks = CheckRunner(
            home, journal, tracker, approvals, self.diffs, self.checkouts, self._operator_env
        )
        self._reserved: set[str] = set()
        self._services = WorkerServices(
            home,
            journal,
            ChunkBatcher(journal),
            self.scheduler,
            self.open_files,
            approvals,
            self.budget_guard,
            prober,
            prober.quotas,
            sessions,
            self.diffs,
            self.checks,
            self._evict_idle_sessions,
            lambda run_id: self.workers.pop(run_id, None),
        )

    def find(self, run_id: str) -> Run:
        worker = self.workers.get(run_id)
        if run := worker.run if worker else self._journal.get(Run, run_id):
            return run
        raise BadInput(
            "UNKNOWN_ASSIGNMENT",
            f'routedeck has started no run "{run_id}".',
            Hint.of("`", Fix("runs"), "` lists the runs."),
        )

    def get_available(self, run_id: str) -> Run:
        """Returns the latest run of the thread, or a plan's work. Refuses one that is in use."""
        named = self.find(self._journal.changes_named(run_id))
        run = self.find(self._journal.latest_of_thread(named))
        if run.kind == "merged":
            plan = self._journal.require(Workflow, run.workflow)
            if plan.execution and plan.execution.worktree and plan.merged_works[-1] == run.id:
                check_not_running(plan)
        if run.id in self._reserved:
            raise Refusal("RUN_CHANGED", f"{run.id} is being changed just now.", "Try again.")
        if refused := attached_refusal(run):
            raise refused
        return run

    def check_still_wanted(self, caller: Caller) -> None:
        """Refuses if the calling child was cancelled while its request waited."""
        if caller.run:
            worker = self.workers.get(name := caller.run.id)
            if worker.cancelled if worker else self.find(name).reason == CANCELLED.reason:
                raise Refusal(CANCELLED.reason, f"{name}, which asked for it, was cancelled.")

    def is_reserved(self, run_id: str) -> bool:
        return run_id in self._reserved

    @contextmanager
    def reserved(self, run_id: str) -> Iterator[None]:
        """Locks an id against other requests for the duration of the block."""
        if run_id in self._reserved:
            raise Refusal("ASSIGNMENT_ALREADY_EXISTS", f'Another request is using "{run_id}".')
        self._reserved.add(run_id)
        try:
            yield
        finally:
            self._reserved.remove(run_id)

    async def release(self, run: Run) -> None:
        """Records an idle run's pending diff, and closes its session."""
        await self.diffs.catch_up(run.thread_id)
        if worker := self.workers.get(run.id):
            worker.shutdown()
        await self._services.sessions.closed(run)

    async def lock_for(self, run: Run, caller: Caller, *, own: bool = True) -> Path:
        """Returns the folder to lock for writing: the run's own, or else the user's."""
        folder = Path(run.folder if own else run.scope.cwd)
        return await asyncio.to_thread(repository_root, folder, caller.env) or folder

    async def cancel(self, run: Run, why: Problem = CANCELLED) -> None:
        """Stop it and the runs that it asked for. Returns when their processes are gone."""
        if run.state == "PLANNED":
            cancelled = hold_unstarted(self._journal, run, why)
            if worker := self.workers.get(run.id):
                worker.run = cancelled
        family = [
            worker
            for worker in self.workers.values()
            if run.id in (worker.run.id, *worker.ancestors)
        ]
        for worker in family:
            worker.stop(why)
        if tasks := [worker.task for worker in family if worker.task]:
            await asyncio.wait(tasks)

    async def wait_idle(self, run_id: str) -> None:
        while (worker := self.workers.get(run_id)) and worker.task:
            await asyncio.wait([worker.task])

    async def finished(self, run_id: str) -> Run:
        """Waits for the run to end and returns it. Raises if its end cannot be recorded."""
        if (worker := self.workers.get(run_id)) and worker.task:
            worker.is_step = True
        await self.wait_idle(run_id)
        if self._journal.pending_writes and self.find(run_id).active:
            self._journal.pending_writes.flush()
        return self.find(run_id)

    def ancestors(self, parent: str | None) -> tuple[str, ...]:
        above = self._journal.get(Run, parent, skip=BULKY_FIELDS) if parent else None
        return (above.id, *self.ancestors(above.parent)) if above else ()

    def create_worker(self, run: Run, caller: Caller, choice: RouteQuery) -> Worker:
        worker = Worker(self._services, run, caller, choice, self.ancestors(run.parent))
        self.workers[run.id] = worker
        self._journal.on_rollback(worker.abandon)
        return worker

    def update(self, event: str, changed: Run) -> Run:
        """Stores a changed copy of what `find` returns, and keeps the run's worker in step."""
        before = self.find(changed.id)
        changed = self._journal.change(event, before, changed)
        if worker := self.workers.get(changed.id):
            worker.run = changed
        if changed.fate and changed.fate != before.fate:
            close_questions_on_changes(self._journal, changed)
        return changed

    def update_thread(self, event: str, run: Run, edit: Callable[[Run], Run]) -> None:
        """Changes the records of a run and of its revisions."""
        with self._journal.transaction():
            for member in self._journal.family_of(run.id):
                if member.thread_id == run.thread_id:
                    self.update(event, edit(self.find(member.id)))

    def _record_change(self, run_id: str, change: Change | None) -> None:
        run = with_change(self.find(run_id), change)
        # A person can change the files outside any turn.
        outdated = run.check_state == "passed" and run.snapshot != run.checked_content
        self.update("run.changed", with_checks_due(run) if outdated else run)

    def _operator_env(self, caller: Caller) -> Mapping[str, str]:
        """The environment of whoever started the top run, since a child's own is restricted."""
        for name in reversed(self.ancestors(caller.run and caller.run.id)):
            if worker := self.workers.get(name):
                return worker.caller.env
        return caller.env

    def _evict_idle_sessions(self, max_concurrent: int) -> None:
        """Closes the oldest resumable sessions, since each holds hundreds of megabytes."""
        idle = [
            worker for worker in self.workers.values() if not worker.task and worker.run.session_id
        ]
        idle.sort(key=lambda worker: worker.run.finished_at or 0)
        for worker in idle[: -2 * max_concurrent]:
            worker.shutdown()

    def _end_idle_session(self) -> None:
        if worker := next((worker for worker in self.workers.values() if not worker.task), None):
            worker.shutdown()
