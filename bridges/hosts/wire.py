"""The protocol between two hosts: lines of JSON over one SSH session.

The far side prints `GREETING` and a `Hello`. The near side then sends `Ask`s, and gets any number
of `Tell`s for each. An empty line is the far side's heartbeat. Unknown fields are ignored.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw, Struct

from routedeck.bridges.hosts.values import fit, pack, unpack
from routedeck.core import VERSION
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.views.hosts.host import Access
from routedeck.core.views.rows import Kind, ReviewRow, RouteRow, Row, RunRow, WorkflowRow

GREETING = b"routedeck-link "
PROTOCOL = 1
"""Raise it only for a change that an older version cannot ignore."""
MAX_LINE = 32 * 1024 * 1024
MAX_REACH = 500
HEARTBEAT_SECONDS = 6
BATCHES_AHEAD = 8
"""How many batches of a transcript may be sent before the near side has read one."""
ROW_TYPES: dict[Kind, type[Row]] = {
    "routes": RouteRow,
    "runs": RunRow,
    "reviews": ReviewRow,
    "workflows": WorkflowRow,
}


class Hello(Struct, frozen=True, kw_only=True):
    protocol: int
    version: str
    access: Access = "read-only"
    user_home: str = "/"
    folder: str = "/"
    """Where new work starts: the counterpart of the near side's folder."""
    missing_folder: str | None = None
    """The near side's folder if it has no counterpart. `folder` is then the user's home."""


class Start(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The one argument of `routedeck link`. Without `words` or `call`, it serves a console."""

    name: Annotated[str, Meta(pattern=r"\A[\w.-]{0,64}\Z")] = ""
    """What the near side calls this host."""
    folder: str = ""
    """The near side's folder, starting with ~ if it is in the user's home."""
    access: Access = "operator"
    """The most that the near side wants."""
    words: tuple[str, ...] | None = None
    """A command line to run."""
    call: "Ask | None" = None
    """A call that takes the terminal."""
    terminal: bool = False


class Ask(Struct, frozen=True, omit_defaults=True):
    do: str
    """`call` answers once, and `watch` again after each change, until `drop`. `transcript` streams,
    and `more` lets it send another batch. `request` goes to the engine."""
    id: int
    name: str = ""
    args: list[Any] = []
    options: dict[str, Any] = {}


class Failure(Struct, frozen=True):
    reason: str
    message: str
    hint: str | None = None
    fix: list[Any] = []
    exit_status: int = 1

    @classmethod
    def of(cls, problem: Problem) -> "Failure":
        fix = pack(problem.fix)
        return cls(problem.reason, problem.message, problem.hint, fix, problem.exit_status)

    def problem(self) -> Problem:
        kind = {2: BadInput, 3: Refusal}.get(self.exit_status, Problem)
        hint = Hint(self.hint and self.hint[:4000], fit(unpack(self.fix), tuple[Fix, ...]))
        return kind(self.reason[:100], self.message[:20_000], hint)


class Tell(Struct, frozen=True, omit_defaults=True):
    id: int
    value: Any = None
    items: list[int | tuple[Raw]] | None = None
    """In place of a list: each is a new item, or the index of one in the list sent last.
    They are decoded one at a time, to save memory."""
    notice: str | None = None
    failure: Failure | None = None


class RowReference(Struct, frozen=True):
    source: str
    id: str
    key: str
    owner: str | None = None


class Extent(Struct, frozen=True):
    """The first item of a window, before its rows."""

    before: int
    after: int
    searching: bool = False


class Batch(Struct, frozen=True):
    entries: list[Any]
    cut: bool = False
    caught_up: bool = False


def line_of(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def too_old(host: str, what: str) -> Problem:
    """The far side's answer to something that only a newer version knows."""
    message = f"routedeck {VERSION} on {host} does not know {what}."
    return Problem("HOST_TOO_OLD", message, f"Upgrade routedeck on {host}.")
