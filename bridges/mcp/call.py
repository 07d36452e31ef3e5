"""One call of a tool, which must answer before the client gives up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from routedeck.bridges.mcp.connection import ClientConnection, Json, PendingRequest
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records import Origin, Run
from routedeck.core.model.requests import AskReach, Request, Wait
from routedeck.core.model.status import ACTIVE
from routedeck.core.rules.mcp_limits import McpLimits
from routedeck.core.views.journal_source import JournalSource
from routedeck.core.views.lookups import is_probing
from routedeck.core.views.rows import BatchRow, ReviewRow, RunRow

_Result = TypeVar("_Result")
_Row = TypeVar("_Row", bound=RunRow | ReviewRow | BatchRow)
_GRACE_SECONDS = 5


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """On a thread that does not keep the server from leaving with its client."""
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class ToolCall:
    def __init__(self, connection: ClientConnection, client_name: str) -> None:
        self.connection = connection
        self.catalog = connection.catalog()
        self.origin = Origin(client=client_name, connection=connection.id, folder=connection.folder)
        self.source = JournalSource(connection.home)
        self._client = connection.client.on_behalf_of(self.origin)
        self._deadline = time.monotonic() + self.catalog.config.mcp.wait_seconds

    @property
    def journal(self) -> JournalReader:
        return self.source.journal

    @cached_property
    def reach(self) -> McpLimits:
        """Without an engine there are no children, so the caller is none."""
        asking = in_background(lambda: self._client.request_if_running(AskReach()))
        if told := self._in_time(asking):
            return msgspec.convert(told, McpLimits)
        return McpLimits.of_agent(self.catalog.config.mcp, self.origin.folder)

    def hurry(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def request(self, request: Request) -> Json:
        """For what the engine answers at once."""
        return self._in_time(self._send(request))

    def start(self, name: str, request: Request) -> bool:
        """False if the engine is still at it. Requests about one name are sent in turn."""
        unanswered = self.connection.unanswered
        while True:
            with self.connection.unanswered_lock:
                if name not in unanswered:
                    unanswered[name] = sent = PendingRequest(request, self._send(request))
                    break
                sent = unanswered[name]
            if sent.is_repeated_by(request):
                break
            if not self._arrives(name, sent):
                raise Refusal("STILL_STARTING", f"An earlier request for {name} waits for a probe.")
            if sent.left_at and isinstance(late := sent.reply.exception(), Problem):
                message = f"Not sent, since the request before it was refused: {late.message}"
                raise Refusal(late.reason, message, late.advice)
        return self._accepted(name, sent)

    def accepted(self, name: str) -> bool:
        """False while a request about it is unanswered. A late refusal is raised here."""
        sent = self.connection.unanswered.get(name)
        return sent is None or self._accepted(name, sent)

    def find(self, name: str, kind: Any) -> Any:
        row = self.source.find(name)
        if isinstance(row, kind):
            return row
        probing = is_probing(self.journal)
        hint = "Work that waits for a probe is recorded once that ends." if probing else None
        raise Refusal("UNKNOWN_ASSIGNMENT", f'There is no such work as "{name}".', hint)

    def awaited(self, row: _Row) -> _Row:
        """The row once its work has ended, or as it stands when the call's time is up."""
        at_work = row.status in ACTIVE and not row.finished_at
        # Asking starts an engine, which settles what its predecessor lost.
        if row.status == "lost" or (at_work and self._left):
            self.request(Wait(id=row.id, timeout=self._left))
            row = self.find(row.id, type(row))
        return row

    def readable(self, run_id: str, *, skip: tuple[str, ...] = BULKY_FIELDS) -> Run:
        """Every tool gets a run's text through here."""
        run = self.journal.get(Run, run_id, skip=skip)
        assert run
        self.reach.check_reading(run, self.catalog.floor_of(run.scope))
        return run

    def answered(self, row: RunRow) -> tuple[Run, RunRow]:
        """A run with its answer, once it has ended or the call's time is up."""
        self.readable(row.id)
        row = self.awaited(row)
        return self.readable(row.id, skip=("prompt", "diff")), row

    def close(self) -> None:
        self.journal.database.close()

    @property
    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _send(self, request: Request) -> Future[Json]:
        return in_background(lambda: self._client.request(request))

    def _accepted(self, name: str, sent: PendingRequest) -> bool:
        if arrived := self._arrives(name, sent):
            self._in_time(sent.reply)
        else:
            sent.left_at = time.monotonic()
        return arrived

    def _arrives(self, name: str, sent: PendingRequest) -> bool:
        arrived = bool(wait([sent.reply], self._left).done)
        with self.connection.unanswered_lock:
            if arrived and self.connection.unanswered.get(name) is sent:
                del self.connection.unanswered[name]
        return arrived

    def _in_time(self, reply: Future[_Result]) -> _Result:
        if not wait([reply], self._left + _GRACE_SECONDS).done:
            raise Problem("ENGINE_BUSY", "The engine has not answered yet. The request stands.")
        self.source.version()  # The first request of a home also makes its journal.
        return reply.result()
