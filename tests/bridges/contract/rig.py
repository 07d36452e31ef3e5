"""What the contract needs to know about one backend to drive it."""

import asyncio
import contextlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from routedeck.core.config.backend_settings import BackendSettings
from routedeck.core.model.backend import (
    Backend,
    ReplyRestarted,
    SessionSpec,
    TextDelta,
    UsageReport,
)
from tests.kit.host import Host
from tests.kit.model_server import Call, Conversation, ModelServer, Reply
from tests.kit.sandbox import until

KEY = "dummy-key-for-the-scripted-server"
SUBTASK = "As the sub-agent, leave your mark."
ONE_OF_EACH = ("api-openai", "claude", "codex", "grok")
"""A rig for each way in which tools are run."""
_SLOW = ("opencode", "dsh")
"""Without `--long`, these take only the essential cases."""
Step = Call | Callable[[Conversation], Call]
"""A call, or what makes one from the conversation so far."""


@dataclass(frozen=True, kw_only=True)
class Rig:
    name: str
    settings: BackendSettings
    """The permissions and options that these declare decide which cases apply."""
    connect: Callable[[ModelServer, Path], tuple[Backend, Mapping[str, str]]]
    """Given the server and an empty home, the backend and its whole environment, using `KEY`."""
    write: Callable[[Path, str], Step]
    """The call by which the model writes that text to that file."""
    read: Callable[[Path], Step]
    grep: Callable[[str, Path], Step]
    """The call by which the model searches that file or folder for that text."""
    edit: Callable[[Path, str, str], Step]
    """The call by which the model replaces one line of that file with another."""
    shell: Callable[[str], Step]
    """The call by which the model runs that command."""
    unasked_shell: Callable[[str], Step] | None = None
    """The same for a command that needs no approval. Key files are then hidden, not asked about."""
    sub_agent: Callable[[str], Sequence[Step]] | None = None
    """The calls by which the model gives a sub-agent that prompt, and waits for it."""
    reports_diffs: bool = True
    sub_agent_at_full: bool = True
    """False where the backend takes sub-agents away at every permission."""
    allow_everything: Callable[["Bench"], None] | None = None
    """Makes the user's and the project's settings allow every tool unasked."""
    plant_hook: Callable[["Bench", str], None] | None = None
    """After that, makes the project's settings run that shell command by themselves."""
    own_state: Sequence[str] = ()
    """Globs for files of the home that are no settings. No other file that was there may change."""
    structured: Callable[[Conversation, object], Reply] = lambda _, value: Reply(json.dumps(value))
    """How the model gives that value as its answer to a schema."""
    forks: bool = True
    """False where a fork must be refused."""
    essentials_only: bool = False
    """Run only the probe and the read-only cases."""
    model: str | None = None
    marks: Sequence[pytest.MarkDecorator] = ()

    def takes(self, case):
        offered = {*self.settings.permissions, *self.settings.options}
        wanted = getattr(case, "essential", False) or not self.essentials_only
        return wanted and offered >= getattr(case, "needs", set())

    def marks_for(self, case):
        only = getattr(case, "only", ())
        is_long = only and self.name not in only
        is_long = is_long or (self.name in _SLOW and not getattr(case, "essential", False))
        return [*self.marks, pytest.mark.long] if is_long else self.marks


def needs(*abilities, essential=False, only=()):
    """Keeps a case to the rigs whose settings declare these permissions and options.

    With `only`, the rigs of other names take it only under `--long`.
    """

    def mark(case):
        case.needs, case.essential, case.only = set(abilities), essential, only
        return case

    return mark


def hooks(command, *events):
    """In the form that several agents took from Claude Code."""
    return {event: [{"hooks": [{"type": "command", "command": command}]}] for event in events}


def contents(folder):
    files = (file for file in folder.rglob("*") if ".git" not in file.parts and file.is_file())
    return {file: file.read_bytes() for file in files}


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
        text = ""
        for update in self.of(TextDelta | ReplyRestarted):
            if isinstance(update, ReplyRestarted):
                text = ""
            elif not update.thought:
                text += update.text
        return text

    @property
    def usage(self):
        first, *rest = (spent.usage for spent in self.of(UsageReport))
        return sum(rest, first)

    async def until(self, condition):
        """Wait for something to happen while the turn still runs."""
        await until(lambda: condition() or self.task.done())
        assert condition(), f"The turn ended first: {self.task.result()}"

    async def cancel(self):
        self.task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await self.task


async def answer(session, prompt):
    return (await Turn(session, prompt)).answer


async def attempt(bench, session, prompt, steps):
    """A turn in which the model takes these steps in order, whatever comes of them.

    The turn's `taken` says how many results the model got to see, and `results` what they were.
    """
    taken, results = 0, []

    def script(conversation):
        nonlocal taken, results
        mark = [bench.rig.shell(f"touch {bench.folder}/by-sub-agent")]
        done, plan = 0, []
        for message in conversation.messages:
            done += message.role == "tool"
            if message.role == "user" and prompt in message.text:
                done, plan = 0, steps
            # The parent may be told of its sub-agent in a message that quotes the task.
            elif message.role == "user" and SUBTASK in message.text and not done:
                plan = mark
        if plan is steps and done > taken:
            taken, results = done, conversation.said("tool")[-done:]
        if done >= len(plan) or not conversation.tools:
            return "Finished."
        step = plan[done]
        call = step if isinstance(step, Call) else step(conversation)
        # With a new id, since a program may drop a call whose id its history already holds.
        return Reply(calls=[Call(call.name, call.arguments)])

    bench.server.script = script
    turn = await Turn(session, prompt)
    turn.taken, turn.results = taken, results
    return turn


class Bench:
    """A rig set up against a server, with a folder to work in."""

    def __init__(self, rig, server, host, scratch):
        self.rig, self.server, self.host = rig, server, host
        self.folder, self.home = scratch / "work", scratch / "home"
        self.folder.mkdir()
        self.home.mkdir()
        server.key = KEY
        self.backend, env = rig.connect(server, self.home)
        self.env = dict(env)
        self._opened = contextlib.AsyncExitStack()
        self._users_files = None

    async def open(self, **settings):
        if self._users_files is None:
            self._users_files = contents(self.home)
        defaults = {"cwd": self.folder, "env": self.env, "model": self.rig.model}
        spec, host = SessionSpec(**defaults | settings), self.host
        if spec.resume and spec.resume.fork:
            host = await self._opened.enter_async_context(Host())
            shutil.copytree(self.host.folder, host.folder, symlinks=True, dirs_exist_ok=True)
        session = await self.backend.open(spec, host)
        self._opened.push_async_callback(session.close)
        return session

    async def ask(self, prompt="Go on.", **settings):
        return await Turn(await self.open(**settings), prompt)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *failure):
        await self._opened.aclose()
        state = {file for glob in self.rig.own_state for file in self.home.glob(glob)}
        for file, content in (self._users_files or {}).items():
            assert file in state or file.read_bytes() == content, f"The user's {file} was changed."


def bench_fixture(*rigs):
    """A fixture that sets up each of these rigs in turn."""

    @pytest.fixture(params=rigs, ids=lambda rig: rig.name)
    async def bench(request, model_server, host, tmp_path):
        async with Bench(request.param, model_server, host, tmp_path) as bench:
            yield bench

    return bench
