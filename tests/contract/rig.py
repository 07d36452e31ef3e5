"""What the contract needs to know about one backend to drive it."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from routedeck.core.backend import Backend, Said, SessionSpec, Spent
from tests.kit.model_server import Call, ModelServer

KEY = "dummy-key-for-the-scripted-server"


@dataclass(frozen=True, kw_only=True)
class Rig:
    name: str
    connect: Callable[[ModelServer, Path], tuple[Backend, Mapping[str, str]]]
    """Given the server and an empty home, the backend and its whole environment, using `KEY`."""
    write: Callable[[Path, str], Call]
    """The call by which the model writes that text to that file."""
    shell: Callable[[str], Call]
    """The call by which the model runs that command."""
    model: str | None = None
    marks: Sequence[pytest.MarkDecorator] = ()


class Turn:
    """A turn under way. Await it for its end; `updates` fills meanwhile."""

    def __init__(self, session, prompt):
        self.updates = []
        self.task = asyncio.create_task(session.turn(prompt, self.updates.append))

    def __await__(self):
        self.stop = yield from self.task.__await__()
        return self

    def of(self, kind):
        return [update for update in self.updates if isinstance(update, kind)]

    @property
    def answer(self):
        return "".join(said.text for said in self.of(Said) if not said.thought)

    @property
    def usage(self):
        first, *rest = (spent.usage for spent in self.of(Spent))
        return sum(rest, first)

    async def until(self, condition):
        """Wait for something to happen while the turn still runs."""
        async with asyncio.timeout(60):
            while not condition():
                assert not self.task.done(), f"The turn ended first: {self.task.result()}"
                await asyncio.sleep(0.01)

    async def cancel(self):
        self.task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await self.task


class Bench:
    """A rig set up against a server, with a folder to work in."""

    def __init__(self, rig, server, host, scratch):
        self.rig, self.server, self.host = rig, server, host
        self.folder, home = scratch / "work", scratch / "home"
        self.folder.mkdir()
        home.mkdir()
        server.key = KEY
        self.backend, self.env = rig.connect(server, home)
        self._sessions = []

    async def open(self, **settings):
        defaults = {"cwd": self.folder, "env": self.env, "model": self.rig.model}
        session = await self.backend.open(SessionSpec(**defaults | settings), self.host)
        self._sessions.append(session)
        return session

    async def ask(self, prompt="Go on.", **settings):
        return await Turn(await self.open(**settings), prompt)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *failure):
        for session in self._sessions:
            await session.close()
