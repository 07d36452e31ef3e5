"""Accepts work for children: checks it, routes it, records it and hands it to a worker."""

import asyncio
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from routedeck.core.backend import Image
from routedeck.core.choosing import Choice
from routedeck.core.clock import now
from routedeck.core.engine.approvals import Approvals
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.closing import close_attachment, hold_unstarted
from routedeck.core.engine.conversation import Conversations
from routedeck.core.engine.ids import check_chosen_id, new_id
from routedeck.core.engine.intake import check_prompt, check_schema, checked_scope, read_images
from routedeck.core.engine.qualifier import Qualifier
from routedeck.core.engine.recorder import Outbox
from routedeck.core.engine.slots import Slots
from routedeck.core.engine.worker import Worker, Workshop
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Problem, Refusal
from routedeck.core.processes import ProcessId
from routedeck.core.records import Run
from routedeck.core.requests import Delegate, Fork, Resume, Send
from routedeck.core.roles.library import Library, with_role
from routedeck.core.rules.briefs import with_objective
from routedeck.core.rules.endings import CANCELLED
from routedeck.core.rules.routing import Selection

_EXCERPT = 120


class Runs:
    def __init__(
        self,
        journal: Journal,
        qualifier: Qualifier,
        conversations: Conversations,
        approvals: Approvals,
    ) -> None:
        self.workers: dict[str, Worker] = {}
        self.slots = Slots()
        self._journal = journal
        self._home = conversations.home
        self._qualifier = qualifier
        self._shop = Workshop(
            journal, Outbox(journal), self.slots, approvals, conversations, self._forget
        )

    def find(self, run_id: str) -> Run:
        worker = self.workers.get(run_id)
        if run := worker.run if worker else self._journal.get(Run, run_id):
            return run
        raise Refusal(
            "UNKNOWN_ASSIGNMENT",
            f'routedeck has no run "{run_id}" of its own.',
            "`routedeck runs` lists them. The harness's are view-only.",
        )

    def free(self, run_id: str) -> Run:
        """The run, unless a person has its session open in the agent's own interface."""
        run = self.find(run_id)
        if run.attached_to and ProcessId(*run.attached_to).find():
            message = f"{run.id} is open in the agent's own interface."
            raise Refusal("RUN_IS_ATTACHED", message, "Leave that first.")
        return close_attachment(self._journal, run)

    async def delegate(self, asked: Delegate, caller: Caller) -> Run:
        check_prompt(asked.prompt)
        check_chosen_id(self._journal, asked.id)
        request, levels = with_role(asked, self._home)
        scope = checked_scope(request.scope)
        caller.check_scope(scope, reads=request.images)
        images = read_images(request.images)
        await check_schema(request.schema)
        request = replace(request, scope=scope, task=caller.bound(request.task))
        choice = Choice.of_request(caller.catalog(), request)
        selection = await self._qualifier.choose(choice, caller, probe=request.probe)
        labels = {name: getattr(request, name) for name in ("intent", "objective", "persona")}
        return self.launch(
            with_objective(request.prompt, request.objective),
            choice,
            selection,
            caller,
            id=self._id(request.id),
            kind="delegate" if scope.has_tools else "ask",
            under=caller.run and caller.run.id,
            role=request.role,
            schema=request.schema,
            excerpt=asked.prompt,
            images=images,
            levels=levels,
            **{name: text and caller.redact(text) for name, text in labels.items()},
        )

    async def fork(self, request: Fork, caller: Caller) -> Run:
        check_prompt(request.prompt)
        check_chosen_id(self._journal, request.id)
        source = self.free(request.source)
        finished = source.turns - (source.state == "RUNNING")
        if not finished:
            message = f"{source.id} has no finished turn to start from."
            raise Refusal("NOTHING_TO_FORK", message, f"routedeck wait {source.id}")
        scope = replace(source.scope, permission=request.permission or source.scope.permission)
        if scope.writes and source.role and Library(self._home).is_read_only(source.role):
            message = f"{source.id} has the read-only role {source.role}."
            raise Refusal("ROLE_IS_READ_ONLY", message, "Delegate anew.")
        # The fork learns all that its source had seen.
        caller.check_scope(replace(source.scope, permission="readonly"))
        choice = await self.requalify(
            replace(source, scope=scope), caller, caller, probe=request.probe
        )
        return self.launch(
            request.prompt,
            choice,
            choice.selection(self._journal),
            caller,
            id=self._id(request.id),
            kind="delegate" if scope.has_tools else "ask",
            under=source.id,
            forked_from=source.id,
            forked_at=finished,
            intent=request.intent and caller.redact(request.intent),
            levels=source.levels,
            **{name: getattr(source, name) for name in ("role", "objective", "persona", "schema")},
        )

    def launch(
        self,
        prompt: str,
        choice: Choice,
        selection: Selection,
        caller: Caller,
        *,
        excerpt: str | None = None,
        images: Sequence[Image] = (),
        levels: int | None = None,
        **fields: Any,
    ) -> Run:
        """The run is in the journal before anything is sent."""
        recorded = caller.redact(prompt)
        opening = caller.redact(excerpt) if excerpt else recorded
        run = Run(
            state="QUEUED",
            created_at=now(),
            task=choice.demand.task,
            scope=choice.scope,
            routing=selection.routing,
            prompt=recorded,
            pending=(recorded,),
            excerpt=" ".join(opening.lstrip()[: _EXCERPT * 4].split())[:_EXCERPT],
            parent=caller.run and caller.run.id,
            levels=caller.levels_for_child(choice.catalog.limits.max_depth, levels),
            images=tuple(image.media_type for image in images),
            **_grounds(selection),
            **fields,
        )
        for number, image in enumerate(images):
            self._home.image_folder(run.id).mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._home.image_folder(run.id) / str(number)).write_bytes(image.data)
        worker = self._hire(self._journal.add("run.accepted", run), caller, choice)
        worker.prompts.append(prompt)
        worker.work()
        return run

    async def send(self, request: Send, caller: Caller) -> Run:
        check_prompt(request.prompt)
        run = self.free(request.id)
        if run.state == "PLANNED":
            message = f"{run.id} has a turn that never started."
            raise Refusal("RUN_NOT_STARTED", message, f"routedeck resume {run.id}")
        if run.kind == "review":
            message = f"{run.id} declared a verdict, which must stay as it was."
            raise Refusal("REVIEW_IS_CLOSED", message, f"routedeck review {run.subject}")
        return await self._continue(run, caller, request.prompt, probe=request.probe)

    async def resume(self, request: Resume, caller: Caller) -> Run:
        run = self.free(request.id)
        if run.state != "PLANNED":
            raise Refusal(
                "NOTHING_TO_RESUME",
                f"{run.id} is {run.state}. Only work that never started is resumed.",
                f'To go on from where it is: routedeck send {run.id} "…"',
            )
        return await self._continue(run, caller, None, probe=request.probe)

    async def requalify(self, run: Run, caller: Caller, owner: Caller, *, probe: bool) -> Choice:
        """A run goes on only where it began, and only on current evidence."""
        caller.check_scope(checked_scope(run.scope))
        choice = Choice.of_run(owner.catalog(), replace(run, task=caller.bound(run.task)))
        if choice.routes[0].identity != run.route.identity:
            message = f"Route {run.route.id} now leads elsewhere than when {run.id} began."
            raise Refusal("ROUTE_CHANGED", message, "Delegate anew, or restore the route.")
        await self._qualifier.choose(choice, caller, probe=probe)
        return choice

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
        owner = self.workers[run.id].caller if run.id in self.workers else caller
        choice = await self.requalify(run, caller, owner, probe=probe)

        run = self.free(run.id)
        if (run.state == "PLANNED") != (prompt is None):
            raise Refusal("RUN_CHANGED", f"{run.id} became {run.state} meanwhile.", "Try again.")
        worker = self.workers.get(run.id) or self._hire(run, caller, choice)
        again = dict.fromkeys(("finished_at", "reason", "message", "hint")) | {"state": "QUEUED"}
        worker.change(
            "run.continued",
            pending=(*run.pending, caller.redact(prompt)) if prompt else run.pending,
            task=choice.demand.task,
            **_grounds(choice.selection(self._journal)),
            **({} if run.active else again),
        )
        worker.choice = choice
        worker.prompts.extend([prompt] if prompt else run.pending)
        worker.work()
        return worker.run

    def _id(self, chosen: str | None) -> str:
        # Checked again, since another request may have taken it during a probe.
        check_chosen_id(self._journal, chosen)
        return chosen or new_id(self._journal, "run")

    def _hire(self, run: Run, caller: Caller, choice: Choice) -> Worker:
        worker = Worker(self._shop, run, caller, choice, self.ancestors(run.parent))
        self.workers[run.id] = worker
        return worker

    def _forget(self, worker: Worker) -> None:
        self.workers.pop(worker.run.id, None)


def _grounds(selection: Selection) -> dict[str, Any]:
    chosen = selection.chosen()
    assert chosen.evidence
    return {
        "route": chosen.route,
        "evidence_id": chosen.evidence.id,
        "attestation_ids": tuple(attestation.id for attestation in chosen.attestations),
    }
