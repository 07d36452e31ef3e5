"""Accepts work for children: checks it, routes it, records it and hands it to a worker."""

import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Fix, Hint, option
from routedeck.core.base.home import Home
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import History, originals_of, pending_prompts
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
from routedeck.core.engine.runs.registry import RunRegistry
from routedeck.core.engine.runs.worktrees import check_recordable, check_unused, new_work
from routedeck.core.journal.ids import check_chosen_id, new_id
from routedeck.core.journal.project_settings import Project
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import Image
from routedeck.core.model.records import Evidence, Route, Run, Scope
from routedeck.core.model.requests import Delegate, Fork, NewRun, Resume, Send
from routedeck.core.model.usage import Budget
from routedeck.core.roles.library import RoleLibrary, with_role
from routedeck.core.routing.route_query import RouteQuery, routing_fields
from routedeck.core.rules.actions import check_allowed
from routedeck.core.rules.evidence import validity
from routedeck.core.rules.prompts import with_objective

BeforeLaunch = Callable[[RouteQuery, Route], Awaitable[None]]
_INSTRUCTIONS = ("role", "objective", "acceptance", "persona", "schema", "max_rounds")
_TAKEN_AS_ASKED = (*_INSTRUCTIONS, "intent", "budget")
_MOVED = "\n\nYou now work in {}, a copy of {}. Change files only in the copy."


class WriterOptions(NamedTuple):
    checks: tuple[str, ...] | None
    worktree: bool = False
    setup: tuple[str, ...] = ()


class Dispatcher:
    def __init__(
        self, home: Home, journal: JournalWriter, prober: Prober, runs: RunRegistry
    ) -> None:
        self._home, self._journal, self._prober = home, journal, prober
        self._runs, self._budget_guard = runs, runs.budget_guard

    async def start(
        self, request: Delegate | Fork, caller: Caller, before_launch: BeforeLaunch | None = None
    ) -> Run:
        if isinstance(request, Fork):
            return await self.fork(request, caller, before_launch=before_launch)
        return await self.delegate(request, caller, before_launch=before_launch)

    async def delegate(
        self,
        asked: Delegate,
        caller: Caller,
        *,
        before_launch: BeforeLaunch | None = None,
        **fields: Any,
    ) -> Run:
        check_prompt(asked.prompt)
        check_chosen_id(self._journal, asked.id)
        request, levels = with_role(asked, self._home)
        scope = checked_scope(request.scope)
        caller.check_scope(scope, reads=request.images)
        options = await self._writer_options(request, scope, caller)
        images, catalog = read_images(request.images), caller.catalog()
        self._budget_guard.check_day(catalog)
        run_id = fields.pop("id", None) or request.id or new_id(self._journal, "run")
        request = replace(request, scope=scope, task=caller.raise_data_class(request.task))
        choice = RouteQuery.of_request(catalog, request, run_id)
        store = self._home.changes_folder(run_id)
        async with contextlib.AsyncExitStack() as held:
            held.enter_context(self._runs.reserved(run_id))
            if scope.writes:
                check_unused(store)
            await check_schema(request.schema)
            selection = await self._prober.choose(choice, caller, probe=request.probe)
            if before_launch:
                await before_launch(choice, selection.chosen().route)
            fields |= await self._prepare_folder(options, store, scope, caller, held)
            check_chosen_id(self._journal, request.id)
            return self.launch(
                with_objective(request.prompt, request.objective, request.acceptance),
                choice,
                caller,
                id=run_id,
                kind="delegate" if scope.has_tools else "ask",
                under=caller.run and caller.run.id,
                excerpt=asked.prompt,
                images=images,
                levels=levels,
                avoid=request.avoid_provider,
                plan_only=request.plan_only,
                **{name: getattr(request, name) for name in _TAKEN_AS_ASKED},
                **fields,
            )

    async def fork(
        self, request: Fork, caller: Caller, *, before_launch: BeforeLaunch | None = None
    ) -> Run:
        check_prompt(request.prompt)
        check_chosen_id(self._journal, request.id)
        source = self._runs.get_available(request.source)
        finished = source.turns - (source.state == "RUNNING")
        check_allowed(source, "fork")
        scope = self.scope_of(request)
        if scope.writes and source.role and RoleLibrary(self._home).is_read_only(source.role):
            message = f"{source.id} has the read-only role {source.role}."
            raise Refusal("ROLE_IS_READ_ONLY", message, "Delegate anew.")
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
        if before_launch:
            await before_launch(choice, choice.selection(self._journal).chosen().route)
        run_id = request.id or new_id(self._journal, "run")
        store = self._home.changes_folder(run_id)
        async with contextlib.AsyncExitStack() as held:
            held.enter_context(self._runs.reserved(run_id))
            check_chosen_id(self._journal, request.id)
            if scope.writes:
                check_unused(store)
            fields = originals_of(self._journal, source, *_INSTRUCTIONS, "levels", "masks_allowed")
            fields["worktree"] = source.live_worktree
            fields |= await self._prepare_folder(options, store, scope, caller, held)
            check_chosen_id(self._journal, request.id)
            if self._runs.get_available(source.id).forgotten:
                raise Refusal("NOTHING_TO_FORK", f"{source.id} was forgotten meanwhile.")
            moved = _MOVED.format(fields["worktree"], scope.cwd) if options.worktree else ""
            return self.launch(
                request.prompt + moved,
                choice,
                caller,
                id=run_id,
                kind="delegate" if scope.has_tools else "ask",
                under=(caller.run or source).id,
                forked_from=source.id,
                forked_at=finished,
                excerpt=request.prompt,
                budget=request.budget,
                intent=request.intent,
                **fields,
            )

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
    ) -> WriterOptions:
        """What the request says, and otherwise a fork's source, and otherwise the project."""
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
            return WriterOptions(checks)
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
        return WriterOptions(checks, worktree, project.commands("setup") if worktree else ())

    async def _prepare_folder(
        self,
        options: WriterOptions,
        store: Path,
        scope: Scope,
        caller: Caller,
        held: contextlib.AsyncExitStack,
    ) -> dict[str, Any]:
        """Make the worktree, if any, and see that the checks can start. Gives the run's fields."""
        fields: dict[str, Any] = {
            "check_commands": options.checks,
            "setup_commands": options.setup,
        }
        if options.worktree:
            workspace = ChangeTracker(store, caller.env)
            making = new_work(store, partial(workspace.make_worktree, Path(scope.cwd)))
            fields["worktree"] = str(await held.enter_async_context(making))
            if left_out := ", ".join(workspace.left_out):
                caller.notify(f"Too large to copy, unless .worktreeinclude lists it: {left_out}")
        # Setup may install what a check needs, so then the worker looks after it has run.
        if options.checks and not options.setup:
            folder = fields.get("worktree", scope.cwd)
            await self._runs.checks.require_startable(options.checks, folder, caller)
        return fields

    def launch(
        self,
        prompt: str,
        choice: RouteQuery,
        caller: Caller,
        *,
        continues: Run | None = None,
        excerpt: str | None = None,
        images: Sequence[Image] = (),
        levels: int | None = None,
        avoid: str | None = None,
        plan_only: bool = False,
        **fields: Any,
    ) -> Run:
        """The run is in the journal before anything is sent."""
        self._runs.check_still_wanted(caller)
        selection = choice.selection(self._journal)
        fields.setdefault("routing", replace(selection.routing, avoid=avoid))
        fields["budget"] = fields.get("budget", Budget()).or_else(choice.catalog.config.budgets.run)
        fields.setdefault("workflow", caller.run and caller.run.workflow)
        if fields["workflow"]:
            self._budget_guard.check_plan(fields["workflow"], more_children=not continues)
        if continues:
            fields |= {"continues": continues.id, "thread": continues.thread_id}
            fields |= {
                name: getattr(continues, name)
                for name in ("session_id", "files", "changed_files", "diff", "snapshot", "ignored")
            }
        run = Run(
            state="PLANNED" if plan_only else "QUEUED",
            created_at=now(),
            task=choice.demand.task,
            scope=choice.scope,
            prompt=prompt,
            pending=(prompt,),
            # Masked before it is cut, or half a secret could be left.
            excerpt=excerpt_of(self._journal.masker.mask(excerpt or prompt)),
            parent=caller.run and caller.run.id,
            origin=caller.origin,
            levels=caller.levels_for_child(choice.catalog.limits.max_depth, levels),
            images=tuple(image.media_type for image in images),
            **routing_fields(selection.chosen()),
            **fields,
        )
        for number, image in enumerate(images):
            self._home.image_folder(run.id).mkdir(mode=0o700, parents=True, exist_ok=True)
            (self._home.image_folder(run.id) / str(number)).write_bytes(image.data)
        run = self._journal.add("run.accepted", run)
        if not plan_only:
            worker = self._runs.create_worker(run, caller, choice)
            if earlier := continues and self._runs.workers.get(continues.id):
                worker.take_over(earlier)
            worker.work()
        return run

    async def send(self, request: Send, caller: Caller) -> Run:
        check_prompt(request.prompt)
        run = self._runs.get_available(request.id)
        check_allowed(run, "send")
        prompt = request.prompt
        if run.check_state == "failed" and not run.active:
            prompt += failure_report(run.checks)
        return await self._continue(run, caller, prompt, request)

    async def resume(self, request: Resume, caller: Caller) -> Run:
        run = self._runs.get_available(request.id)
        check_allowed(run, "resume")
        pending_prompts(self._journal, run)
        return await self._continue(run, caller, None, request)

    async def requalify(
        self, run: Run, caller: Caller, owner: Caller, *, probe: bool
    ) -> RouteQuery:
        """A run goes on only where it began, and only on current evidence."""
        caller.check_scope(checked_scope(run.scope))
        # A reader that was forked from a writer works in that one's worktree.
        if run.live_worktree and not Path(run.folder).is_dir():
            message = f"{run.id} cannot go on: the worktree that it worked in is gone."
            raise Refusal("RUN_IS_CLOSED", message, "Delegate anew.")
        self._budget_guard.check_day(catalog := owner.catalog())
        self.check_originals(run)
        if validity(self._journal.get(Evidence, run.evidence_id), now()) == "altered":
            message = f"The evidence that {run.id} rests on was altered."
            raise Refusal("EVIDENCE_MUTATED", message, Fix("verify"))
        choice = RouteQuery.of_run(catalog, replace(run, task=caller.raise_data_class(run.task)))
        await self._prober.choose(choice, caller, probe=probe)
        return choice

    def check_originals(self, run: Run) -> None:
        """Refuse before anything is spent, if its next session could only be given masked text."""
        originals_of(self._journal, run, "persona", "schema")
        worker = self._runs.workers.get(run.id)
        if not (run.session_id or (worker and worker.session.warm)):
            History(self._journal, run, run.turns - (run.state == "RUNNING")).exchanges()

    async def _continue(
        self, run: Run, caller: Caller, prompt: str | None, request: Send | Resume
    ) -> Run:
        run = replace(run, masks_allowed=run.masks_allowed or request.allow_masked)
        owner = self._runs.workers[run.id].caller if run.id in self._runs.workers else caller
        owner = dataclasses.replace(owner, catalog=cache(owner.catalog))
        self._budget_guard.check_run(run, owner.catalog())
        if caller.run:
            self._budget_guard.check_chargeable(run, caller.run)
        checks = None
        if run.scope.writes and run.check_commands is None:
            checks = self.project_of(run.scope, owner).commands("check") or None
        elif run.scope.writes:
            self._runs.checks.commands_of(run, "check_commands", owner)  # Or it is refused now.
        choice = await self.requalify(run, caller, owner, probe=request.probe)

        self._runs.check_still_wanted(caller)
        before, run = run, self._runs.get_available(run.id)
        moved = (run.id, run.route.id, run.fate) != (before.id, before.route.id, before.fate)
        if moved or run.forgotten or (run.state == "PLANNED") != (prompt is None):
            raise Refusal("RUN_CHANGED", f"{before.id} has changed meanwhile.", "Try again.")
        cleared = dict.fromkeys(("finished_at", "reason", "message", "hint", "fate", "decision"))
        cleared["fix"] = ()
        with self._journal.transaction():
            pending = pending_prompts(self._journal, run)
            worker = self._runs.workers.get(run.id) or self._runs.create_worker(run, caller, choice)
            close_questions(self._journal, run.id, None)
            worker.change(
                "run.continued",
                pending=(*pending, prompt) if prompt else pending,
                masks_allowed=before.masks_allowed,
                task=choice.demand.task,
                check_commands=checks if run.check_commands is None else run.check_commands,
                steered_by_agent=run.steered_by_agent or not caller.is_operator,
                **routing_fields(choice.selection(self._journal).chosen()),
                **({} if run.active else {"state": "QUEUED", **cleared}),
            )
        worker.choice = choice
        worker.work()
        return worker.run
