"""Reaches a model through an agent program that speaks the Agent Client Protocol."""

from routedeck.bridges.acp.failures import Failures
from routedeck.bridges.acp.launch import plan_launch
from routedeck.bridges.acp.metering import Meter
from routedeck.bridges.acp.session import AcpSession
from routedeck.core.backend import Host, Session, SessionSpec
from routedeck.core.config.backends import AcpSettings

HANDSHAKE_SECONDS = 60.0


class AcpBackend:
    def __init__(self, settings: AcpSettings, handshake_seconds: float = HANDSHAKE_SECONDS) -> None:
        self._settings = settings
        self._handshake_seconds = handshake_seconds

    async def open(self, spec: SessionSpec, host: Host) -> Session:
        launch = plan_launch(self._settings, spec)
        failures = Failures(launch.program, self._settings.login_hint)
        meter = Meter(complete=self._settings.usage_is_complete, resumed=spec.resume is not None)
        child = await host.start(launch.argv, cwd=spec.cwd, env=launch.env)
        session = AcpSession(child, spec, host, failures, meter)
        try:
            await session.begin(launch, self._handshake_seconds)
        except BaseException:
            await session.close()
            raise
        return session
