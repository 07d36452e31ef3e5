"""One client's connection, and one call on it, which must answer before the client gives up."""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import msgspec

from routedeck.core.client import Client
from routedeck.core.config.catalog import Catalog
from routedeck.core.home import Home
from routedeck.core.journal.reader import Reader
from routedeck.core.problems import Problem, Refusal
from routedeck.core.records import Origin, Run
from routedeck.core.requests import AskReach, Request, Wait
from routedeck.core.rules.reach import Reach
from routedeck.core.views.local import LocalSource
from routedeck.core.views.rows import ACTIVE, BatchRow, ReviewRow, RunRow

Json = dict[str, Any]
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


class _Sent(NamedTuple):
    request: Request
    reply: Future[Json]


@dataclass
class Connection:
    home: Home
    client: Client
    catalog: Callable[[], Catalog]
    folder: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    unanswered: dict[str, _Sent] = field(default_factory=dict)
    """Requests that outlasted their call, as they do behind a probe, by what they are about."""
    workflow: tuple[str, int] | None = None
    """Its latest plan, and the version of it that the client has seen."""
    workflow_lock: threading.Lock = field(default_factory=threading.Lock)


class Call:
    def __init__(self, connection: Connection, client_name: str) -> None:
        self.connection = connection
        self.catalog = connection.catalog()
        self.origin = Origin(client=client_name, connection=connection.id, folder=connection.folder)
        self.source = LocalSource(connection.home)
        self._client = connection.client.on_behalf_of(self.origin)
        self._deadline = time.monotonic() + self.catalog.config.mcp.wait_seconds

    @property
    def journal(self) -> Reader:
        return self.source.journal

    @cached_property
    def reach(self) -> Reach:
        """Without an engine there are no children, so the caller is none."""
        if told := self._client.request_if_running(AskReach()):
            return msgspec.convert(told, Reach)
        return Reach.of_agent(self.catalog.config.mcp, self.origin.folder)

    def hurry(self, seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def request(self, request: Request) -> Json:
        """For what the engine answers at once."""
        reply = self._send(request)
        if not wait([reply], self._left + _GRACE_SECONDS).done:
            raise Problem("ENGINE_BUSY", "The engine has not answered yet. The request stands.")
        return self._result(reply)

    def start(self, name: str, request: Request) -> Json | None:
        """None if the engine is still at it. Asking the same again joins the first request."""
        unanswered = self.connection.unanswered
        earlier = unanswered.get(name)
        if earlier and earlier.request != request and not earlier.reply.done():
            raise Refusal("STILL_STARTING", f"An earlier request for {name} waits for a probe.")
        if not earlier or earlier.request != request:
            unanswered[name] = _Sent(request, self._send(request))
        return self._answer_about(name)

    def accepted(self, name: str) -> bool:
        """False while a request about it is unanswered. A late refusal is raised here."""
        return self._answer_about(name) is not None

    def find(self, name: str, kind: Any) -> Any:
        row = self.source.find(name)
        if isinstance(row, kind):
            return row
        probing = self.journal.value("SELECT 1 FROM probing")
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

    def readable(self, run_id: str, *, skip: tuple[str, ...] = ()) -> Run:
        """Every tool gets a run's text through here."""
        run = self.journal.get(Run, run_id, skip=skip)
        assert run
        self.reach.check_reading(run, self.catalog.floor_of(run.scope))
        return run

    def close(self) -> None:
        self.journal.database.close()

    @property
    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def _send(self, request: Request) -> Future[Json]:
        return in_background(lambda: self._client.request(request))

    def _answer_about(self, name: str) -> Json | None:
        if (sent := self.connection.unanswered.get(name)) is None:
            return {}
        if not wait([sent.reply], self._left).done:
            return None
        self.connection.unanswered.pop(name, None)
        return self._result(sent.reply)

    def _result(self, reply: Future[Json]) -> Json:
        self.source.version()  # The first request of a home also makes its journal.
        return reply.result()
