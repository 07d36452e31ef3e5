"""A home, a project and a scrubbed environment in which the real `routedeck` command runs."""

import asyncio
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import tomlkit

from routedeck.core.base.errors import Problem
from routedeck.tui.services.context import OperatorContext
from tests.kit import stand_in_agent
from tests.kit.forking.plugin import forked

ROUTEDECK = str(Path(sys.executable).with_name("routedeck"))
_SETSID = f"""#!{sys.executable}
import os, sys
command = sys.argv[2 if sys.argv[1] == "-f" else 1 :]
if sys.argv[1] != "-f" or not os.fork():
    os.setsid()
    os.execvp(command[0], command)
"""


def eventually(check, seconds=30):
    """The first true value of `check`. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"it never came true; the last value was {value!r}"
        time.sleep(0.03)
    return value


async def until(check, seconds=60):
    """As `eventually`, while the event loop goes on."""
    async with asyncio.timeout(seconds):
        while not check():
            await asyncio.sleep(0.01)


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def verdict(declared, **fields):
    """A reviewer's reply."""
    return json.dumps({"verdict": declared, "onObjective": True, "summary": "So it is.", **fields})


def batch_result(status="complete", **fields):
    """The reply to an item of a batch."""
    nothing = {"summary": "Seen.", "findings": [], "uncertainties": []}
    return json.dumps({"status": status, **nothing, **fields})


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.user, self.project, self.bin = folder / "user", folder / "project", folder / "bin"
        self.home = self.user / ".routedeck"
        for one in (self.user, self.project, self.bin, folder / "tmp"):
            one.mkdir(parents=True)
        (self.bin / "routedeck").symlink_to(ROUTEDECK)
        # System tools by name, so that no agent program of this machine is ever on PATH.
        for tool in ("sh", "bash", "cat", "env", "git", "ls", "sleep", "touch", "setsid", "head"):
            for system in os.defpath.split(":"):
                if Path(system, tool).exists() and not (self.bin / tool).exists():
                    (self.bin / tool).symlink_to(Path(system, tool))
        if not (self.bin / "setsid").exists():  # macOS has none.
            (self.bin / "setsid").write_text(_SETSID)
            (self.bin / "setsid").chmod(0o755)
        self.env = {
            "HOME": str(self.user),
            "ROUTEDECK_HOME": str(self.home),
            "PATH": str(self.bin),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            # Tests type faster than a hand, which the console would take for a paste.
            "ROUTEDECK_PASTE": "bracketed",
        }
        self.launcher = []
        """A command that runs `routedeck` under some limit, or as another user."""
        self.config = {"backends": {}, "routes": {}, "pools": {"balanced": [], "advanced": []}}

    def add_route(self, name, backend, *, pools=("balanced", "advanced"), **route):
        self.config["backends"][name] = backend
        self.config["routes"][name] = {"backend": name, **route}
        for pool in pools:
            self.config["pools"].setdefault(pool, []).append(name)
        self.save()

    def add_api(self, name, server, provider, **route):
        """A route to the scripted server, which sees the route's name as the model."""
        backend = {"type": "api", "base_url": server.url}
        self.add_route(name, backend, provider=provider, model=name, **route)

    def add_stand_in(self, name, provider, *flags, **route):
        modes = {mode: {} for mode in ("no-tools", "readonly", "ask", "full")}
        command = stand_in_agent.command(f"--name={name}", *flags)
        backend = {"type": "acp", "command": command, "modes": modes}
        provided = {"provider": provider} if provider else {}
        self.add_route(name, backend, stand_in=True, **provided, **route)

    def limit(self, **limits):
        self.config.setdefault("limits", {}).update(limits)
        self.save()

    def save(self):
        self.home.mkdir(parents=True, exist_ok=True)
        draft = self.home / "config.draft"
        draft.write_text(tomlkit.dumps(self.config))
        draft.replace(self.home / "config.toml")

    def run(self, *arguments, status=0, stdin=b"", env=None):
        """Run the command and check its exit status. No outcome may be a traceback."""
        argv = [ROUTEDECK, *map(str, arguments)]
        done = subprocess.run(
            [*self.launcher, *argv] if self.launcher else forked(argv),
            cwd=self.project,
            env=self.env | (env or {}),
            input=stdin,
            capture_output=True,
            start_new_session=True,
        )
        outcome = Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert "Traceback" not in outcome.err, outcome.err
        assert status is None or outcome.status == status, outcome
        return outcome

    def json(self, *arguments, **options):
        return self.run(*arguments, "--json", **options).json

    def as_monitor(self, command, *flags, **options):
        """As sshd runs it for a monitor key, whose line has these flags."""
        return self.run("watch", "--ssh", *flags, env={"SSH_ORIGINAL_COMMAND": command}, **options)

    def start(self, *arguments, **options):
        argv, pipe = [*self.launcher, ROUTEDECK, *map(str, arguments)], subprocess.PIPE
        return subprocess.Popen(
            argv,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            **options,
        )

    def context(self):
        return OperatorContext(self.env)

    def row(self, name):
        """A run or review as it is now, without the cost of a command."""
        return self.context().views.local.find(name)

    def until_state(self, name, state):
        return eventually(lambda: (row := self.row(name)) and row.state == state and row)

    def pid_in(self, name):
        """The pid that a stand-in writes to this file of the project."""
        eventually((self.project / name).exists)
        return int((self.project / name).read_text())

    def sql(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.home / "journal.db")) as database, database:
            return database.execute(query, values).fetchall()

    def stored_bytes(self):
        return b"".join(file.read_bytes() for file in self.home.rglob("*") if file.is_file())

    def engine_pid(self):
        return self.sql("SELECT pid FROM engine")[0][0]

    def kill_engine(self):
        pid = self.engine_pid()
        psutil.Process(pid).kill()
        eventually(lambda: not is_running(pid))

    def close(self):
        context = self.context()
        with contextlib.suppress(Problem, sqlite3.Error):
            if context.views.engine_lost():
                self.run("engine", "stop")
        with contextlib.suppress(Problem):
            context.client.shut_down()
        if context.home.log.exists():
            assert "Traceback" not in context.home.log.read_text(), context.home.log.read_text()


@pytest.fixture
def sandbox(tmp_path):
    made = Sandbox(tmp_path)
    yield made
    made.close()
