"""The probes. Each passes only on an answer that could not have been guessed."""

import asyncio
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.backend import Said, SessionSpec, Spent, Update
from routedeck.core.config.catalog import Catalog
from routedeck.core.echo import TOOL_NAME, Echo
from routedeck.core.engine.conversation import Conversations, as_problem
from routedeck.core.problems import Problem
from routedeck.core.records import Route
from routedeck.core.rules.permissions import lowest
from routedeck.core.usage import Usage

# After these a text probe would only fail in the same way.
_NO_CONTACT = frozenset(
    {"AUTH_FAILED", "KEY_MISSING", "ENDPOINT_UNREACHABLE", "PROGRAM_NOT_STARTED", "RATE_LIMITED"}
)
_LONGEST_REPLY = 20_000


class Examination:
    """One round of probes of one route."""

    def __init__(
        self, route: Route, catalog: Catalog, env: Mapping[str, str], conversations: Conversations
    ) -> None:
        self.results: dict[str, bool] = {}
        self.failure: Problem | None = None
        self.usage: Usage | None = None
        self._route = route
        self._settings = catalog.backends[route.backend]
        self._seconds = catalog.limits.probe_seconds
        self._env = env
        self._conversations = conversations

    async def run(self) -> None:
        for name, probe in (("tools", self._tools), ("text", self._text)):
            self.results[name] = False
            try:
                with tempfile.TemporaryDirectory(prefix="routedeck-probe-") as scratch:
                    await probe(Path(scratch).resolve())
            except Exception as error:
                self.failure = as_problem(error)
                if self.failure.reason in _NO_CONTACT:
                    return
            else:
                self.results[name] = True
                return

    async def _tools(self, scratch: Path) -> None:
        token, echo = secrets.token_hex(16), Echo(scratch / "calls")
        reply = await self._ask(
            f"Call the tool {TOOL_NAME} exactly once, with the token {token}. "
            "Then reply with the marker that it returns, and nothing else.",
            scratch,
            echo,
        )
        match echo.calls():
            case []:
                raise Problem("NO_TOOL_CALL", "It made no tool call.")
            case [(given, _)] if given != token:
                raise Problem("WRONG_TOKEN", "It called the tool with a wrong token.")
            case [(_, marker)] if marker not in reply:
                raise Problem("WRONG_MARKER", "It called the tool but did not repeat the result.")
            case [_, _, *_] as calls:
                raise Problem("REPEATED_TOOL_CALL", f"It called the tool {len(calls)} times.")

    async def _text(self, scratch: Path) -> None:
        nonce = secrets.token_hex(4)
        prompt = f'Repeat this word exactly: "{nonce}"'
        reply = await self._ask(prompt, scratch, None)
        # An echo of the whole prompt shows a pipe, not a model.
        if nonce not in reply.replace(prompt, ""):
            raise Problem("WRONG_TEXT", "It passed neither the tool probe nor the text probe.")

    async def _ask(self, prompt: str, scratch: Path, echo: Echo | None) -> str:
        folder = scratch / "work"
        folder.mkdir()
        # An agent program gets the probe's tool among its own; our own child gets it alone.
        bare = "a tool filter" if echo else "no tools"
        spec = SessionSpec(
            cwd=folder,
            env=self._env,
            permission=lowest(*self._settings.permissions),
            model=self._route.model,
            effort=self._route.effort,
            tools=frozenset() if bare in self._settings.options else None,
            echo=echo,
        )
        conversation = self._conversations.new(self._settings, spec)
        said: list[str] = []
        room = _LONGEST_REPLY

        def hear(update: Update) -> None:
            nonlocal room
            if isinstance(update, Spent):
                self.usage = self.usage + update.usage if self.usage else update.usage
            elif isinstance(update, Said) and not update.thought and room >= 0:
                said.append(update.text)
                room -= len(update.text)
                if room < 0:
                    limit.reschedule(0)

        try:
            async with asyncio.timeout(self._seconds) as limit:
                await conversation.turn(prompt, hear)
        except TimeoutError:
            if room >= 0:
                raise Problem(
                    "PROBE_TIMEOUT",
                    f"It gave no answer within {self._seconds:g} s.",
                    "Check that it works by itself, or raise limits.probe_seconds.",
                ) from None
        finally:
            await conversation.close()
        return "".join(said)
