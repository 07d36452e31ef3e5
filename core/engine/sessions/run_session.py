"""Gets a run its session: the warm one, a resumed one, a fork, or a first."""

import asyncio
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import starmap
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home
from routedeck.core.changes.checkout import environment_in
from routedeck.core.config.backend_settings import BackendSettings, PtySettings
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.config.project_file import checkout_top
from routedeck.core.engine.common.originals import History, with_instructions
from routedeck.core.engine.sessions import tool_history
from routedeck.core.engine.sessions.activity import SessionActivity
from routedeck.core.engine.sessions.managed_session import ManagedSession, SessionFactory
from routedeck.core.engine.sessions.process_tracker import Approve
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.backend import (
    Backoff,
    Image,
    Observable,
    QuotaGate,
    ResumeSpec,
    Session,
    SessionSpec,
)
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.environment import needs_new_session
from routedeck.core.rules.prompts import AFTER_LIMIT, history_prompt


def spec_of(run: Run, env: Mapping[str, str], catalog: RouteCatalog) -> SessionSpec:
    """Builds the session's settings from the record, so a resume has the same permission."""
    scope, limits = run.scope, catalog.limits
    return SessionSpec(
        cwd=Path(run.folder),
        checkout=None if run.folder == scope.cwd else Path(scope.cwd),
        env=environment_in(Path(run.folder), env) if run.folder != scope.cwd else env,
        permission=scope.permission,
        model=run.route.model,
        effort=run.route.effort,
        persona=run.persona,
        tools=scope.tools,
        read_key_files=scope.read_key_files,
        project_instructions=run.kind != "review",
        unreadable=_stricter_folders(run, catalog),
        max_tokens=scope.max_tokens,
        schema=run.schema,
        backoff=Backoff(limits.retry_pause_seconds, limits.retry_seconds),
        has_standby=bool(run.routing.failover and run.routing.standby)
        and run.kept_turns == 1
        and not scope.writes,
    )


def _stricter_folders(run: Run, catalog: RouteCatalog) -> list[Path]:
    """The folders of a stricter data class, also where the run's copy holds them."""
    cwd, folders = run.scope.cwd, catalog.stricter_projects(run.scope, run.task.data_class)
    if folders and run.folder != cwd and (top := checkout_top(Path(cwd))):
        inside = [os.path.relpath(one, cwd) for one in folders if one.is_relative_to(top)]
        folders += (Path(os.path.normpath(Path(run.folder, name))) for name in inside)
    return folders


class RunSession:
    def __init__(
        self,
        journal: JournalWriter,
        sessions: SessionFactory,
        env: Mapping[str, str],
        approve: Approve,
    ) -> None:
        self.managed: ManagedSession | None = None
        self._journal, self._sessions = journal, sessions
        self._home: Home = sessions.home
        self._env, self._approve = env, approve
        self._tool_history = tool_history.ToolHistory(self._home, journal.masker)
        self._outdated = False
        """The open session has the environment of an earlier request."""

    @property
    def warm(self) -> bool:
        return bool(self.managed and self.managed.warm and not self._outdated)

    def use_env(self, env: Mapping[str, str]) -> None:
        """Sets the environment of the next turns. A turn that is under way keeps its own."""
        if self.managed and not self.managed.is_released:
            can_resume = not isinstance(self.managed.settings, PtySettings)
            self._outdated |= needs_new_session(self._env, env, can_resume=can_resume)
        self._env = env

    def release(self) -> None:
        if self.managed:
            self.managed.release()

    @property
    def current(self) -> Session:
        assert self.managed and self.managed.session
        return self.managed.session

    @property
    def activity(self) -> SessionActivity:
        assert self.managed
        return self.managed.host.activity

    def use_gate(self, gate: QuotaGate) -> None:
        assert self.managed
        self.managed.host.quota = gate

    async def is_observed(self, run: Run, catalog: RouteCatalog) -> bool:
        """Whether the run's backend would report its writes and commands."""

        def ask_backend() -> bool:
            backend = self._sessions.dependencies.backend_for(catalog.backends[run.route.backend])
            return isinstance(backend, Observable) and backend.is_observed(
                spec_of(run, self._env, catalog)
            )

        return await asyncio.to_thread(ask_backend)

    async def observation(self, run: Run, catalog: RouteCatalog) -> tuple[bool, bool]:
        """Whether the backend reports its commands, and whether none can be running unreported."""
        # In a worktree every change is in the diff, whoever made it.
        observable = not run.live_worktree and await self.is_observed(run, catalog)
        if self.warm:
            return observable, observable and await self.activity.is_idle()
        await self.close(run)  # This ends what an earlier session left running.
        return observable, observable

    def adopt(self, other: "RunSession", run_id: str) -> None:
        if other.managed and other.warm:
            self.managed, other.managed = other.managed, None
            self.managed.host.run_id, self.managed.host.ask = run_id, self._approve
            env, self._env = self._env, other._env
            self.use_env(env)

    async def close(self, run: Run) -> None:
        self.release()
        await self._sessions.closed(run)

    async def connect(
        self,
        run: Run,
        catalog: RouteCatalog,
        prompt: str,
        note: Callable[[str], None],
        *,
        after_stop: bool,
    ) -> str:
        """Open a session for the turn that the run has begun. Returns the prompt to send.

        `after_stop`: a steer ended the last session, so a new one will do if that one is lost.
        """
        # Some agents refuse a session that another of their processes still holds.
        await self.close(run)
        replaced, self._outdated = self._outdated, False
        past = History(self._journal, run, run.turns - 1)
        settings = catalog.backends[run.route.backend]
        spec = spec_of(with_instructions(self._journal, run), self._env, catalog)
        if run.handovers and not run.session_id:
            await self._open(run, settings, replace(spec, images=self._images(run)))
            note("This is a new session. It was told the conversation, with its tool calls.")
            return past.account(prompt)
        has_work = past.has_answer or any(starmap(self._tool_history.has_calls, past.turns))
        if run.session_id or (has_work and (run.kept_turns > 1 or run.continues)):
            resumed = replace(spec, resume=self._resume_of(run, past))
            if await self._resume(
                run, settings, resumed, may_be_lost=replaced or after_stop or run.kept_turns == 1
            ):
                why = ", with this request's environment" if replaced else ""
                note(f"The session was resumed{why}.")
                return prompt
        else:
            spec = replace(spec, images=self._images(run))
            if run.forked_from and await self._fork(run, settings, spec, past):
                return prompt
        history = past.exchanges()
        if isinstance(settings, PtySettings):
            # Typed again, a line that was cut off would run again.
            history = [exchange for exchange in history if exchange.answer]
            if replaced or after_stop:
                history = []  # Nobody asked to have its earlier lines run again.
                why = "a steer" if after_stop else "this request's keys and PATH"
                note(f"The program was restarted for {why}.")
        await self._open(run, settings, spec)
        if not history:
            return prompt
        source = run.continues or run.forked_from
        told = f"what {source} had said" if source else "the prompts that got no answer"
        if after_stop:
            told = "what was said before the new message"
        elif replaced:
            told = "what was said before the environment changed"
        note(f"This is a new session. It was told {told}.")
        if prompt == AFTER_LIMIT:
            return past.account(prompt)
        return history_prompt([(exchange.prompt, exchange.answer) for exchange in history], prompt)

    def _resume_of(self, run: Run, past: History) -> ResumeSpec:
        """Says what to resume: the agent's own session by id, or else the stored history."""
        history = () if run.session_id else past.exchanges(self._tool_history.of_turn)
        return ResumeSpec(run.session_id, history)

    async def _resume(
        self, run: Run, settings: BackendSettings, spec: SessionSpec, *, may_be_lost: bool
    ) -> bool:
        """Resumes a session. If it is lost, returns False where that is allowed, or raises."""
        try:
            await self._open(run, settings, spec)
        except Problem as problem:
            if problem.reason != "SESSION_LOST":
                raise
            if not may_be_lost:
                fork = Fix("fork", run.id, {"text": None})
                problem.hint, problem.fix = Hint.of(
                    "A new session can be told what was said: ", fork
                )
                raise
        return bool(self.managed and self.managed.warm)

    async def _fork(
        self, run: Run, settings: BackendSettings, spec: SessionSpec, past: History
    ) -> bool:
        """Tries the agent's own fork. It keeps tool results, but copies only the latest state."""
        source = self._journal.require(Run, run.forked_from)
        unchanged = source.turns == run.forked_at and source.state == "COMPLETED"
        if source.session_id and not (unchanged and source.route.identity == run.route.identity):
            return False
        theirs, ours = (
            self._home.child_folder(source.thread_id),
            self._home.child_folder(run.thread_id),
        )
        if theirs.exists():
            # Stored calls stay with their run, so that forgetting it removes them.
            ignore = shutil.ignore_patterns(tool_history.FILES)
            await asyncio.to_thread(
                shutil.copytree, theirs, ours, symlinks=True, ignore=ignore, dirs_exist_ok=True
            )
        resume = replace(self._resume_of(source, past), fork=True)
        try:
            await self._open(run, settings, replace(spec, resume=resume))
        except Problem as problem:
            if problem.reason not in ("FORK_UNSUPPORTED", "SESSION_LOST"):
                raise
        return bool(self.managed and self.managed.warm)

    async def _open(self, run: Run, settings: BackendSettings, spec: SessionSpec) -> None:
        self.release()
        folder = self._home.child_folder(run.thread_id)
        self.managed = self._sessions.new(settings, spec, folder, run.id, self._approve)
        await self.managed.open()

    def _images(self, run: Run) -> list[Image]:
        folder = self._home.image_folder(run.id)
        return [Image(kind, (folder / str(at)).read_bytes()) for at, kind in enumerate(run.images)]
