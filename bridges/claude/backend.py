"""The backend for Claude Code, with the user's own login or key."""

import asyncio

from routedeck.bridges.claude.errors import ErrorMapper
from routedeck.bridges.claude.launch import attach_command, plan_launch
from routedeck.bridges.claude.session import ClaudeSession
from routedeck.bridges.common.errors import clause
from routedeck.core.config.backend_settings import ClaudeSettings
from routedeck.core.model.backend import AttachCommand, Session, SessionHost, SessionSpec

HANDSHAKE_SECONDS = 60.0


class ClaudeBackend:
    def __init__(
        self, settings: ClaudeSettings, handshake_seconds: float = HANDSHAKE_SECONDS
    ) -> None:
        self._settings = settings
        self._handshake_seconds = handshake_seconds
        self._errors = ErrorMapper("claude", settings.login_hint)

    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        launch = await asyncio.to_thread(plan_launch, self._settings, spec, host, self._errors)
        child = await host.start(launch.argv, cwd=spec.cwd, env=launch.env)
        session = ClaudeSession(launch.session_id, child, spec, host, self._errors)
        try:
            async with asyncio.timeout(self._handshake_seconds):
                await session.begin(launch)
        except BaseException as error:
            await session.close()
            if isinstance(error, TimeoutError):
                raise self._errors.silent(child, self._handshake_seconds) from None
            if why := child.stderr.partition("not a valid JSON Schema: ")[2]:
                raise self._errors.unsupported(f"rejects the schema: {clause(why)}") from error
            raise
        return session

    def is_observed(self, spec: SessionSpec) -> bool:
        return True

    def hand_over(self, spec: SessionSpec, host: SessionHost) -> AttachCommand:
        return attach_command(self._settings, spec, host, self._errors)
