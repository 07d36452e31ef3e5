"""Validates, routes and records new runs and follow-ups, and hands them to workers."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import History, pending_prompts, with_originals
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.common.schema_validation import check_schema
from routedeck.core.engine.common.validation import (
    check_prompt,
    checked_scope,
    excerpt_of,
    read_images,
)
from routedeck.core.engine.probing.prober import Prober
from routedeck.core.engine.runs.checks import failure_report, validate_checks
from routedeck.core.engine.runs.full_diff import prompt_at
from routedeck.core.engine.runs.handover import moved
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.runs.spec import RunSpec
from routedeck.core.engine.runs.turn_end import with_problem
from routedeck.core.engine.runs.worktrees import check_recordable, check_unused, new_work
from routedeck.core.journal.ids import check_chosen_id, check_id_unused, new_id
from routedeck.core.journal.project_settings import Project
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.routes import Evidence, Route
from routedeck.core.model.records.runs import Routing, Run, Scope
from routedeck.core.model.requests import Delegate, Fork, NewRun, Resume, Send
from routedeck.core.roles.library import RoleLibrary, with_role
from routedeck.core.routing.route_query import RouteQuery, on_route
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.evidence import validity
from routedeck.core.rules.prompts import with_objective

_MOVED = "\n\nYou now work in {}, a copy of {}. Change files only in the copy."


class Prepared(NamedTuple):
    """A request that is valid and has a route. Nothing of it is recorded or on the disk yet."""

    spec: RunSpec
    choice: RouteQuery
    route: Route
    caller: Caller
    needs_worktree: bool


class _WriterOptions(NamedTuple):
    checks: tuple[str, ...] | None
    worktree: bool = False
    setup: tuple[str, ...] = ()


class Dispatcher:
    def __init__(
        self, home: Home, journal: JournalWriter, prober: Prober, runs: RunRegistry
    ) -> None:
        self._home, self._journal, self._prober = home, journal, prober
        self._runs, self._budget_guard = runs, runs.budget_guard

    async def prepare(
        self, request: Delegate | Fork, caller: Caller, run_id: str | None = None
    ) -> Prepared:
        """Validates a request and chooses its route, which may take a probe. `start` follows."""
        check_prompt(request.prompt)
        check_chosen_id(self._journal, request.id)
        spec = RunSpec(
            id=run_id or request.id or new_id(self._journal, "run"),
            kind="delegate",
            prompt=request.prompt,
            excerpt=request.prompt,
            intent=request.intent,
            budget=request.budget,
            under=caller.run and caller.run.id,
        )
        if isinstance(request, Fork):
            spec, choice, options = await self._prepare_fork(spec, request, caller)
        else:
            spec, choice, options = await self._prepare_delegate(spec, request, caller)
        spec = replace(
            spec,
            kind="delegate" if choice.scope.has_tools else "ask",
            check_commands=options.checks,
            setup_commands=options.setup,
        )
        route = choice.selection(self._journal).chosen().route
        return Prepared(spec, choice, route, caller, options.worktree)

    async def start(
        self, prepared: Prepared, *, batch: str | None = None, workflow: str | None = None
    ) -> Run:
        async with self.staged(prepared) as spec:
            spec = replace(spec, batch=batch, workflow=workflow)
            return self.launch(spec, prepared.choice, prepared.caller)

    @contextlib.asynccontextmanager
    async def staged(self, prepared: Prepared, like: str | None = None) -> AsyncIterator[RunSpec]:
        """Makes the worktree, if any, and sees that the checks can start. The block launches it.

        The worktree gets the files of the run `like`, and is removed if the block fails.
        """
        spec, caller, scope = prepared.spec, prepared.caller, prepared.choice.scope
        store, folder = self._home.changes_folder(spec.id), scope.cwd
        async with contextlib.AsyncExitStack() as held:
            held.enter_context(self._runs.reserved(spec.id))
            check_id_unused(self._journal, spec.id)
            if scope.writes:
                check_unused(store)
            if prepared.needs_worktree:
                workspace = ChangeTracker(store, caller.env)
                like = like or spec.merges_into
                base = self._home.changes_folder(like) if like else None
                making = new_work(store, partial(workspace.make_worktree, Path(scope.cwd), base))
                folder = str(await held.enter_async_context(making))
                where = _MOVED.format(folder, scope.cwd) if spec.forked_from else ""
                spec = replace(spec, worktree=folder, prompt=spec.prompt + where)
                if left_out := ", ".join(workspace.left_out):
                    caller.notify(
                        f"Too large to copy, unless .worktreeinclude lists it: {left_out}"
                    )
            # Setup may install what a check needs, so then the worker looks after it has run.
            if spec.check_commands and not spec.setup_commands:
                await self._runs.checks.require_startable(spec.check_commands, folder, caller)
            if spec.forked_from and self._runs.get_available(spec.forked_from).forgotten:
                raise Refusal("NOTHING_TO_FORK", f"{spec.forked_from} was forgotten meanwhile.")
            yield spec

    def launch(self, spec: RunSpec, choice: RouteQuery, caller: Caller) -> Run:
        """Records the run and hands it to a worker. It may be part of the caller's transaction."""
        self._runs.check_still_wanted(caller)
        check_id_unused(self._journal, spec.id)
        run = spec.new_run(choice, choice.selection(self._journal), caller)
        if run.workflow:
            self._budget_guard.check_plan(run.workflow, more_children=not spec.continues)
        for number, image in enumerate(spec.images):
            self._home.image_folder(run.id).mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._home.image_folder(run.id) / str(number)).write_bytes(image.data)
        # Masked before it is cut, or half a secret could be left.
        excerpt = excerpt_of(self._journal.masker.mask(spec.excerpt or spec.prompt))
        run = replace(run, excerpt=excerpt, repository=choice.repository(self._journal))
        run = self._journal.add("run.accepted", run)
        if not spec.plan_only:
            worker = self._runs.create_worker(run, caller, choice)
            earlier = self._runs.workers.get(run.continues or "")
            if earlier and earlier.run.route.id == run.route.id:
                worker.take_over(earlier)
            worker.work()
        return run

    async def _prepare_delegate(
        self, spec: RunSpec, asked: Delegate, caller: Caller
    ) -> tuple[RunSpec, RouteQuery, _WriterOptions]:
        request, levels = with_role(asked, self._home)
        scope = checked_scope(request.scope)
        caller.check_scope(scope, reads=request.images)
        options = await self._writer_options(request, scope, caller)
        spec = replace(
            spec,
            prompt=with_objective(request.prompt, request.objective, request.acceptance),
            intent=request.intent,
            objective=request.objective,
            acceptance=request.acceptance,
            role=request.role,
            persona=request.persona,
            schema=request.schema,
            images=tuple(read_images(request.images)),
            max_rounds=request.max_rounds,
            budget=request.budget,
            levels=levels,
            avoid_provider=request.avoid_provider,
            plan_only=request.plan_only,
        )
        self._budget_guard.check_day(catalog := caller.catalog())
        request = replace(request, scope=scope, task=caller.raise_data_class(request.task))
        choice = RouteQuery.of_request(catalog, request, spec.id)
        await check_schema(request.schema)
        await self._prober.choose(choice, caller, probe=request.probe)
        return spec, choice, options

    async def _prepare_fork(
        self, spec: RunSpec, request: Fork, caller: Caller
    ) -> tuple[RunSpec, RouteQuery, _WriterOptions]:
        source = self._runs.get_available(request.source)
        finished = source.turns - (source.state == "RUNNING")
        check_allowed(source, "fork")
        scope = self.scope_of(request)
        if scope.writes and source.role and RoleLibrary(self._home).is_read_only(source.role):
            message = f"{source.id} has the read-only role {source.role}."
            raise Refusal("ROLE_IS_READ_ONLY", message, "Start a new run.")
        if scope.writes and source.live_worktree:
            message = f"{source.id} has a worktree, which two writers cannot share."
            raise Refusal(
                "FOLDER_BUSY",
                message,
                Hint.of("Apply it first, or use ", option("permission", "readonly"), "."),
            )
        # The fork learns all that its source had seen.
        caller.check_scope(replace(source.scope, permission="readonly"))
        caller.check_scope(scope)
        options = await self._writer_options(request, scope, caller, source)
        source = replace(source, masks_allowed=source.masks_allowed or request.allow_masked)
        choice = await self.requalify(
            replace(source, scope=scope, budget=request.budget), caller, caller, probe=request.probe
        )
        source = with_originals(
            self._journal, source, "objective", "acceptance", "persona", "schema"
        )
        spec = replace(
            spec,
            objective=source.objective,
            acceptance=source.acceptance,
            role=source.role,
            persona=source.persona,
            schema=source.schema,
            masks_allowed=source.masks_allowed,
            max_rounds=source.max_rounds,
            levels=source.levels,
            under=spec.under or source.id,
            forked_from=source.id,
            forked_at=finished,
            worktree=source.live_worktree,
        )
        return spec, choice, options

    def scope_of(self, request: Delegate | Fork) -> Scope:
        """The scope that the new run would get."""
        if isinstance(request, Delegate):
            return checked_scope(with_role(request, self._home)[0].scope)
        scope = self._runs.get_available(request.source).scope
        return replace(scope, permission=request.permission or scope.permission)

    def project_of(self, scope: Scope, caller: Caller) -> Project:
        return Project(caller.catalog().config, self._home, self._journal, scope.cwd)

    async def _writer_options(
        self, request: NewRun, scope: Scope, caller: Caller, source: Run | None = None
    ) -> _WriterOptions:
        """Takes each option from the request, else a fork's source, else the project."""
        checks = request.checks
        if checks is not None:
            validate_checks(checks, caller)
        if not scope.writes:
            if request.worktree or (checks and not request.review):
                what = "A worktree is" if request.worktree else "A check without a review is"
                raise BadInput(
                    "INVALID_INPUT",
                    f"{what} for a writer.",
                    Hint.of("Add ", option("permission", "edit"), "."),
                )
            return _WriterOptions(checks)
        project, worktree = self.project_of(scope, caller), request.worktree
        if worktree is None:
            # A child cannot apply a worktree, so its helpers write where it will see their work.
            worktree = not caller.is_child and project.wants("worktree")
        if not worktree:
            await check_recordable(Path(scope.cwd), caller)
        if checks is None and source and source.check_commands is not None:
            checks = self._runs.checks.commands_of(source, "check_commands", caller)
        if checks is None:
            checks = project.commands("check") or None
        return _WriterOptions(checks, worktree, project.commands("setup") if worktree else ())

    async def send(
        self, request: Send, caller: Caller, recheck: Callable[[], None] | None = None
    ) -> Run:
        """Queues a follow-up. `recheck` may still refuse it, once nothing more is awaited."""
        run, prompt = self._runs.get_available(request.id), request.prompt
        if request.route == run.route.id:
            request = replace(request, route=None)
        elif request.route:
            self._check_can_hand_over(
                replace(run, masks_allowed=run.masks_allowed or request.allow_masked)
            )
        only_chooses = (request.route or request.on_limit) and not (prompt.strip() or request.at)
        if only_chooses and run.pending and run.state != "RUNNING":
            check_allowed(run, "handover")
            return await self._continue(run, caller, None, request, recheck)
        check_prompt(prompt)
        if not request.route:
            check_allowed(run, "send")
        if request.at is not None:
            workspace = ChangeTracker(self._home.changes_folder(run.thread_id), caller.env)
            prompt = prompt_at(workspace, run, request.at, prompt)
        if run.check_state == "failed" and not run.active:
            prompt += failure_report(run.checks)
        return await self._continue(run, caller, prompt, request, recheck)

    async def resume(self, request: Resume, caller: Caller) -> Run:
        run = self._runs.get_available(request.id)
        check_allowed(run, "resume")
        pending_prompts(self._journal, run)
        if run.limit and (run.on_limit or caller.catalog().limits.on_limit) == "ask":
            run = replace(run, on_limit="wait")
        return await self._continue(run, caller, None, request)

    def _check_can_hand_over(self, run: Run) -> None:
        check_allowed(run, "handover")
        worker = self._runs.workers.get(run.id)
        if worker and worker.task and not worker.limits.waiting:
            raise Refusal("RUN_IS_ACTIVE", f"{run.id} is working.", Fix("wait", run.id))
        History(self._journal, run).exchanges()

    async def requalify(
        self, run: Run, caller: Caller, owner: Caller, *, probe: bool, route: str | None = None
    ) -> RouteQuery:
        """Checks that a run may continue on its own route, or on this one. Probes if needed."""
        caller.check_scope(checked_scope(run.scope))
        # A reader that was forked from a writer works in that one's worktree.
        if run.live_worktree and not Path(run.folder).is_dir():
            message = f"{run.id} cannot continue: the worktree that it worked in is gone."
            raise Refusal("RUN_IS_CLOSED", message, "Start a new run.")
        self._budget_guard.check_day(catalog := owner.catalog())
        self.check_originals(run)
        if validity(self._journal.get(Evidence, run.evidence_id), now()) == "altered":
            message = f"The probe result that allowed {run.id} to start was altered."
            raise Refusal("EVIDENCE_MUTATED", message, Fix("verify"))
        run = replace(run, task=caller.raise_data_class(run.task))
        choice = RouteQuery.of_run(catalog, run, route)
        await self._prober.choose(choice, caller, probe=probe)
        return choice

    def check_originals(self, run: Run) -> None:
        """Refuses if the run's next session could only be given masked text."""
        with_originals(self._journal, run, "persona", "schema")
        worker = self._runs.workers.get(run.id)
        if not (run.session_id or (worker and worker.session.warm)):
            History(self._journal, run, run.turns - (run.state == "RUNNING")).exchanges()

    async def _continue(
        self,
        run: Run,
        caller: Caller,
        prompt: str | None,
        request: Send | Resume,
        recheck: Callable[[], None] | None = None,
    ) -> Run:
        run = replace(run, masks_allowed=run.masks_allowed or request.allow_masked)
        route = request.route if isinstance(request, Send) else None
        if isinstance(request, Send) and request.on_limit:
            run = replace(run, on_limit=request.on_limit)
        owner = self._runs.workers[run.id].caller if run.id in self._runs.workers else caller
        # A child's environment is restricted, and an agent may not set that of another's run.
        is_own = (caller.run and caller.run.id, caller.origin) == (run.parent, run.origin)
        sender = caller if caller.is_operator or is_own else owner
        owner = dataclasses.replace(owner, env=sender.env, catalog=cache(sender.catalog))
        self._budget_guard.check_run(run, owner.catalog())
        if caller.run:
            self._budget_guard.check_chargeable(run, caller.run)
        checks = None
        if run.scope.writes and run.check_commands is None:
            checks = self.project_of(run.scope, owner).commands("check") or None
        elif run.scope.writes:
            self._runs.checks.commands_of(run, "check_commands", owner)  # Raises if one is lost.
        choice = await self.requalify(run, caller, owner, probe=request.probe, route=route)

        self._runs.check_still_wanted(caller)
        if recheck:
            recheck()
        before, run = run, self._runs.get_available(run.id)
        marks = [(one.id, one.route.id, one.fate, one.state == "PLANNED") for one in (run, before)]
        if marks[0] != marks[1] or run.forgotten or (prompt is None and not run.pending):
            raise Refusal("RUN_CHANGED", f"{before.id} has changed meanwhile.", "Try again.")
        if route:
            self._check_can_hand_over(replace(run, masks_allowed=before.masks_allowed))
        steer = prompt if isinstance(request, Send) and request.now and run.active else None
        if run.limit and run.state != "RUNNING":
            steer = prompt  # It goes with the turn that the limit holds up.
        with self._journal.transaction():
            chosen = choice.selection(self._journal).chosen()
            worker = self._runs.workers.get(run.id) or self._runs.create_worker(run, caller, choice)
            pending = pending_prompts(self._journal, run)
            if route:
                worker.session.release()
                run = moved(self._journal, replace(run, masks_allowed=before.masks_allowed), chosen)
                pending = run.pending
                run = replace(
                    with_problem(run, None),
                    routing=Routing(routed_by="CALLER_SUPPLIED", avoid=run.routing.avoid),
                )
            close_questions(self._journal, run.id, None)
            if steer:
                pending = worker.steering.placed(pending, steer, queued=run.state != "RUNNING")
            elif prompt:
                pending = (*pending, prompt)
            run = replace(
                on_route(run, chosen),
                on_limit=before.on_limit,
                pending=pending,
                masks_allowed=before.masks_allowed,
                task=choice.requirements.task,
                check_commands=checks if run.check_commands is None else run.check_commands,
                steered_by_agent=run.steered_by_agent or not caller.is_operator,
            )
            if not run.active:
                run = with_problem(run, None)
                run = replace(run, state="QUEUED", finished_at=None, fate=None, decision=None)
            worker.change("run.continued", run)
        worker.choice = choice
        worker.use_environment_of(sender)
        if steer:
            worker.steer(steer)
        worker.work()
        return worker.run
