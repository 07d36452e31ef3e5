"""A pseudo-terminal that knows when each thing appeared on it.

Output is only stamped with the time while it comes, and is emulated afterwards, so that the
emulator's own slowness is in no figure.
"""

import os
import select
import subprocess
import termios
import threading
import time
from collections import deque

import psutil
import pyte

COLUMNS, LINES = 132, 40
_PATIENCE_SECONDS = 120


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


class Screen:
    def __init__(self, argv, env):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (LINES, COLUMNS))
        self._emulated = pyte.Screen(COLUMNS, LINES)
        self._stream = pyte.ByteStream(self._emulated)
        self._unseen = deque()
        env = env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.started = time.perf_counter()
        self._child = subprocess.Popen(argv, env=env, cwd="/", start_new_session=True, **ends)
        self.process = psutil.Process(self._child.pid)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.kill()
        self._child.wait()
        if self._master is not None:
            os.close(self._master)

    def hang_up(self):
        """Closes the terminal, which sends no SIGHUP here. Gives the seconds until the exit."""
        # `wait` with a timeout polls, at intervals that double.
        patience = threading.Timer(_PATIENCE_SECONDS, self._child.kill)
        patience.start()
        master, self._master, began = self._master, None, time.perf_counter()
        os.close(master)
        self._child.wait()
        seconds = time.perf_counter() - began
        patience.cancel()
        assert seconds < _PATIENCE_SECONDS - 1, "it did not exit"
        return seconds

    def press(self, keys):
        """Gives the time at which it did."""
        at = time.perf_counter()
        os.write(self._master, keys.encode())
        return at

    def listen(self, seconds):
        """Gives the number of bytes that came."""
        count, until = 0, time.perf_counter() + seconds
        while (left := until - time.perf_counter()) > 0:
            if select.select([self._master], [], [], left)[0]:
                data = os.read(self._master, 1 << 16)
                self._unseen.append((time.perf_counter(), data))
                count += len(data)
        return count

    def when(self, check, **patience):
        """The time of the output that made `check(cells)` true."""
        return next(at for at in self._outputs(**patience) if check(self._emulated.buffer))

    def when_shown(self, text, **patience):
        return self.when_each_shown([text], **patience)[0]

    def when_each_shown(self, texts, **patience):
        times, outputs = {}, self._outputs(**patience)
        while len(times) < len(texts):
            at, shown = next(outputs), self._text()
            times = {text: at for text in texts if text in shown} | times
        return [times[text] for text in texts]

    def seconds_to_rest(self, keys, *, quiet):
        """From the keys to the last output before the program is idle for `quiet` seconds."""
        self._unseen.clear()
        pressed, busy = self.press(keys), None
        while not self._unseen or busy != cpu_seconds(self.process):
            assert time.perf_counter() < pressed + _PATIENCE_SECONDS, f"{keys!r} drew nothing"
            busy = cpu_seconds(self.process)
            while self.listen(quiet):
                pass
        return self._unseen[-1][0] - pressed

    def catch_up(self):
        """The cells as they are now."""
        self.listen(0.002)
        self._stream.feed(b"".join(data for _, data in self._unseen))
        self._unseen.clear()
        return self._emulated.buffer

    def until_shown(self, text):
        """For setting up, where the time does not matter."""
        self.catch_up()
        if text not in self._text():
            self.when_shown(text, within=0.1)
        return self

    def _outputs(self, within=0.25):
        """Emulates each piece and gives its time. One that comes after `within` may read late."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self.listen(within)
            while self._unseen:
                at, data = self._unseen.popleft()
                self._stream.feed(data)
                yield at
        raise TimeoutError(f"The screen never got there:\n{self._text()}")

    def _text(self):
        cells = self._emulated.buffer
        return "\n".join("".join(cells[y][x].data for x in range(COLUMNS)) for y in range(LINES))
