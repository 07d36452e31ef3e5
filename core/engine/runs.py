"""Accepts work for children: checks it, routes it, records it and hands it to a worker."""

import asyncio
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from routedeck.core.choosing import Choice
from routedeck.core.clock import now
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.closing import hold_unstarted
from routedeck.core.engine.conversation import Conversations
from routedeck.core.engine.ids import check_chosen_id, new_id
from routedeck.core.engine.qualifier import Qualifier
from routedeck.core.engine.recorder import Outbox
from routedeck.core.engine.slots import Slots
from routedeck.core.engine.worker import Worker, Workshop
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import BadInput, Problem, Refusal
from routedeck.core.records import Run, Scope
from routedeck.core.requests import LONGEST_PROMPT, Delegate, Pin, Resume, Send
from routedeck.core.rules.briefs import with_objective
from routedeck.core.rules.endings import CANCELLED
from routedeck.core.rules.permissions import tools_for
from routedeck.core.rules.routing import Selection
from routedeck.core.rules.tasks import strictest

_EXCERPT = 120


class Runs:
    def __init__(
        self, journal: Journal, qualifier: Qualifier, conversations: Conversations
    ) -> None:
        self.workers: dict[str, Worker] = {}
        self.slots = Slots()
        self._journal = journal
        self._qualifier = qualifier
        self._shop = Workshop(journal, Outbox(journal), self.slots, conversations, self._forget)

    def find(self, run_id: str) -> Run:
        worker = self.workers.get(run_id)
        if run := worker.run if worker else self._journal.get(Run, run_id):
            return run
        raise Refusal(
            "UNKNOWN_ASSIGNMENT",
            f'routedeck has no run "{run_id}" of its own.',
            "`routedeck runs` lists them. The harness's are view-only.",
        )

    async def delegate(self, request: Delegate, caller: Caller) -> Run:
        _check_prompt(request.prompt)
        check_chosen_id(self._journal, request.id)
        scope, task = _checked(request.scope), request.task
        caller.check_scope(scope)
        if caller.run:
            data_class = strictest(task.data_class, caller.run.task.data_class)
            task = replace(task, data_class=data_class)
        choice = Choice(caller.catalog(), task, scope, request.pin, persona=request.persona)
        selection = await self._qualifier.choose(choice, caller, probe=request.probe)
        # Another request may have taken the id during the probe.
        check_chosen_id(self._journal, request.id)
        labels = {name: getattr(request, name) for name in ("intent", "objective", "persona")}
        return self.launch(
            with_objective(request.prompt, request.objective),
            choice,
            selection,
            caller,
            id=request.id or new_id(self._journal, "run"),
            kind="delegate" if scope.has_tools else "ask",
            under=caller.run and caller.run.id,
            **{name: text and caller.redact(text) for name, text in labels.items()},
        )

    def launch(
        self, prompt: str, choice: Choice, selection: Selection, caller: Caller, **fields: Any
    ) -> Run:
        """The run is in the journal before anything is sent."""
        nesting = caller.run.nesting + 1 if caller.run else int(caller.is_child)
        if nesting >= choice.catalog.limits.max_depth:
            message = f"Children may be nested {choice.catalog.limits.max_depth} deep."
            raise Refusal("DEPTH_LIMIT", message, "Do this part yourself.")
        recorded = caller.redact(prompt)
        run = Run(
            state="QUEUED",
            created_at=now(),
            task=choice.demand.task,
            scope=choice.scope,
            routing=selection.routing,
            prompt=recorded,
            pending=(recorded,),
            excerpt=" ".join(recorded.lstrip()[: _EXCERPT * 4].split())[:_EXCERPT],
            parent=caller.run and caller.run.id,
            nesting=nesting,
            **_grounds(selection),
            **fields,
        )
        worker = self._hire(self._journal.add("run.accepted", run), caller, choice)
        worker.prompts.append(prompt)
        worker.work()
        return run

    async def send(self, request: Send, caller: Caller) -> Run:
        _check_prompt(request.prompt)
        run = self.find(request.id)
        if run.state == "PLANNED":
            message = f"{run.id} has a turn that never started."
            raise Refusal("RUN_NOT_STARTED", message, f"routedeck resume {run.id}")
        return await self._continue(run, caller, request.prompt, probe=request.probe)

    async def resume(self, request: Resume, caller: Caller) -> Run:
        run = self.find(request.id)
        if run.state != "PLANNED":
            raise Refusal(
                "NOTHING_TO_RESUME",
                f"{run.id} is {run.state}. Only work that never started is resumed.",
                f'To go on from where it is: routedeck send {run.id} "…"',
            )
        return await self._continue(run, caller, None, probe=request.probe)

    async def cancel(self, run: Run, why: Problem = CANCELLED) -> None:
        """Stop it and the runs that it asked for. Returns when their processes are gone."""
        if run.state == "PLANNED":
            cancelled = hold_unstarted(self._journal, run, why)
            if worker := self.workers.get(run.id):
                worker.run = cancelled
        family = [one for one in self.workers.values() if run.id in (one.run.id, *one.ancestors)]
        for worker in family:
            worker.stop(why)
        if tasks := [worker.task for worker in family if worker.task]:
            await asyncio.wait(tasks)

    async def finished(self, run_id: str) -> Run:
        while (worker := self.workers.get(run_id)) and worker.task:
            await asyncio.wait([worker.task])
        return self.find(run_id)

    def ancestors(self, parent: str | None) -> tuple[str, ...]:
        above = self._journal.get(Run, parent, skip=BULKY_FIELDS) if parent else None
        return (above.id, *self.ancestors(above.parent)) if above else ()

    async def _continue(self, run: Run, caller: Caller, prompt: str | None, *, probe: bool) -> Run:
        caller.check_scope(run.scope)
        if run.kind == "review" and prompt:
            message = f"{run.id} declared a verdict, which must stay as it was."
            raise Refusal("REVIEW_IS_CLOSED", message, f"routedeck review {run.subject}")
        owner = self.workers[run.id].caller if run.id in self.workers else caller
        task = run.task
        if caller.run:
            task = replace(task, data_class=strictest(task.data_class, caller.run.task.data_class))
        choice = Choice(owner.catalog(), task, _checked(run.scope), pin_of(run))
        if choice.routes[0].identity != run.route.identity:
            message = f"Route {run.route.id} now leads elsewhere than when {run.id} began."
            raise Refusal("ROUTE_CHANGED", message, "Delegate anew, or restore the route.")
        selection = await self._qualifier.choose(choice, caller, probe=probe)

        run = self.find(run.id)
        if (run.state == "PLANNED") != (prompt is None):
            raise Refusal("RUN_CHANGED", f"{run.id} became {run.state} meanwhile.", "Try again.")
        worker = self.workers.get(run.id) or self._hire(run, caller, choice)
        if prompt is None:
            worker.prompts.extend(run.pending)
        else:
            worker.prompts.append(prompt)
        again = {"state": "QUEUED", "finished_at": None, "reason": None}
        worker.change(
            "run.continued",
            pending=(*run.pending, caller.redact(prompt)) if prompt else run.pending,
            task=choice.demand.task,
            **_grounds(selection),
            **({} if run.active else again | {"message": None, "hint": None}),
        )
        worker.work()
        return worker.run

    def _hire(self, run: Run, caller: Caller, choice: Choice) -> Worker:
        worker = Worker(self._shop, run, caller, choice.catalog, self.ancestors(run.parent))
        self.workers[run.id] = worker
        return worker

    def _forget(self, worker: Worker) -> None:
        self.workers.pop(worker.run.id, None)


def pin_of(run: Run) -> Pin:
    return Pin(route=run.route.id, model=run.route.model, effort=run.route.effort)


def _grounds(selection: Selection) -> dict[str, Any]:
    chosen = selection.usable[0]
    assert chosen.evidence
    return {
        "route": chosen.route,
        "evidence_id": chosen.evidence.id,
        "attestation_ids": tuple(attestation.id for attestation in chosen.attestations),
    }


def _check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise BadInput("INVALID_PROMPT", "The prompt is empty.")
    if len(prompt) > LONGEST_PROMPT:
        message = f"The prompt is longer than {LONGEST_PROMPT:,} characters."
        raise BadInput("INVALID_PROMPT", message, "Put the material in a file, and name the file.")


def _checked(scope: Scope) -> Scope:
    folder = Path(scope.cwd)
    if not folder.is_absolute() or not folder.is_dir():
        raise BadInput("INVALID_FOLDER", f"{scope.cwd} is not an existing folder.")
    offered = tools_for(scope.permission)
    if beyond := sorted((scope.tools or set()) - set(offered)):
        raise Refusal(
            "INVALID_TOOL_FILTER",
            f"A {scope.permission} child has no tool {', '.join(beyond)}.",
            f"It has {', '.join(offered)}." + " Writing needs --permission." * (not scope.writes),
        )
    return replace(scope, cwd=str(folder.resolve()))
