"""The real harness with dsh-meta-orchestrator, pointed at the scripted model server."""

import contextlib
import os
import shutil
import subprocess

import psutil
import pytest

from tests.kit.real import installed

_NO_LOG_UPLOAD = "- {id: session-log-deepseek, disabled: true}\n"
_PLUGIN = """\
- insert:
    - {id: meta-orchestrator, name: dsh-meta-orchestrator}
"""
# `run` returns when the root session idles, which may be before its children have ended.
_DRIVER = """\
import sys, deepseek_harness
with deepseek_harness.DeepSeekHarness(dsh_home=sys.argv[1]) as harness:
    harness.run(sys.argv[2])
    sys.stdin.read()
"""


class RealHarness:
    """It lives in the default place, `~/.dsh` of the sandbox's user."""

    def __init__(self, sandbox, server):
        self._folder, self._project = installed("harness"), sandbox.project
        self.home = sandbox.user / ".dsh"
        self._env = {
            "HOME": str(sandbox.user),
            "TMPDIR": sandbox.env["TMPDIR"],
            "PATH": f"{installed('node') / 'bin'}{os.pathsep}{sandbox.bin}",
            "DEEPSEEK_API_KEY": "dummy",
            "DEEPSEEK_BASE_URL": server.origin,
            "DSH_TELEMETRY_MODE": "DISABLED",
        }
        self._driver = None

    def start(self, prompt, *, patch=_PLUGIN, env=None):
        shutil.copytree(self._folder / "home", self.home, symlinks=True)
        (self.home / "profiles" / "sdk" / "cordis.patch.yml").write_text(_NO_LOG_UPLOAD + patch)
        argv = [self._folder / "bin" / "python", "-c", _DRIVER, self.home, prompt]
        env = self._env | (env or {})
        self._driver = psutil.Popen(argv, cwd=self._project, env=env, stdin=subprocess.PIPE)

    def kill(self):
        if driver := self._driver:
            self._driver = None
            for process in [*driver.children(recursive=True), driver]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            driver.communicate()


@pytest.fixture
def real_harness(sandbox, model_server):
    harness = RealHarness(sandbox, model_server)
    yield harness
    harness.kill()
