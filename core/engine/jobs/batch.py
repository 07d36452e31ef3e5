"""A batch: read-only tasks side by side, each with a short result of its own."""

import asyncio

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.validation import checked_scope
from routedeck.core.engine.jobs.job import Job, JobServices
from routedeck.core.journal.ids import check_chosen_id, new_id
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.requests import BatchItem, Delegate, StartBatch
from routedeck.core.roles.library import RoleLibrary
from routedeck.core.rules.batch_results import item_prompt, item_state


def start_batch(services: JobServices, request: StartBatch, caller: Caller) -> Batch:
    check_chosen_id(services.journal, request.id)
    scope = checked_scope(Scope(cwd=request.cwd, max_tokens=request.max_tokens))
    caller.check_scope(scope)
    asked = [(item.scope, item.prompt) for item in request.tasks]
    if len({item.id for item in request.tasks}) < len(asked) or len(set(asked)) < len(asked):
        raise BadInput(
            "DUPLICATE_BATCH_TASK", "Two tasks have the same id, or ask for the same work."
        )
    library = RoleLibrary(services.home)
    for item in request.tasks:
        library.get(item.role or "standard")
    services.budget_guard.check_day(caller.catalog())
    batch = Batch(
        id=request.id or new_id(services.journal, "batch"),
        created_at=now(),
        state="RUNNING",
        items={item.id: "QUEUED" for item in request.tasks},
        brief=request.brief,
        parent=caller.run and caller.run.id,
        origin=caller.origin,
    )
    batch = services.journal.add("batch.started", batch)
    services.jobs.start(_BatchJob(services, batch, request, scope, caller))
    return batch


class _BatchJob(Job):
    def __init__(
        self, services: JobServices, batch: Batch, request: StartBatch, scope: Scope, caller: Caller
    ) -> None:
        super().__init__(services, batch.id, caller)
        self._batch, self._request, self._scope = batch, request, scope

    async def work(self) -> None:
        seconds = self._request.deadline_seconds
        try:
            async with asyncio.timeout(seconds), asyncio.TaskGroup() as items:
                for item in self._request.tasks:
                    items.create_task(self._carry_out(item))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        except TimeoutError:
            raise Problem("DEADLINE", f"The batch passed its deadline of {seconds:g} s.") from None

    def close(self, cut_off_by: Problem | None) -> None:
        close_batch(self.services.journal, self._batch, cut_off=bool(cut_off_by))

    async def _carry_out(self, item: BatchItem) -> None:
        request = Delegate(
            prompt=item_prompt(self._request.brief, item.scope, item.prompt),
            intent=item.intent or item.id,
            scope=self._scope,
            task=item.task,
            role=item.role,
            max_rounds=1,
            spread=self._request.spread,
            on_limit=self._request.on_limit,
            probe=self._request.probe,
        )
        name = f"{self.id}-{item.id}"
        run_id = new_id(self.services.journal, name, preferred=name)
        dispatcher = self.services.dispatcher
        try:
            prepared = await dispatcher.prepare(request, self.caller, run_id)
            run = await dispatcher.start(prepared, batch=self.id)
        except Problem as problem:
            state = "UNAVAILABLE" if "ROUTE" in problem.reason else "REFUSED_OR_FAILED"
            refusals = self._batch.refusals | {item.id: problem.with_hint}
            self._record("batch.refused", item, state, replace(self._batch, refusals=refusals))
            return
        self.steps.append(run.id)
        runs = self._batch.runs | {item.id: run.id}
        self._record("batch.dispatched", item, "RUNNING", replace(self._batch, runs=runs))
        await self.services.runs.finished(run.id)

    def _record(self, event: str, item: BatchItem, state: str, changed: Batch) -> None:
        changed = replace(changed, items=changed.items | {item.id: state})
        self._batch = self.services.journal.change(event, self._batch, changed)


def close_batch(journal: JournalWriter, batch: Batch, *, cut_off: bool) -> Batch:
    items = {
        item: "NOT_STARTED" if state == "QUEUED" else state for item, state in batch.items.items()
    }
    for item, run_id in batch.runs.items():
        items[item] = item_state(journal.require(Run, run_id))
    complete = set(items.values()) == {"COMPLETED"}
    ended = replace(
        batch,
        state="INTERRUPTED_UNKNOWN" if cut_off else "COMPLETED" if complete else "INCOMPLETE",
        items=items,
        finished_at=now(),
    )
    return journal.change("batch.ended", batch, ended)
