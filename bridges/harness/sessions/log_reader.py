"""Reads a growing log, plain or zstd, in pieces of whole lines."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple
from zlib import crc32

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.files import Stamp, open_regular, read_at
from routedeck.bridges.harness.io.js_json import Count

if TYPE_CHECKING:
    from zstandard import ZstdDecompressionObj

PIECE = 256 * 1024
MAX_LINE = 32 * 2**20
_ANCHOR = 64
_FRAME_START = b"\x28\xb5\x2f\xfd"
# The decompressor has no limit on output, but a byte of input yields 32 KiB at most.
_INPUT_STEP = 512
_MAX_HELD_FRAME = 4 * 2**20
_FREE_EXPANSION, _MAX_RATIO = 256 * 2**20, 1000


class Rewritten(Exception):
    """The file no longer starts with what was read before."""


class Position(NamedTuple):
    """The state that another reader needs to continue from here."""

    offset: Count
    stamp: Stamp
    anchor: int


class LogLines:
    def __init__(self, path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset
        self.stamp: Stamp | None = None
        self.caught_up = False
        self._anchor = 0
        self._frame: ZstdDecompressionObj | None = None
        """Kept between reads only inside a frame that is too large to buffer."""
        self._open_line = bytearray()
        self._expanded = 0

    @classmethod
    def at(cls, path: str, position: Position) -> "LogLines":
        lines = cls(path)
        lines.offset, lines.stamp, lines._anchor = position
        return lines

    @property
    def position(self) -> Position | None:
        """The position to resume from. None in the middle of a compressed frame or line."""
        if self.stamp is None or self._frame or self._open_line:
            return None
        return Position(self.offset, self.stamp, self._anchor)

    def read(self) -> bytes:
        """Reads about one piece. An unfinished line or frame is left for a later call."""
        descriptor, stamp = open_regular(self.path)
        try:
            self._check_same_file(descriptor, stamp)
            self.stamp = stamp
            plain = not self.path.endswith(".zstd")
            lines = self._plain(descriptor) if plain else self._compressed(descriptor)
            self._anchor = self._before_offset(descriptor)
            return lines
        finally:
            os.close(descriptor)

    def _before_offset(self, descriptor: int) -> int:
        size = min(self.offset, _ANCHOR)
        return crc32(read_at(descriptor, size, self.offset - size))

    def _check_same_file(self, descriptor: int, stamp: Stamp) -> None:
        if self.stamp is None or stamp == self.stamp:
            return
        edited = stamp[1] == self.stamp[1] == self.offset
        if edited or stamp[0] != self.stamp[0] or self._before_offset(descriptor) != self._anchor:
            raise Rewritten

    def _plain(self, descriptor: int) -> bytes:
        size = PIECE
        while True:
            data = read_at(descriptor, size, self.offset)
            end = data.rfind(b"\n") + 1
            self.caught_up = len(data) < size
            if end or self.caught_up:
                self.offset += end
                return data[:end]
            if size >= MAX_LINE:
                raise Unreadable("TOO_LARGE")
            size *= 2

    def _compressed(self, descriptor: int) -> bytes:
        from zstandard import ZstdDecompressor, ZstdError

        decompressor = ZstdDecompressor()
        trusted, frame, position = self._frame is not None, self._frame, self.offset
        ready, held = bytearray(), bytearray()
        data, used = memoryview(b""), 0
        self.caught_up = False
        while len(ready) < PIECE:
            if used == len(data):
                if self.offset == position and used:
                    break
                data, used = memoryview(read_at(descriptor, PIECE, position)), 0
                if not data:
                    self.caught_up = True
                    break
            frame = frame or decompressor.decompressobj(write_size=32_768)
            step = data[used : used + _INPUT_STEP]
            try:
                held += frame.decompress(step)
            except ZstdError as error:
                raise Unreadable("MALFORMED") from error
            taken = len(step) - len(frame.unused_data)
            used, position = used + taken, position + taken
            if frame.eof or trusted or len(held) > _MAX_HELD_FRAME:
                ready += held
                held.clear()
                frame, trusted = (None, False) if frame.eof else (frame, True)
                self._frame, self.offset = frame, position
            elif position - self.offset > MAX_LINE:
                raise Unreadable("TOO_LARGE")
        self.caught_up |= self.stamp is not None and self.offset >= self.stamp[1]
        return self._whole_lines(ready)

    def _whole_lines(self, ready: bytearray) -> bytes:
        self._expanded += len(ready)
        if self._expanded > _FREE_EXPANSION + _MAX_RATIO * self.offset:
            raise Unreadable("TOO_LARGE")
        end = ready.rfind(b"\n") + 1
        lines = b""
        if end:
            lines, self._open_line = b"".join((self._open_line, ready[:end])), bytearray()
        self._open_line += ready[end:]
        if len(self._open_line) > MAX_LINE:
            raise Unreadable("TOO_LARGE")
        return lines


def near_end(path: str) -> int:
    """The offset of a line or frame a few screens before the end. 0 if there is none."""
    plain = not path.endswith(".zstd")
    descriptor, (_, size, _, _) = open_regular(path)
    try:
        window = PIECE if plain else PIECE // 4
        while window < min(size, MAX_LINE):
            data, base = read_at(descriptor, window, size - window), size - window
            mark, skip = (b"\n", 1) if plain else (_FRAME_START, 0)
            found = -1
            # Compressed data can look like the start of a frame.
            for _ in range(4):
                found = data.find(mark, found + 1, window // 2)
                if found < 0:
                    break
                with suppress(Unreadable):
                    if LogLines(path, base + found + skip).read():
                        return base + found + skip
            window *= 2
        return 0
    finally:
        os.close(descriptor)
