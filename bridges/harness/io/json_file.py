"""A JSON file that the harness rewrites whole."""

from collections.abc import Callable
from typing import Generic, TypeVar

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import Stamp, patience_ends, read_whole, stamp_at

T = TypeVar("T")
_LARGEST = 64 * 2**20


class JsonFile(Generic[T]):
    """While the file is half-written, `value` keeps its previous content."""

    def __init__(self, path: str, parse: Callable[[bytes], T]) -> None:
        self.path = path
        self.value: T | None = None
        self.fault: str | None = None
        self.stamp: Stamp | None = None
        self.retry_until: int | None = None
        self._parse = parse

    def look(self, now: int) -> bool:
        """Rereads the file if needed. Returns whether `value` or `error` may have changed."""
        stamp = stamp_at(self.path)
        if stamp == self.stamp and self.retry_until is None:
            return False
        until = self.retry_until if stamp == self.stamp else patience_ends(stamp, now)
        self.stamp, self.retry_until = stamp, None
        try:
            self.value, self.fault = self._parse(read_whole(self.path, _LARGEST)[0]), None
        except FileNotFoundError:
            self.value, self.fault = None, None
        except Unreadable as error:
            if error.fault == "INCOMPLETE" and until is not None and now < until:
                self.retry_until = until
                return False
            self.value, self.fault = None, error.fault
        return True
