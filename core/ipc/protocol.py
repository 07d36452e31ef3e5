"""The protocol between client and engine: lines of JSON over the home's Unix socket.

The engine greets, the client sends one `Envelope`, and the engine sends any number of notices and
then one result or problem. Any further line from the client withdraws its request.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.model.records.base import Origin
from routedeck.core.model.requests import AnyRequest

GREETING = b"routedeck\n"
MAX_REQUEST = 32 * 1024 * 1024
_MAX_SOCKET_PATH = 100
_PROBLEMS = {kind.exit_status: kind for kind in (Problem, BadInput, Refusal)}


class Envelope(msgspec.Struct):
    version: str
    env: dict[str, bytes]
    """Bytes, because a variable need not be UTF-8."""
    request: msgspec.Raw
    origin: Origin | None = None
    """Set for an outside agent. It can only lower what the sender may do."""
    id: str | None = None
    """The engine carries out only the first request with this id, and answers the rest alike."""


class Reply(msgspec.Struct, omit_defaults=True):
    notice: str | None = None
    """Progress text for the user. An empty one means only that the journal changed."""
    result: dict[str, Any] | None = None
    problem: dict[str, Any] | None = None
    exit_status: int = 0
    ask_successor: bool = False
    """This engine is shutting down and did nothing, so the client must send the request again."""

    @classmethod
    def of(cls, problem: Problem) -> "Reply":
        return cls(problem=problem.as_dict(), exit_status=problem.exit_status)

    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"

    def raise_problem(self) -> None:
        if self.problem:
            details = dict(self.problem)
            reason, message = details.pop("reason"), details.pop("message")
            # An engine of an earlier version sends no fix.
            fix = msgspec.convert(details.pop("fix", ()), tuple[Fix, ...])
            hint = Hint(details.pop("hint"), fix)
            raise _PROBLEMS[self.exit_status](reason, message, hint, details)


def too_long() -> BadInput:
    hint = "Put the material in files, and name them."
    return BadInput("INVALID_INPUT", f"The request is over {MAX_REQUEST >> 20} MiB.", hint)


def read_envelope(line: bytes) -> Envelope:
    with _decoding():
        return msgspec.json.decode(line, type=Envelope)


def read_request(envelope: Envelope) -> AnyRequest:
    with _decoding():
        request: AnyRequest = _request_decoder().decode(envelope.request)
        return request


@cache
def _request_decoder() -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(AnyRequest)


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput("INVALID_INPUT", f"The request is not valid: {error!s:.300}.") from None


@contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """An address for the socket at `path`, through a short link if the path is too long."""
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        link = Path(folder, "home")
        link.symlink_to(path.parent)
        yield str(link / path.name)
