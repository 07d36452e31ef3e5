import os
import sys
from pathlib import Path

import pytest

from routedeck.bridges.pty.backend import PtyBackend
from routedeck.core.backend import SessionSpec
from routedeck.core.config.backends import PtySettings

STAND_IN = (sys.executable, "-I", str(Path(__file__).with_name("stand_in.py")))


@pytest.fixture
async def start(host, tmp_path):
    sessions = []

    async def start(*command, spec=None, **settings):
        defaults = {"command": command, "prompt": "you> ", "quiet_seconds": 0.05}
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "LANG": "C.UTF-8"}
        wishes = {"cwd": tmp_path, "env": env, "permission": "full"} | (spec or {})
        backend = PtyBackend(PtySettings(**defaults | settings))
        sessions.append(await backend.open(SessionSpec(**wishes), host))
        return sessions[-1]

    yield start
    for session in sessions:
        await session.close()
