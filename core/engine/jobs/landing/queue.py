"""Lands a queue of runs: checks them together, splits on failure, and moves the branch."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.changes.landing.branch import Target, checkout_of, tip_of
from routedeck.core.changes.landing.move import BranchMoved, Move, check_fits, move_branch
from routedeck.core.changes.landing.stage import Commit, Stage
from routedeck.core.changes.snapshots.edits import Steps
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.uninterrupted import in_thread, uninterrupted
from routedeck.core.engine.jobs.job import Job, Jobs, JobServices
from routedeck.core.engine.jobs.landing.author import send_back
from routedeck.core.engine.jobs.landing.builder import CommitBuilder, last_lines
from routedeck.core.engine.jobs.landing.checks import landed_since, read_commands
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.engine.jobs.landing.pull_request import describe, open_pull_request
from routedeck.core.engine.jobs.landing.recovery import note_threads, stage_folder
from routedeck.core.engine.jobs.plan.worktrees import discard_stages
from routedeck.core.engine.jobs.race.choice import discard_others, record_choice
from routedeck.core.engine.jobs.review.service import ReviewService
from routedeck.core.engine.runs.checks import could_start, start_failure
from routedeck.core.model.records.runs import HeldBack, Run
from routedeck.core.model.verdicts import Check
from routedeck.core.rules.actions import check_allowed

_MAX_MOVES = 5
"""How often the commits are made again because someone else has moved the branch."""


class Destination(NamedTuple):
    root: Path
    target: Target
    remote: str | None
    """Where to push, for a pull request."""
    lock: asyncio.Lock
    """Held by the one landing that makes commits for this repository."""


class LandingQueue(Job):
    def __init__(
        self,
        services: JobServices,
        reviews: ReviewService,
        entries: list[Entry],
        to: Destination,
        caller: Caller,
        *,
        force: bool,
    ) -> None:
        super().__init__(services, f"land-{os.urandom(4).hex()}", caller)
        self.entries, self._reviews, self._to, self._force = entries, reviews, to, force
        self._runs, self._branch = services.runs, to.target.name
        self._stage = Stage(stage_folder(services.home, self.id), caller.env)
        self._builder = CommitBuilder(services, self._stage, self.caller)
        self._queued = [entry for entry in entries if not entry.problem]
        self._landed: list[Entry] = []
        self._pull_request: str | None = None
        self._push_problem: Problem | None = None

    @property
    def result(self) -> dict[str, Any]:
        mask = self.services.journal.masker.mask_problem
        held = [{"id": e.name, **mask(e.problem).as_dict()} for e in self.entries if e.problem]
        return {
            "branch": self._branch,
            "landed": [entry.as_landed() for entry in self._landed],
            "held_back": held,
            "pull_request": self._pull_request,
            "error": self._push_problem and mask(self._push_problem).as_dict(),
        }

    def holds(self, run: Run) -> bool:
        return run.thread_id in self._threads()

    async def work(self) -> None:
        queue = self._queued
        try:
            self._record_landing(queue)
            while queue:
                tip = await self._round(queue)
                queue = await self._return_to_authors(tip) if tip else []
        except Problem as problem:
            self._hold_the_rest(problem)
        finally:
            with suppress(Problem, OSError):
                await in_thread(self._stage.release)
        if self._to.remote and self._landed:
            await self._publish(self._to.remote)

    def close(self, cut_off_by: Problem | None) -> None:
        if cut_off_by:
            self._hold_the_rest(cut_off_by)
            if self._to.remote and self._landed and not self._pull_request:
                self._push_problem = cut_off_by
        with self.services.journal.transaction():
            for entry in self._queued:
                if not entry.commit:
                    for run in entry.runs:
                        latest = self._runs.find(self.services.journal.latest_of_thread(run))
                        held = partial(_held, held=entry.held_back(latest.snapshot))
                        self._runs.update_thread("run.held", run, held)

    async def _round(self, queue: list[Entry]) -> str:
        """Lands those that can land as they are. Returns the branch's tip."""
        with ExitStack() as reservations:
            ready = [entry for entry in queue if await self._admit(entry, reservations)]
            if not ready:
                return ""
            async with self._to.lock:
                if not self._stage.root.exists():
                    await in_thread(self._stage.create, self._to.root, self._to.target)
                await self._land(ready)
                return (await in_thread(self._tips))[1]

    async def _admit(self, entry: Entry, reservations: ExitStack) -> bool:
        """Reserves a run whose change is ready, and reads its commands."""
        services, caller = self.services, self.caller
        earlier, entry.problem = entry.problem, None
        entry.was_ready = bool(earlier or entry.original)
        try:
            if original := entry.original:
                entry.original = await self._reserve(original, reservations)
                if entry.original.snapshot != original.snapshot:
                    message = f"{original.id} has changed since {entry.subject} took its change."
                    raise Refusal("RUN_CHANGED", message, Fix("land", original.thread_id))
            entry.run = await self._reserve(entry.run, reservations)
            if not entry.original:
                await in_thread(services.workspace(entry.run, caller).check_in_place)
            # Force covers what the operator could see, and not what an author has changed since.
            entry.check_ready(services, force=self._force and not earlier)
            entry.was_ready = True
            read_commands(services, entry, caller)
        except Problem as problem:
            if earlier:
                first = earlier.message.partition("\n")[0]
                problem.message = f"{first} It went back to its author. {problem.message}"
            entry.hold(problem)
        return not entry.problem

    async def _reserve(self, run: Run, reservations: ExitStack) -> Run:
        """Returns the latest run of the thread, with any edits by hand in its diff."""
        check_allowed(run := self._reviews.not_under_review(run.thread_id), "land")
        reservations.enter_context(self._runs.reserved(run.id))
        await uninterrupted(self.services.diffs.refresh(run, self.caller))
        return self._runs.find(run.id)

    async def _land(self, group: Sequence[Entry]) -> None:
        git = self._stage.original.git
        if not group:
            return None
        for _ in range(_MAX_MOVES):
            old, base = await in_thread(self._tips)
            checkout = await in_thread(checkout_of, git, self._to.target)
            made, steps = await self._commit_each(group, base, checkout)
            if not made:
                return None
            last = list(made.values())[-1].id
            if failed := await self._first_failure(list(made), base, last):
                if len(made) > 1:
                    await self._land(group[: len(group) // 2])
                    return await self._land(group[len(group) // 2 :])
                (culprit,) = made
                await self._blame(culprit, *failed, base)
                # Those behind it may have clashed only with it.
                return await self._land(group[group.index(culprit) + 1 :])
            place = bytes(checkout) if checkout else None
            move = Move(target=self._to.target, old=old, base=base, new=last, checkout=place)
            try:
                return await self._move(move, made, steps, checkout)
            except BranchMoved:
                self.caller.notify(f"{self._branch} has moved, so the commits are made again.")
        raise Problem("BRANCH_MOVED", f"{self._branch} keeps moving.", "Land again.")

    async def _first_failure(
        self, group: list[Entry], base: str, last: str
    ) -> tuple[Check, Entry] | None:
        """Runs the group's checks, and those of earlier runs that still pass without the group."""
        git = self._stage.original.git
        earlier = await landed_since(self.services, group, git, base, self.caller)
        while failed := await self._builder.first_failure([*earlier, *self._landed, *group], last):
            check, owner = failed
            if owner not in earlier or await self._builder.passes(check.command, owner, base):
                return failed
            earlier = [
                entry for entry in earlier if check.command not in entry.checks + entry.setup
            ]
            await in_thread(self._stage.reset, last)
        return None

    async def _commit_each(
        self, group: Sequence[Entry], base: str, checkout: Path | None
    ) -> tuple[dict[Entry, Commit], Steps]:
        """Returns the commits, and the edits that the checkout's files lack for them."""
        made: dict[Entry, Commit] = {}
        steps: Steps = {}
        parent = base
        await in_thread(self._stage.reset, base)
        for entry in group:
            entry.problem = None
            try:
                has_it = checkout == self._to.root and not entry.runs[0].live_worktree
                # A repair replaces the version of the change that the user's files hold.
                old = (
                    await self._builder.taking_out(entry.original)
                    if has_it and entry.original
                    else {}
                )
                commit = await self._builder.commit(entry, parent)
                lacking = commit.hook_edits if has_it and not entry.original else commit.edits
                more = _joined(steps, old, {name: [edit] for name, edit in lacking.items()})
                if checkout:
                    await in_thread(check_fits, self._stage, checkout, base, commit.id, more)
            except Problem as problem:
                entry.hold(problem, problem.message if problem.reason == "CONFLICT" else "")
                await in_thread(self._stage.reset, parent)
            else:
                made[entry], steps, parent = commit, more, commit.id
        return made, steps

    async def _blame(self, entry: Entry, check: Check, owner: Entry, base: str) -> None:
        """Holds back the one run with which a check fails."""
        if not could_start(check):
            return entry.hold(start_failure(check, owner.name))
        failure = f"`{check.command}` {check.outcome} on {self._branch} with this change"
        is_new = owner is not entry or await self._builder.passes(check.command, owner, base)
        # A check that needs the change itself, such as a test that it adds, fails without it too.
        passed_elsewhere = entry.run.check_state == "passed" and base != await in_thread(
            lambda: self.services.workspace(entry.run, self.caller).base_commit
        )
        report, hint = f"There, {failure}. Make it pass:\n{check.output}", None
        if not (is_new or passed_elsewhere):
            report, hint = "", "Fix the branch or the change, or commit what the check needs."
        if check.command in owner.checks and owner.run.scope.cwd == entry.run.scope.cwd:
            entry.failed_check = check.command
        message = f"{failure}{'' if is_new else ', and without it too'}.\n{last_lines(check)}"
        return entry.hold(Refusal("CHECK_FAILED", message.strip(), hint), report)

    async def _move(
        self, move: Move, made: dict[Entry, Commit], steps: Steps, checkout: Path | None
    ) -> None:
        async def move_and_record() -> None:
            # Recorded first, so that a reader or the next engine can ask git whether it landed.
            with self.services.journal.transaction():
                for entry, commit in made.items():
                    self._record(
                        "run.committed",
                        entry,
                        partial(_committed, commit=commit.id, branch=self._branch),
                    )
            reason = f"routedeck land {' '.join(entry.name for entry in made)}"
            await asyncio.to_thread(move_branch, self._stage, move, steps, reason)
            for entry, commit in made.items():
                entry.commit = commit.id
                entry.still_in_files = checkout != self._to.root and not entry.runs[0].live_worktree
                self._landed.append(entry)
            for entry, commit in made.items():
                for run in entry.runs:
                    with suppress(Problem, OSError):  # `clean` removes a worktree that is left.
                        await self._runs.release(run)
                        workspace = self.services.workspace(run, self.caller)
                        entry.kept += await asyncio.to_thread(workspace.mark_landed, commit.ignored)
            self.services.journal.pending_writes.record(record_landed)
            for work in (entry.runs[0] for entry in made):
                await discard_others(self.services, work, self.caller)
                if work.kind == "merged":
                    with suppress(Problem, OSError):
                        await discard_stages(self.services, work, self.caller)

        def record_landed() -> None:
            for entry in made:
                self._record(
                    "run.landed", entry, lambda r: replace(r, fate="landed", landing=False)
                )
                for run in entry.runs:
                    close_questions(self.services.journal, run.id, None)
                    record_choice(self.services.journal, run)

        with self._runs.scheduler.claim(self.id, "", (), checkout) as granted:
            if not granted.is_set():
                self.caller.notify(f"Waiting for the writer in {checkout}.")
            await granted.wait()
            await uninterrupted(move_and_record())

    async def _return_to_authors(self, tip: str) -> list[Entry]:
        """Has the authors fix what they can, once for each tip. Returns those runs."""

        async def fixed(entry: Entry) -> bool:
            assert entry.problem
            entry.sent_back_at, first = tip, entry.problem.message.partition("\n")[0]
            self.caller.notify(f"{entry.name} goes back to its author. {first}")
            try:
                on_repair = partial(self._record_landing, [entry])
                await send_back(self, self._reviews, entry, self._branch, tip, on_repair)
            except Problem as problem:
                hint = problem.advice if problem.hint else Hint.of(Fix("show", entry.subject))
                entry.hold(Refusal(entry.problem.reason, f"{first} {problem.message}", hint))
                return False
            return True

        going = [e for e in self.entries if e.problem and e.report and e.sent_back_at != tip]
        results = await asyncio.gather(*map(fixed, going))
        return [entry for entry, is_fixed in zip(going, results, strict=True) if is_fixed]

    async def _publish(self, remote: str) -> None:
        self.caller.notify(f"Pushing {self._branch} to {remote}.")
        title, body = map(self.services.journal.masker.mask, describe(self._landed))
        opening = open_pull_request(
            self._to.root, remote, self._to.target, (title, body), self.caller.env
        )
        try:
            address = await asyncio.wait_for(opening, self.caller.catalog().limits.check_seconds)
        except TimeoutError:
            self._push_problem = Problem("PR_FAILED", "The push or `gh` ran out of time.")
        except Problem as problem:
            self._push_problem = problem
        else:
            self._pull_request = address
            for entry in self._landed:
                self._record("run.pushed", entry, lambda run: replace(run, pull_request=address))

    def _tips(self) -> tuple[str, str]:
        """The branch's commit, and the one to build on. They differ until a new branch exists."""
        target = self._to.target
        old = tip_of(self._stage.original.git, target.ref)
        if old and target.start and not self._landed:
            raise Refusal("BRANCH_EXISTS", f"The branch {target.name} was made meanwhile.")
        return old, old or target.start

    def _hold_the_rest(self, problem: Problem) -> None:
        for entry in self.entries:
            if not (entry.commit or entry.problem):
                entry.hold(problem)

    def _threads(self) -> list[str]:
        return [run.thread_id for entry in self._queued for run in entry.runs]

    def _record_landing(self, entries: Sequence[Entry]) -> None:
        note_threads(self._stage.folder, self._threads())
        with self.services.journal.transaction():
            for entry in entries:
                self._record("run.landing", entry, _landing)

    def _record(self, event: str, entry: Entry, edit: Callable[[Run], Run]) -> None:
        for run in entry.runs:
            self._runs.update_thread(event, self._runs.find(run.thread_id), edit)


def queue_of(jobs: Jobs, run: Run) -> LandingQueue | None:
    """The landing under way that has this run."""
    queues = (job for job in jobs.values() if isinstance(job, LandingQueue))
    return next((queue for queue in queues if queue.holds(run)), None)


def _joined(*parts: Steps) -> Steps:
    names = {name for part in parts for name in part}
    return {name: [edit for part in parts for edit in part.get(name, ())] for name in names}


def _landing(run: Run) -> Run:
    return replace(run, landing=True, held_back=None)


def _committed(run: Run, commit: str, branch: str) -> Run:
    return replace(run, commit=commit, branch=branch)


def _held(run: Run, held: HeldBack | None) -> Run:
    return replace(run, landing=False, branch=None, commit=None, held_back=held)
