"""The engine's part in a backend's session, for tests that run without an engine."""

import asyncio
import secrets
import tempfile
from pathlib import Path

import pytest

from routedeck.core.base.processes import ChildProcess
from routedeck.core.engine.sessions.activity import SessionActivity
from routedeck.core.model.backend import ALLOWED, REFUSED, NoQuotaGate


class Host:
    def __init__(self):
        self.activity = SessionActivity(self._find_processes)
        self.quota = NoQuotaGate()
        self.children = []
        self._sessions = []
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self.proposals = []
        self.allows = lambda proposal: False

    async def approve(self, proposal):
        self.proposals.append(proposal)
        return ALLOWED if self.allows(proposal) else REFUSED

    async def start(self, argv, *, cwd, env):
        child = await ChildProcess.start(
            argv, cwd=cwd, env=env, mark=f"test-{secrets.token_hex(8)}"
        )
        self.children.append(child)
        return child

    def _find_processes(self):
        running = [child for child in self.children if not child.ended]
        return {process for child in running for process in child.find_processes()}

    async def open(self, backend, spec):
        """A session that is closed with this host."""
        self._sessions.append(session := await backend.open(spec, self))
        return session

    async def close(self):
        for session in self._sessions:
            await session.close()
        await asyncio.gather(*(child.end() for child in self.children))
        self._scratch.cleanup()

    async def __aenter__(self):
        return self

    async def __aexit__(self, *failure):
        await self.close()


@pytest.fixture
async def host():
    async with Host() as host:
        yield host
