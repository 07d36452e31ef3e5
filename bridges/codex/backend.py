"""The backend for Codex."""

import asyncio
from dataclasses import replace

from routedeck.bridges.codex.errors import ErrorMapper
from routedeck.bridges.codex.launch import plan_launch, toml
from routedeck.bridges.codex.session import CodexSession
from routedeck.bridges.common.launch import refuse_unsupported
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.config.backend_settings import CodexSettings
from routedeck.core.model.backend import AttachCommand, Session, SessionHost, SessionSpec

HANDSHAKE_SECONDS = 90.0


class CodexBackend:
    def __init__(
        self, settings: CodexSettings, handshake_seconds: float = HANDSHAKE_SECONDS
    ) -> None:
        self._settings = settings
        self._handshake_seconds = handshake_seconds
        self._errors = ErrorMapper("codex", settings.login_hint)

    async def open(self, spec: SessionSpec, host: SessionHost) -> Session:
        refuse_unsupported("codex", self._settings, spec)
        if spec.tools is not None:
            # Without tools there is no file to hide and nothing to permit.
            spec = replace(spec, permission="readonly", read_key_files=True)
        launch = await asyncio.to_thread(plan_launch, self._settings, spec, host)
        argv = [*self._settings.command, "app-server", *launch.flags]
        child = await host.start(argv, cwd=spec.cwd, env=launch.env)
        session = CodexSession(child, spec, host, self._errors)
        try:
            await session.begin(launch, self._handshake_seconds)
        except BaseException:
            await session.close()
            raise
        return session

    def is_observed(self, spec: SessionSpec) -> bool:
        return True

    def hand_over(self, spec: SessionSpec, host: SessionHost) -> AttachCommand:
        session = self._errors.session_id(spec.resume)
        if spec.tools is not None:
            message = "The interface of codex cannot be kept from using tools."
            raise Refusal(
                "ATTACH_UNSUPPORTED", message, Hint.of("Use `", Fix("send"), "` instead.")
            )
        launch = plan_launch(self._settings, spec, host)
        # The shared background server would not get these settings, and would keep the thread.
        argv = [*self._settings.command, "resume", "--no-daemon", *launch.flags]
        argv += ["--cd", str(spec.cwd), "--ask-for-approval", launch.approval_policy]
        for key, value in ("model", spec.model), ("model_reasoning_effort", spec.effort):
            argv += ["-c", f"{key}={toml(value)}"] if value else []
        return AttachCommand([*argv, "--", session], launch.env)
