"""Runs a turn and looks at what came of it."""

import asyncio
import json

import psutil
import pytest

from routedeck.core.backend import Said
from routedeck.core.problems import Problem


class Updates(list):
    stop = None

    def of(self, kind):
        return [update for update in self if isinstance(update, kind)]

    @property
    def answer(self):
        return "".join(said.text for said in self.of(Said) if not said.thought)


async def run(session, prompt):
    updates = Updates()
    updates.stop = await session.turn(prompt, updates.append)
    return updates


async def answer(session, prompt):
    return (await run(session, prompt)).answer


async def problem(awaitable):
    with pytest.raises(Problem) as caught:
        await awaitable
    return caught.value


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def running(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def requests(log):
    return [json.loads(line) for line in log.read_text().splitlines()]
