"""The backend for agent programs that speak the Agent Client Protocol."""

import asyncio
import contextlib

from routedeck.bridges.acp.launch import attach_command, prepare_launch
from routedeck.bridges.acp.modes import mode_for, uses_only_provided_tools
from routedeck.bridges.acp.session import AcpSession
from routedeck.bridges.acp.turn_tasks import TurnTasks
from routedeck.core.base.lazy_import import load_module
from routedeck.core.config.backend_settings import AcpSettings
from routedeck.core.model.backend import AttachCommand, Session, SessionHost, SessionSpec

HANDSHAKE_SECONDS = 60.0


class AcpBackend:
    def __init__(self, settings: AcpSettings, handshake_seconds: float = HANDSHAKE_SECONDS) -> None:
        self._settings = settings
        self._handshake_seconds = handshake_seconds

    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        mode, work = mode_for(self._settings, spec), TurnTasks()
        async with contextlib.AsyncExitStack() as undo:
            resources = await undo.enter_async_context(contextlib.AsyncExitStack())
            tool_command = []
            if mode.lent_tools:
                # Imported on demand, since its libraries take a second to load.
                module = await asyncio.to_thread(load_module, f"{__package__}.tool_server")
                tool_command = await resources.enter_async_context(module.serving(spec, host, work))
            launch = prepare_launch(self._settings, mode, spec, host.folder, tool_command)
            child = await host.start(launch.argv, cwd=launch.cwd, env=launch.env)
            session = AcpSession(child, launch, spec, host, work, resources)
            undo.push_async_callback(session.close)
            await session.begin(self._handshake_seconds)
            undo.pop_all()
        return session

    def is_observed(self, spec: SessionSpec) -> bool:
        return uses_only_provided_tools(self._settings, spec)

    def hand_over(self, spec: SessionSpec, host: SessionHost) -> AttachCommand:
        return attach_command(self._settings, mode_for(self._settings, spec), spec, host.folder)
