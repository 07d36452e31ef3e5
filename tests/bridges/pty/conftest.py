import os

import pytest

from routedeck.bridges.pty.backend import PtyBackend
from routedeck.core.config.backend_settings import PtySettings
from routedeck.core.model.backend import SessionSpec


@pytest.fixture
def start(host, tmp_path):
    async def start(*command, spec=None, **settings):
        defaults = {"command": command, "prompt": "you> ", "quiet_seconds": 0.05}
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "LANG": "C.UTF-8"}
        wishes = {"cwd": tmp_path, "env": env, "permission": "full"} | (spec or {})
        backend = PtyBackend(PtySettings(**defaults | settings))
        return await host.open(backend, SessionSpec(**wishes))

    return start
