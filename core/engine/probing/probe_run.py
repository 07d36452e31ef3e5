"""One round of probes of one route, in a scratch folder."""

import asyncio
import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.config.backend_settings import PtySettings
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.config.settings import Limits
from routedeck.core.engine.common.errors import as_problem
from routedeck.core.engine.limits.quotas import Quotas, RouteGate
from routedeck.core.engine.probing.probes import PROBES, ProbeContext, ProbeFailed, ProbeRequest
from routedeck.core.engine.sessions.managed_session import ManagedSession, SessionFactory
from routedeck.core.model.backend import (
    LimitReached,
    ReplyRestarted,
    SessionSpec,
    StructuredOutput,
    TextDelta,
    Update,
    UsageReport,
)
from routedeck.core.model.echo_tool import EchoTool
from routedeck.core.model.options import Option
from routedeck.core.model.permissions import lowest
from routedeck.core.model.records.routes import Route
from routedeck.core.model.usage import Limit, Usage

# After these a text probe would only fail in the same way.
_NO_CONTACT = frozenset(
    {"AUTH_FAILED", "KEY_MISSING", "ENDPOINT_UNREACHABLE", "PROGRAM_NOT_STARTED", "RATE_LIMITED"}
)
_MAX_REPLY = 20_000


class ProbeGate(RouteGate):
    """The gate of one round of probes. A pause does not count against their time limit."""

    def __init__(
        self,
        quotas: Quotas,
        route: Route,
        settings: Limits,
        notify: Callable[[str], None],
        *,
        despite: bool,
        patient: bool,
    ) -> None:
        """`despite` a used-up quota it sends. Unless `patient`, it takes only brief pauses."""
        super().__init__(quotas, route, settings)
        self.timeout: asyncio.Timeout | None = None
        self._notify, self._patient = notify, patient
        limit = quotas.limit_on(route)
        self._ignored = limit if despite and limit and not limit.short else None

    def limit_ahead(self) -> Limit | None:
        return None if (limit := super().limit_ahead()) == self._ignored else limit

    def can_pause_for(self, limit: Limit) -> bool:
        return limit.short if self._patient else limit.is_brief

    def answered(self) -> None:
        if self._ignored:
            self.quotas.lift(self.route, ended_by=self._ignored.until)
        super().answered()

    @contextlib.contextmanager
    def pausing(self, limit: Limit) -> Iterator[None]:
        self._notify(f"{self.route.id} is {limit}. Its probe waits.")
        timeout, time = self.timeout, asyncio.get_running_loop().time
        if not (timeout and (when := timeout.when())):
            yield
            return
        left = when - time()
        timeout.reschedule(None)
        yield
        timeout.reschedule(time() + left)


class ProbeRun:
    def __init__(
        self,
        gate: ProbeGate,
        catalog: RouteCatalog,
        env: Mapping[str, str],
        sessions: SessionFactory,
    ) -> None:
        self.results: dict[str, bool] = {}
        self.failure: Problem | None = None
        self.usage: Usage | None = None
        self._gate, self._route = gate, gate.route
        self._settings = catalog.backends[gate.route.backend]
        self._seconds = catalog.limits.probe_seconds
        self._env = env
        self._sessions = sessions
        self._open: tuple[SessionSpec, ManagedSession] | None = None

    async def run(self, further: Sequence[str]) -> None:
        """Probes tools, or else text, and then the further probes, which never change that."""
        with tempfile.TemporaryDirectory(prefix="routedeck-probe-") as scratch:
            self._scratch = Path(scratch).resolve()
            folder, echo = self._scratch / "work", EchoTool(self._scratch / "calls")
            folder.mkdir()
            context = ProbeContext(self._ask, folder, echo, Option.SCHEMA in self._settings.options)
            try:
                if await self._make_contact(context):
                    for name in further:
                        await self._try(name, context)
            finally:
                await self._close()

    async def _make_contact(self, context: ProbeContext) -> bool:
        for name in ("text",) if isinstance(self._settings, PtySettings) else ("tools", "text"):
            await self._try(name, context)
            if self.results.setdefault(name, False):
                return True
            if self.failure and self.failure.reason in _NO_CONTACT:
                break
        return False

    async def _try(self, name: str, context: ProbeContext) -> None:
        """Runs one probe. One that could not run has no result, so it is retried when needed."""
        try:
            await PROBES[name](context)
        except Exception as error:
            problem = as_problem(error, self._sessions.home)
            if isinstance(error, ProbeFailed):
                self.results[name] = False
            if isinstance(error, ProbeFailed) or name == "text" or not self.failure:
                self.failure = problem
        else:
            self.results[name] = True

    async def _ask(self, request: ProbeRequest) -> str:
        """Asks until no short limit is in the way."""
        while True:
            await self._gate.wait()
            try:
                reply = await self._ask_once(request)
            except LimitReached as limit:
                self._gate.met(limit)
            else:
                self._gate.answered()
                return reply

    async def _ask_once(self, request: ProbeRequest) -> str:
        # An agent program gets the probe's tool among its own; our own child gets it alone.
        bare = Option.TOOL_FILTER if request.echo else Option.NO_TOOLS
        spec = SessionSpec(
            cwd=self._scratch / "work",
            env=self._env,
            permission=lowest(*self._settings.permissions),
            model=self._route.model,
            effort=self._route.effort,
            tools=frozenset() if bare in self._settings.options and not request.own_tools else None,
            echo=request.echo,
            images=request.images,
            schema=request.schema,
        )
        # Agent programs start slowly, so probes with the same settings share a session.
        if not (self._open and self._open[0] == spec and self._open[1].warm):
            await self._close()
            state = self._scratch / "state"
            self._open = spec, self._sessions.new(self._settings, spec, state)
            self._open[1].host.quota = self._gate
        try:
            return await self._collect_reply(self._open[1], request.prompt)
        except BaseException:
            await self._close()
            raise

    async def _collect_reply(self, conversation: ManagedSession, prompt: str) -> str:
        reply = ""

        def on_update(update: Update) -> None:
            nonlocal reply
            if isinstance(update, UsageReport):
                usage = update.usage.at(self._route.price)
                self.usage = self.usage + usage if self.usage else usage
            elif isinstance(update, ReplyRestarted):
                reply = ""
            elif isinstance(update, StructuredOutput):
                reply = json.dumps(update.value)
            elif isinstance(update, TextDelta) and not update.thought and len(reply) <= _MAX_REPLY:
                reply += update.text
                if len(reply) > _MAX_REPLY and not limit.expired():
                    limit.reschedule(0)

        try:
            async with asyncio.timeout(self._seconds) as limit:
                self._gate.timeout = limit
                await conversation.turn(prompt, on_update)
        except TimeoutError:
            if len(reply) > _MAX_REPLY:
                raise ProbeFailed("ENDLESS_REPLY", "Its reply to a probe did not end.") from None
            raise Problem(
                "PROBE_TIMEOUT",
                f"It gave no answer within {self._seconds:g} s.",
                "Check that it works by itself, or raise limits.probe_seconds.",
            ) from None
        finally:
            self._gate.timeout = None
        return reply

    async def _close(self) -> None:
        if self._open:
            (_, conversation), self._open = self._open, None
            await conversation.close()
