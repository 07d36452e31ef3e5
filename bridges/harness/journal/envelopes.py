"""Verifies a revision file's checksum and address, and decodes it."""

import json
import re
from functools import lru_cache
from hashlib import sha256
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import decode

D = TypeVar("D")
_TAIL = len(',"sha256":""}') + 64
_SEAL = re.compile(rb'"sha256":\s*"[0-9a-f]{64}"\s*}\s*\Z')
_BRIDGE_START, _DIRECT_START = b'{"version":', b'{"record":'


class Address(Struct, gc=False):
    """A revision file's location, which its content must match."""

    owner: str
    name: str
    revision: int


class BridgedEnvelope(Struct, Generic[D], gc=False):
    version: int
    owner: str
    key: str
    revision: int
    data: D


class DirectEnvelope(Struct, Generic[D], gc=False):
    record: D


@lru_cache(maxsize=1024)
def folder_of(name: str) -> str:
    return "x" + sha256(name.encode()).hexdigest()


def open_bridged(
    decoder: "Decoder[BridgedEnvelope[D]]", raw: bytes, at: Address
) -> BridgedEnvelope[D]:
    envelope = _opened(decoder, raw, raw[:-_TAIL] + b"}")
    if envelope.version != 1:
        raise Unreadable("NEWER_FORMAT")
    if Address(folder_of(envelope.owner), envelope.key, envelope.revision) != at:
        raise Unreadable("MISPLACED")
    return envelope


def open_direct(decoder: "Decoder[DirectEnvelope[D]]", raw: bytes) -> D:
    return _opened(decoder, raw, raw[len(_DIRECT_START) : -_TAIL]).record


def _opened(decoder: "Decoder[D]", raw: bytes, covered: bytes) -> D:
    if sha256(covered).hexdigest().encode() != raw[-66:-2]:
        _check_reformatted(raw)
    try:
        return decode(decoder, raw)
    except Unreadable:
        _refuse_newer(_loosely(raw))
        raise Unreadable("MALFORMED") from None


def _check_reformatted(raw: bytes) -> None:
    """Verifies the checksum of a reformatted file.

    The plugin hashes parsed JSON, so it accepts one.
    """
    start = raw[: len(_DIRECT_START)]
    begun = _BRIDGE_START.startswith(start) or _DIRECT_START.startswith(start)
    if begun and not _SEAL.search(raw[-2 * _TAIL :]):
        raise Unreadable("INCOMPLETE")
    envelope = _loosely(raw)
    _refuse_newer(envelope)
    declared = envelope.pop("sha256", None)
    try:
        compact = json.dumps(
            envelope.get("record", envelope), separators=(",", ":"), ensure_ascii=False
        )
    except RecursionError as error:
        raise Unreadable("MALFORMED") from error
    if sha256(compact.encode(errors="backslashreplace")).hexdigest() != declared:
        raise Unreadable("BAD_CHECKSUM")


def _loosely(raw: bytes) -> dict[str, Any]:
    try:
        envelope = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise Unreadable("MALFORMED") from error
    if not isinstance(envelope, dict):
        raise Unreadable("MALFORMED")
    return envelope


def _refuse_newer(envelope: dict[str, Any]) -> None:
    for holder, key, newest in (
        (envelope, "version", 1),
        (envelope.get("data"), "schemaVersion", 1),
        (envelope.get("record"), "version", 3),
    ):
        version = holder.get(key) if isinstance(holder, dict) else None
        if isinstance(version, int) and version > newest:
            raise Unreadable("NEWER_FORMAT")
