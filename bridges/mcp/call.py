"""One call of a tool, which must answer before the client gives up."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from routedeck.bridges.mcp.connection import ClientConnection, Json, PendingRequest
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.journal.ids import full_id, visible_to_agent
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.model.requests import AskReach, Request, Wait
from routedeck.core.rules.mcp_limits import McpLimits
from routedeck.core.views.by_kind.trials import TrialRow
from routedeck.core.views.journal_source import JournalSource
from routedeck.core.views.lookups import is_probing
from routedeck.core.views.rows import BatchRow, RaceRow, ReviewRow, RunRow

_Result = TypeVar("_Result")
_Row = TypeVar("_Row", bound=RunRow | ReviewRow | BatchRow | TrialRow | RaceRow)
_GRACE_SECONDS = 5


def in_background(work: Callable[[], _Result]) -> Future[_Result]:
    """Runs work in a daemon thread, so that the server can exit when its client does."""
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
    def limits(self) -> McpLimits:
        """The caller's limits. With no engine running, the caller cannot be a child."""
        asking = in_background(lambda: self._client.request_if_running(AskReach()))
        if result := self._result_of(asking):
            return msgspec.convert(result, McpLimits)
        return McpLimits.of_agent(self.catalog.config.mcp, self.origin.folder)

    def limit_wait(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def request(self, request: Request) -> Json:
        """Sends a request that the engine answers at once, and returns the result."""
        return self._result_of(self._send(request))

    def start(self, name: str, request: Request) -> bool:
        """Sends a request after earlier ones about this name. False if it is not yet answered."""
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
        """Whether the requests about this name are answered. Raises a refusal that came late."""
        sent = self.connection.unanswered.get(name)
        return sent is None or self._accepted(name, sent)

    def full_id(self, name: str) -> str:
        if name in self.connection.unanswered:  # It is whole, though not yet on record.
            return name
        self.source.version()
        is_visible = visible_to_agent(self.journal, self.origin.folder, self._check_reading)
        return full_id(self.journal, name, is_visible=is_visible)

    def find(self, name: str, kind: Any) -> Any:
        row = self.source.find(name)
        if isinstance(row, kind):
            return row
        probing = is_probing(self.journal)
        hint = "Work that waits for a probe is recorded once that ends." if probing else None
        raise BadInput("UNKNOWN_ASSIGNMENT", f'There is no such work as "{name}".', hint)

    def awaited(self, row: _Row) -> _Row:
        """Waits until the work ends or the call's time is up, and returns its row."""
        active = row.status in ACTIVE and not row.finished_at
        # The request starts an engine, which closes the work that the previous one lost.
        if row.status == "lost" or (active and self._seconds_left):
            self.request(Wait(id=row.id, timeout=self._seconds_left))
            row = self.find(row.id, type(row))
        return row

    def readable(self, run_id: str, *, skip: tuple[str, ...] = BULKY_FIELDS) -> Run:
        """Returns a run if the caller may read it. Every tool reads runs through this."""
        run = self.journal.get(Run, run_id, skip=skip)
        assert run
        self._check_reading(run)
        return run

    def answered(self, row: RunRow) -> tuple[Run, RunRow]:
        """Waits as `awaited` does, and returns the run with its answer."""
        self.readable(row.id)
        row = self.awaited(row)
        return self.readable(row.id, skip=("prompt", "diff")), row

    def close(self) -> None:
        self.journal.database.close()

    @property
    def _seconds_left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _check_reading(self, run: Run) -> None:
        self.limits.check_reading(run, self.catalog.min_data_class(run.scope))

    def _send(self, request: Request) -> Future[Json]:
        return in_background(lambda: self._client.request(request))

    def _accepted(self, name: str, sent: PendingRequest) -> bool:
        if arrived := self._arrives(name, sent):
            self._result_of(sent.reply)
        else:
            sent.left_at = time.monotonic()
        return arrived

    def _arrives(self, name: str, sent: PendingRequest) -> bool:
        arrived = bool(wait([sent.reply], self._seconds_left).done)
        with self.connection.unanswered_lock:
            if arrived and self.connection.unanswered.get(name) is sent:
                del self.connection.unanswered[name]
        return arrived

    def _result_of(self, reply: Future[_Result]) -> _Result:
        if not wait([reply], self._seconds_left + _GRACE_SECONDS).done:
            raise Problem("ENGINE_BUSY", "The engine has not answered yet. The request stands.")
        self.source.version()  # The first request of a home also makes its journal.
        return reply.result()
