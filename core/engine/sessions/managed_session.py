"""A backend's session together with its processes, for a run or a probe."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from routedeck.core.base.home import HOME_VARIABLE, TOKEN_VARIABLE, Home
from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.engine.common.dependencies import EngineDependencies
from routedeck.core.engine.sessions.process_tracker import (
    Approve,
    EngineSessionHost,
    ProcessTracker,
)
from routedeck.core.model.backend import Emit, Session, SessionSpec, StopReason
from routedeck.core.model.records.runs import Run


class SessionFactory:
    """Creates sessions, and tracks those that are closing."""

    def __init__(
        self, home: Home, dependencies: EngineDependencies, tracker: ProcessTracker
    ) -> None:
        self.home = home
        self.dependencies = dependencies
        self.tracker = tracker
        self.closing: dict[asyncio.Task[None], Path] = {}
        """The tasks that close sessions, each with its session's folder."""

    def new(
        self,
        settings: BackendSettings,
        spec: SessionSpec,
        folder: Path,
        run_id: str | None = None,
        approve: Approve | None = None,
    ) -> "ManagedSession":
        return ManagedSession(self, settings, spec, self.tracker.host(folder, run_id, approve))

    async def closed(self, run: Run) -> None:
        """Waits until the run's released sessions have no process left."""
        folder = self.home.child_folder(run.thread_id)
        if tasks := [task for task, place in self.closing.items() if place == folder]:
            await asyncio.wait(tasks)


class ManagedSession:
    """A session that opens on first use, and ends its processes when it closes."""

    def __init__(
        self,
        owner: SessionFactory,
        settings: BackendSettings,
        spec: SessionSpec,
        host: EngineSessionHost,
    ) -> None:
        self._owner = owner
        self.settings = settings
        self.host = host
        ours: Mapping[str, str] = {
            HOME_VARIABLE: str(owner.home.folder),
            TOKEN_VARIABLE: self.host.token,
        }
        self._spec = replace(spec, env={**spec.env, **ours})
        self._closing: asyncio.Task[None] | None = None
        self.session: Session | None = None

    @property
    def warm(self) -> bool:
        return self._closing is None and self.session is not None and self.session.alive

    @property
    def is_released(self) -> bool:
        return self._closing is not None

    async def open(self) -> Session:
        if self.session is None:
            backend = await asyncio.to_thread(self._owner.dependencies.backend_for, self.settings)
            self.session = await backend.open(self._spec, self.host)
        return self.session

    async def turn(self, prompt: str, emit: Emit) -> StopReason:
        return await (await self.open()).turn(prompt, emit)

    def release(self) -> asyncio.Task[None]:
        """Starts closing, in a task that survives the caller's cancellation."""
        if self._closing is None:
            self._closing = asyncio.create_task(self._close())
            self._owner.closing[self._closing] = self.host.place
            self._closing.add_done_callback(self._owner.closing.pop)
        return self._closing

    async def close(self) -> None:
        await asyncio.shield(self.release())

    async def _close(self) -> None:
        try:
            if self.session:
                await self.session.close()
        finally:
            await self.host.end()
