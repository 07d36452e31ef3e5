"""A JSON file that the harness rewrites whole."""

from collections.abc import Callable
from typing import Generic, TypeVar

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import Stamp, half_written_until, read_whole, stamp_at

T = TypeVar("T")
_MAX_BYTES = 64 * 2**20


class JsonFile(Generic[T]):
    """While the file is half-written, `value` keeps its previous content."""

    def __init__(self, path: str, parse: Callable[[bytes], T]) -> None:
        self.path = path
        self.value: T | None = None
        self.error_code: str | None = None
        self.stamp: Stamp | None = None
        self.retry_until: int | None = None
        self._parse = parse

    def reload(self, now: int) -> bool:
        """Rereads the file if needed. True if `value` or `error_code` may have changed."""
        stamp = stamp_at(self.path)
        if stamp == self.stamp and self.retry_until is None:
            return False
        until = self.retry_until if stamp == self.stamp else half_written_until(stamp, now)
        self.stamp, self.retry_until = stamp, None
        try:
            self.value, self.error_code = self._parse(read_whole(self.path, _MAX_BYTES)[0]), None
        except FileNotFoundError:
            self.value, self.error_code = None, None
        except Unreadable as error:
            if error.error_code == "INCOMPLETE" and until is not None and now < until:
                self.retry_until = until
                return False
            self.value, self.error_code = None, error.error_code
        return True
