"""Another host as a source of rows, and as the place where calls and requests run."""

import math
import os
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec

from routedeck.bridges.hosts import rows as host_rows
from routedeck.bridges.hosts import ssh
from routedeck.bridges.hosts.answers import Answer, HostTranscript, WindowFilter
from routedeck.bridges.hosts.link import Link
from routedeck.bridges.hosts.session import HostSession, LinkEnded
from routedeck.bridges.hosts.values import fit, pack, unpack
from routedeck.bridges.hosts.wire import Ask, Start, line_of
from routedeck.core.base.errors import Problem, Refusal
from routedeck.core.config.settings import HostSettings
from routedeck.core.model.events import Event
from routedeck.core.views.hosts.host import (
    NO_PLACEHOLDER,
    Call,
    HostStatus,
    Pending,
    placeholders_allowed,
)
from routedeck.core.views.listing import Listing
from routedeck.core.views.query import EVERYTHING, Query
from routedeck.core.views.rows import BatchRow, Detail, Kind, RequestRow, ReviewRow, Row, RunRow
from routedeck.core.views.source import Link as RowLink
from routedeck.core.views.source import Summary, Transcript

if TYPE_CHECKING:
    from routedeck.core.model.requests import Request
    from routedeck.core.views.by_kind.changes import ChangeView

RESEND_SECONDS = 60
_KEPT_OF_A_CALL = 20
_DETAIL = Call("Views.detail", "reads", Detail, Detail())
_LINKS = Call("Views.links", "reads", list[RowLink], [])
_EXPORT_ROWS = Call("Views.export_rows", "reads", tuple[list[Row], list[Row]])
_REQUESTS = Call("Views.requests", "reads", list[RequestRow], [])
_BATCHES = Call("Views.batches", "reads", list[BatchRow], [])
_SUMMARY = Call("Views.summary", "reads", Summary, Summary())
_EVENTS = Call("Views.events", "reads", list[Event])
_NAMED = Call("Views.named", "reads", list[Row], [])


class HostSource:
    def __init__(
        self,
        name: str,
        settings: HostSettings,
        start: Start,
        env: Mapping[str, str],
        check_caller: Callable[[], None],
        on_change: Callable[[], object] | None = None,
    ) -> None:
        """With `on_change`, which other threads call, the calling thread is a console's."""
        self.name, self.settings = name, settings
        self._start, self._env = msgspec.structs.replace(start, name=name), env
        self._check_caller = check_caller
        self._console_thread = threading.get_ident() if on_change else None
        self.session = HostSession(HostStatus(name=name, ssh=settings.ssh), on_change or _nothing)
        self.link = Link(name, settings, self._start_ssh, self.session)
        self._answers: dict[bytes, Answer] = {}
        self._filters: dict[Kind, WindowFilter] = {}

    @property
    def status(self) -> HostStatus:
        return self.session.status

    @property
    def connections(self) -> int:
        return self.session.connections

    def rows_version(self) -> object:
        return self.session.changes

    def consistent(self) -> AbstractContextManager[None]:
        return nullcontext()  # A listing keeps the window that it was made from.

    def listing(self, kind: Kind) -> Listing[Row]:
        return self.filter(kind, EVERYTHING).listing(math.inf)

    def filter(self, kind: Kind, query: Query) -> WindowFilter:
        # The host's ~ may be another folder.
        home = os.path.expanduser("~/").casefold()  # noqa: PTH111
        projects = (
            f"~/{p.removeprefix(home)}" if p.startswith(home) else p for p in query.projects
        )
        query = query._replace(hosts=(), in_text=True, projects=tuple(projects))
        if not (old := self._filters.get(kind)) or old.query != query:
            if old:
                old.drop()
            self._filters[kind] = WindowFilter(self.session, kind, query, old)
        return self._filters[kind]

    def named(self, name: str, owner: str | None = None) -> list[Row]:
        return list(self.call(_NAMED, [name, owner], {}))

    def detail(self, row: Row, *, brief: bool = False) -> Detail:
        detail: Detail = self.call(_DETAIL, [row], {"brief": brief})
        return detail

    def transcript(self, row: RunRow, *, tail: bool, from_turn: int = 0) -> Transcript:
        options = {"tail": tail, "from_turn": from_turn}
        return HostTranscript(self.session, self._ask("transcript", "", [row], options))

    def change(self, row: Row) -> "ChangeView | None":
        from routedeck.core.views.by_kind.changes import ChangeView

        call = Call("Views.change", "reads", ChangeView | None, None)
        change: ChangeView | None = self.call(call, [row], {})
        return change

    def links(self, row: Row) -> Iterable[RowLink]:
        return list(self.call(_LINKS, [row], {}))

    def export_rows(self, row: RunRow | ReviewRow) -> tuple[list[Row], list[Row]]:
        runs, reviews = self.call(_EXPORT_ROWS, [row], {})
        return runs, reviews

    def requests(self) -> list[RequestRow]:
        """A host that is down has none, since they may be gone and cannot be answered."""
        return list(self._current(_REQUESTS))

    def batches(self) -> list[BatchRow]:
        return list(self._current(_BATCHES))

    def summary(self) -> Summary:
        answer = self._answer(_SUMMARY, (), {})
        summary: Summary = answer.value or Summary()
        unfinished = summary.unfinished if answer.arrived else Counter()
        return replace(summary, unfinished=unfinished, needs_you=len(self.requests()))

    def events(self, since: int) -> Sequence[Event] | None:
        answer = self._answer(_EVENTS, [since], {})
        return answer.value if answer.arrived and not answer.problem else None

    def call(self, call: Call, args: Sequence[object], options: Mapping[str, object]) -> Any:
        if call.effect != "reads":
            self.check_access()
        if call.effect == "takes the terminal":
            return self._at_terminal(self._ask("call", call.name, args, options))
        if threading.get_ident() != self._console_thread:
            return self._wait_for(call, self._ask("call", call.name, args, options))
        assert call.effect != "acts", f"{call.name} would make the console wait"
        lenient = call.placeholder is not NO_PLACEHOLDER and placeholders_allowed()
        answer = self._answer(call, args, options)
        if answer.arrived and not answer.problem:
            return answer.value
        if not lenient:
            waits = self.status.state == "connected" and not answer.arrived
            raise Pending(self.name) if waits else answer.problem or self.session.problem
        if answer.problem or not answer.ever_arrived:
            return call.placeholder
        value = answer.value
        return host_rows.last_seen(value, self.status) if isinstance(value, Row) else value

    def request(
        self, request: "Request", notify: Callable[[str], None] = lambda _notice: None
    ) -> dict[str, Any]:
        """Send a request to the host's engine. If the link ends, ask again under the same id."""
        self.check_access()
        try:
            body = msgspec.json.decode(msgspec.json.encode(request))
        except UnicodeEncodeError:
            raise Refusal("INVALID_INPUT", "The request is not UTF-8 text.") from None
        name, give_up_at = os.urandom(16).hex(), 0.0
        while True:
            try:
                ask = Ask("request", 0, name, [body], {"again": bool(give_up_at)})
                result: dict[str, Any] = fit(self.session.exchange(ask, notify), dict[str, Any])
            except (ValueError, TypeError):
                raise host_rows.other_version(self.status) from None
            except LinkEnded:
                give_up_at = time.monotonic() + RESEND_SECONDS
            except Problem:
                if not give_up_at or self.status.state == "connected":
                    raise
            else:
                return result
            notify(f"The link to {self.name} was cut. Reconnecting…")
            if not self.session.wait_for("connected", seconds=give_up_at - time.monotonic()):
                raise _cut_off(self.name)

    def check_access(self) -> None:
        """Refuse early what cannot work. The host enforces its own limits in any case."""
        if self.status.state != "connected":
            raise self.session.problem
        if self.status.access != "operator":
            message = f"{self.name} is {self.status.access}: this key can only monitor it."
            raise Refusal("MONITOR_ONLY", message)

    def forget_previews(self) -> None:
        """Drop the answers that are not kept up to date, so that they are asked for anew."""
        self._drop(key for key, answer in self._answers.items() if answer.ask.do == "call")

    def drop_unused(self) -> None:
        """Stop following the answers that nothing has read since the last time."""
        if self.status.state == "connected":
            self._drop(key for key, answer in self._answers.items() if not answer.used)
            for answer in self._answers.values():
                answer.used = False

    def _current(self, call: Call) -> Any:
        answer = self._answer(call, (), {})
        return answer.value if answer.arrived and not answer.problem else call.placeholder

    def _answer(self, call: Call, args: Sequence[object], options: Mapping[str, object]) -> Answer:
        ask = self._ask("watch" if call.effect == "reads" else "call", call.name, args, options)
        # An answer that is not watched ends with its connection.
        key = line_of(ask) + (b"%d" % self.connections if ask.do == "call" else b"")
        answer = self._answers.pop(key, None)
        if answer is None:
            alike = [other for other, old in self._answers.items() if old.ask.name == ask.name]
            self._drop(alike[: 1 - _KEPT_OF_A_CALL])
            answer = Answer(self.session, ask, call.returns, lambda _: self.session.changed())
        self._answers[key], answer.used = answer, True
        return answer

    def _drop(self, keys: Iterable[bytes]) -> None:
        for key in list(keys):
            self._answers.pop(key).drop()

    def _ask(
        self, do: str, name: str, args: Sequence[object], options: Mapping[str, object]
    ) -> Ask:
        sent = [host_rows.reference(arg) if isinstance(arg, Row) else arg for arg in args]
        return Ask(do, 0, name, pack(sent), pack(options))

    def _wait_for(self, call: Call, ask: Ask) -> Any:
        try:
            value = self.session.exchange(ask)
            return fit(unpack(value, lambda row: host_rows.adopted(self.name, row)), call.returns)
        except LinkEnded:
            raise (_cut_off(self.name) if call.effect == "acts" else self.session.problem) from None
        except (ValueError, TypeError, LookupError, RecursionError):
            raise host_rows.other_version(self.status) from None

    def _at_terminal(self, ask: Ask) -> bool:
        """The terminal carries no result, so success is all that is known."""
        from routedeck.bridges.hosts.command import run_on_host

        self._check_caller()
        start = msgspec.structs.replace(self._start, call=ask, terminal=True)
        if run_on_host(self.settings, start, self._env, full_screen=True):
            raise Problem("FAILED_ON_HOST", f"That did not go through on {self.name}.")
        return True

    def _start_ssh(self) -> "subprocess.Popen[bytes]":
        self._check_caller()
        return ssh.start_ssh(self.settings, self._start, self._env)


def _nothing() -> None:
    pass


def _cut_off(name: str) -> Problem:
    message = f"The link to {name} was cut, and it is not known whether that was carried out."
    hint = "It will not be repeated. Look at the host's rows once it is back."
    return Problem("HOST_CUT_OFF", message, hint)
