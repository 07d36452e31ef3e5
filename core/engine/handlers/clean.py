"""Shows what takes space in the home, and frees spare copies, worktrees and old snapshots."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.base.structs import replace
from routedeck.core.changes import space
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.prune import prune_all, remove_work
from routedeck.core.changes.snapshots.shared_store import SHARED_FOLDER
from routedeck.core.changes.snapshots.state import checkout_folder
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.handlers.changes import dispose
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.sessions import tool_history
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Clean, Dispose
from routedeck.core.model.space import FREED, SpaceItem, SpaceKind
from routedeck.core.plans.merged_work import stage_runs
from routedeck.core.rules.turn_outcome import UNCERTAIN

_DAY_MS = 86_400_000


class Cleaner:
    def __init__(
        self, services: JobServices, request: Clean, caller: Caller, find_idle: Callable[[str], Run]
    ) -> None:
        """`find_idle` gives the latest run of a thread, and refuses one that others are using."""
        self._services, self._request, self._caller = services, request, caller
        self._find_idle = find_idle
        self._changes = services.home.changes_folder("")
        self._cutoff = now() - request.days * _DAY_MS

    async def clean(self) -> dict[str, Any]:
        self._caller.check_operator("clean")
        items = await self._survey()
        before = after = sum(item.bytes for item in items)
        if not self._request.dry_run:
            for item in items:
                confirmed = item.kind == "unapplied" and item.id in self._request.unapplied
                if item.id and (confirmed or item.kind in FREED):
                    # Work may have begun on it since the survey. The rest is still cleaned.
                    with suppress(Refusal):
                        item.freed = await self._free(item.id, confirmed=confirmed)
                else:
                    item.freed = item.kind in FREED
            # Nothing is awaited here, so no follow-up begins between the look and the removal.
            for file in self._old_tool_calls():
                file.unlink(missing_ok=True)
            await asyncio.to_thread(prune_all, self._changes)
            after = await asyncio.to_thread(space.disk_usage, self._services.home.folder)
        return {"items": items, "bytes": after, "freed_bytes": max(0, before - after)}

    async def _survey(self) -> list[SpaceItem]:
        home, usage = self._services.home, space.disk_usage
        items = []
        for name, folders in space.work_folders(self._changes).items():
            kind, run = await self._classify(name)
            item = SpaceItem(kind=kind, bytes=await asyncio.to_thread(usage, *folders), id=name)
            if run:
                item.files, item.finished_at = run.changed_files, run.finished_at
            if not (run and run.cleaned):
                items.append(item)

        old_calls = list(self._old_tool_calls())

        def measure_the_rest() -> list[SpaceItem]:
            spares, calls = usage(*space.spare_folders(self._changes)), usage(*old_calls)
            sizes: dict[SpaceKind, int] = {
                "spares": spares,
                "contents": usage(self._changes / SHARED_FOLDER) - spares,
                "calls": calls,
                "sessions": usage(home.child_folder(""), home.image_folder("")) - calls,
            }
            counted = sum(sizes.values()) + sum(item.bytes for item in items)
            sizes["journal"] = usage(home.folder) - counted
            return [SpaceItem(kind=kind, bytes=size) for kind, size in sizes.items() if size > 0]

        return items + await asyncio.to_thread(measure_the_rest)

    def _old_tool_calls(self) -> Iterator[Path]:
        """The stored calls of each old tree of runs. A fork or a revision reads its source's."""
        journal = self._services.journal

        @cache
        def is_old(root: str) -> bool:
            return not any(
                (run.finished_at or 0) > self._cutoff
                or self._is_needed(run)
                or (run.live_worktree and Path(run.live_worktree).exists())
                for run in journal.family_of(root)
            )

        files = self._services.home.child_folder("").glob(f"*/{tool_history.FILES}")
        return (file for file in files if is_old(journal.root_of(file.parent.name)))

    async def _classify(self, name: str) -> tuple[SpaceKind, Run | None]:
        folder, runs = self._changes / name, self._services.runs
        if not self._services.journal.get(Run, name):
            # A new run has its worktree before it has its record.
            return "in_use" if runs.is_reserved(name) else "unapplied", None
        try:
            run = self._find_idle(name)
        except Refusal:
            return "in_use", runs.find(name)
        if self._is_needed(run):
            return "in_use", run
        is_old = (run.finished_at or 0) <= self._cutoff
        if (folder / "worktree").exists() or run.live_worktree:
            has_work = run.changed_files != 0 and not run.fate
            try:
                has_work = has_work or await asyncio.to_thread(self._workspace(name).has_drifted)
            except Problem:
                has_work = True
            return "unapplied" if has_work and not run.trial else "worktree", run
        if not is_old:
            return "worktree" if checkout_folder(folder).exists() else "recent", run
        return "unapplied" if space.has_unique_files(folder) else "old", run

    def _is_needed(self, run: Run) -> bool:
        plan = self._services.journal.get(Workflow, run.workflow) if run.workflow else None
        if run.trial:
            return run.trial in self._services.jobs
        undecided = run.state in UNCERTAIN and not (run.decision or run.fate)
        readers = (worker.run for worker in self._services.runs.workers.values())
        shared = run.live_worktree and any(
            other.active and other.live_worktree == run.live_worktree for other in readers
        )
        waits = run.state == "PLANNED" or undecided or (plan and plan.active)
        # An empty work is freed unasked, and its stages' worktrees would go with it.
        is_empty = run.kind == "merged" and not run.changed_files
        stages = stage_runs(self._services.journal, run) if is_empty else ()
        return bool(run.active or waits or shared or any(stage.live_worktree for stage in stages))

    async def _free(self, name: str, *, confirmed: bool) -> bool:
        """Frees a run's folder if it may still go. Returns whether it did."""
        folder, runs = self._changes / name, self._services.runs
        kind, run = await self._classify(name)
        if kind not in FREED and not (confirmed and kind == "unapplied"):
            return False
        if run is None:
            with runs.reserved(name):
                await asyncio.to_thread(remove_work, self._changes, [name])
            return True
        if (folder / "worktree").exists() or run.live_worktree:
            request = Dispose(id=run.id, how="discard", force=confirmed or bool(run.trial))
            await dispose(self._services, run, request, self._caller)
        run = self._find_idle(name)
        with runs.reserved(run.id):
            await asyncio.to_thread(remove, checkout_folder(folder))
            may_go = confirmed or not space.has_unique_files(folder)
            if may_go and not run.active and (run.finished_at or 0) <= self._cutoff:
                await runs.release(run)
                # Recorded first: the snapshots must not be relied on once any part has gone.
                runs.update_thread("run.cleaned", run, lambda member: replace(member, cleaned=True))
                await asyncio.to_thread(space.drop_snapshots, folder)
        return True

    def _workspace(self, name: str) -> ChangeTracker:
        return ChangeTracker(Path(self._changes, name), self._caller.env)
