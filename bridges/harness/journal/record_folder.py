"""A folder of records. Each record is a folder of numbered revisions, and the last is current."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import (
    Stamp,
    half_written_until,
    key_for,
    names_in,
    read_whole,
    stamp_at,
)
from routedeck.bridges.harness.journal.envelopes import Address

T = TypeVar("T")
_RECORD = re.compile(r"x[0-9a-f]{63,64}").fullmatch
_REVISION = re.compile(r"[0-9]{8}\.json").fullmatch
_MAX_BYTES = 3 * 2**20
_LOOK_BACK = 4


class Record(Struct, Generic[T], frozen=True, gc=False):
    key: str
    name: str
    last: str
    """The highest revision file, readable or not, relative to the `RecordFolder`."""
    following: str
    stamp: Stamp | None
    value: T | None
    """From the highest revision that can be read."""
    revision: int
    error_code: str | None

    @property
    def written_at(self) -> int | None:
        return min(max(self.stamp[2] // 1_000_000, 0), 10**13 - 1) if self.stamp else None


class RecordFolder(Generic[T]):
    def __init__(self, folder: str, owner: str, read: Callable[[bytes, Address, str], T]) -> None:
        """`read` gets a file's bytes, its address and the key of its row."""
        self.folder = folder
        self.records: dict[str, Record[T]] = {}
        self.unsettled: dict[str, int] = {}
        """Half-written records, each with the time after which it counts as damaged."""
        self._owner, self._read = owner, read

    def scan(self, now: int) -> bool:
        to_check = {*names_in(self.folder), *self.records}.difference(self._unchanged())
        return self._reload_all(to_check | self.unsettled.keys(), now)

    def retry(self, now: int) -> bool:
        return self._reload_all(list(self.unsettled), now)

    def reload(self, name: str, now: int) -> bool:
        if not _RECORD(name):
            return False
        before = self.records.get(name)
        until = self.unsettled.pop(name, None)
        after = self._load(name)
        if after is None:
            return self.records.pop(name, None) is not None
        if after.error_code == "INCOMPLETE":
            same = before is not None and before.stamp == after.stamp
            until = until if same else half_written_until(after.stamp, now)
            if until is not None and now < until:
                self.unsettled[name] = until
                after = replace(after, error_code=None)
        self.records[name] = after
        return after != before

    def revisions(self, record: Record[T]) -> list[int]:
        return [int(file[:8]) for file in self._files(record.name)]

    def bytes_of(self, record: Record[T], revision: int) -> tuple[bytes, Address]:
        """Reads a revision. Raises Unreadable, also if the record has since been deleted."""
        try:
            raw, _ = read_whole(f"{self.folder}/{record.name}/{revision:08d}.json", _MAX_BYTES)
        except FileNotFoundError as error:
            raise Unreadable("NOT_READABLE") from error
        return raw, Address(self._owner, record.name, revision)

    def _reload_all(self, names: Iterable[str], now: int) -> bool:
        return sum(self.reload(name, now) for name in names) > 0

    def _unchanged(self) -> list[str]:
        """The unchanged records. Checks for a next revision, as an mtime can miss a quick write."""
        try:
            folder = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return []
        try:
            return [
                name
                for name, record in self.records.items()
                if record.stamp == stamp_at(record.last, folder)
                and not os.access(record.following, os.F_OK, dir_fd=folder)
            ]
        finally:
            os.close(folder)

    def _files(self, name: str) -> list[str]:
        return sorted(filter(_REVISION, names_in(f"{self.folder}/{name}")), reverse=True)

    def _load(self, name: str) -> Record[T] | None:
        files = self._files(name)
        if not files:
            return None
        folder = f"{self.folder}/{name}"
        key, last = key_for(folder), f"{name}/{files[0]}"
        following = f"{name}/{int(files[0][:8]) + 1:08d}.json"
        last_stamp, error_code = None, None
        for file in files[:_LOOK_BACK]:
            revision = int(file[:8])
            try:
                raw, stamp = read_whole(f"{folder}/{file}", _MAX_BYTES)
                last_stamp = last_stamp if error_code else stamp
                value = self._read(raw, Address(self._owner, name, revision), key)
                return Record(key, name, last, following, last_stamp, value, revision, error_code)
            except Unreadable as error:
                error_code = error_code or error.error_code
            except FileNotFoundError:
                # The record is being deleted, or the file is a dangling link.
                error_code = error_code or "INCOMPLETE"
            last_stamp = last_stamp or stamp_at(f"{self.folder}/{last}")
        return Record(key, name, last, following, last_stamp, None, 0, error_code)
