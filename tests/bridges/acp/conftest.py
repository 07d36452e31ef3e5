import pytest

from routedeck.bridges.acp.backend import AcpBackend
from routedeck.core.config.backend_settings import AcpSettings, PermissionMode
from routedeck.core.model.backend import SessionSpec
from tests.kit import stand_in_agent


@pytest.fixture
def start(host, tmp_path):
    """Opens a session on the stand-in agent, given its flags and the spec's fields."""

    async def start(*flags, settings=None, handshake_seconds=60, env=None, **spec):
        fields = {"modes": {"readonly": PermissionMode()}, "agent": "stand-in", **(settings or {})}
        settings = AcpSettings(command=tuple(stand_in_agent.command(*flags)), **fields)
        env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", **(env or {})}
        backend = AcpBackend(settings, handshake_seconds)
        return await host.open(backend, SessionSpec(cwd=tmp_path, env=env, **spec))

    return start
