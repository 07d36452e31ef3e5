"""Runs a command in a real pseudo-terminal, and reads its screen as a person would.

def test_help(terminal):          # the fixture starts `routedeck` in the sandbox
    console = terminal("watch")
    console.wait_for("Children")
    console.press("?")
    console.wait_for("Keys")
"""

import contextlib
import fcntl
import os
import select
import signal
import termios
import threading
import time

import pexpect
import pyte
import pytest
from rich.cells import cell_len

from tests.kit.forking.plugin import forked
from tests.kit.sandbox import ROUTEDECK, eventually

KEYS = {
    "enter": "\r",
    "tab": "\t",
    "shift+tab": "\x1b[Z",
    # As the kitty protocol spells it: a bare escape would run together with the next key.
    "escape": "\x1b[27u",
    "space": " ",
    "backspace": "\x7f",
    "delete": "\x1b[3~",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "f1": "\x1bOP",
    "f2": "\x1bOQ",
    "f4": "\x1bOS",
    "f5": "\x1b[15~",
    "f10": "\x1b[21~",
    **{f"ctrl+{chr(96 + number)}": chr(number) for number in range(1, 27)},
}
MAIN_SCREEN = b"\x1b[?1049l"
# Synchronized output: a program that is told of it marks where each frame begins and ends.
_ASKS_FOR_FRAMES, _HAS_FRAMES = b"\x1b[?2026$p", b"\x1b[?2026;2$y"
_FRAME_BEGINS, _FRAME_ENDS = b"\x1b[?2026h", b"\x1b[?2026l"


class Terminal:
    def __init__(self, argv, *, env, cwd=None, size=(132, 38), controlling=True):
        """Unless it is `controlling`, the terminal sends no SIGHUP when it is closed."""
        self.raw = bytearray()
        """Every byte that the command has sent."""
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen)
        self._fed = 0
        self._lines = None, []
        self._closing = False
        self._reading = threading.Lock()
        if controlling and argv[0] == ROUTEDECK:
            argv = forked(argv)
        self._child = pexpect.spawn(
            str(argv[0]),
            [str(word) for word in argv[1:]],
            env={"TERM": "xterm-256color", "COLORTERM": "truecolor", **env},
            cwd=cwd,
            dimensions=size[::-1],
            preexec_fn=None if controlling else _give_up_the_terminal,
        )
        self._child.delaybeforesend = None
        self.pid = self._child.pid
        # Read all the time, or the command would stall on a full terminal while a test waits.
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def cells(self):
        """Rows of pyte's characters, with their colours."""
        sent = bytes(self.raw)
        begun = sent.rfind(_FRAME_BEGINS)
        # Half a frame would show new text beside old text that is about to go.
        whole = max(self._fed, begun if begun > sent.rfind(_FRAME_ENDS) else len(sent))
        self._stream.feed(sent[self._fed : whole])
        self._fed = whole
        rows, columns = self._screen.buffer, range(self._screen.columns)
        return [[rows[y][x] for x in columns] for y in range(self._screen.lines)]

    @property
    def lines(self):
        if self._lines[0] != (received := len(self.raw)):
            self._lines = received, ["".join(cell.data for cell in row) for row in self.cells]
        return list(self._lines[1])

    @property
    def text(self):
        return "\n".join(self.lines)

    def frames(self):
        """The lines of each frame that has been sent."""
        screen = pyte.Screen(self._screen.columns, self._screen.lines)
        stream, lines = pyte.ByteStream(screen), [""] * screen.lines
        for frame in bytes(self.raw).split(_FRAME_ENDS):
            stream.feed(frame)
            for y in screen.dirty:
                lines[y] = "".join(screen.buffer[y][x].data for x in range(screen.columns))
            screen.dirty.clear()
            yield list(lines)

    def press(self, *keys):
        """Characters or names from `KEYS`, in one burst."""
        self.type("".join(key if len(key) == 1 else KEYS[key] for key in keys))

    def click(self, text, *, button=0, times=1):
        """On the first cell of the last place that shows this text."""
        self.wait_for(text)
        y, line = [pair for pair in enumerate(self.lines) if text in pair[1]][-1]
        x = cell_len(line[: line.rindex(text)])
        self.type(f"\x1b[<{button};{x + 1};{y + 1}M\x1b[<{button};{x + 1};{y + 1}m" * times)

    def type(self, text):
        self._child.send(text)

    def wait_until(self, check, seconds=30):
        """The first true value of `check(screen text)`."""
        try:
            return eventually(lambda: check(self.text), seconds)
        except AssertionError:
            raise AssertionError(f"The screen never got there:\n{self.text}") from None

    def wait_for(self, *wanted, seconds=30):
        """The screen, once it holds all these strings or compiled patterns together."""

        def holds(text, one):
            return one in text if isinstance(one, str) else one.search(text)

        return self.wait_until(
            lambda text: all(holds(text, one) for one in wanted) and text, seconds
        )

    def wait_for_gone(self, unwanted):
        return self.wait_until(lambda text: unwanted not in text and text)

    def sent_during(self, seconds):
        """The bytes that arrive in that time."""
        before = len(self.raw)
        time.sleep(seconds)
        return bytes(self.raw[before:])

    def resize(self, columns, rows):
        self._screen.resize(rows, columns)
        self._lines = None, []
        self._child.setwinsize(rows, columns)
        self.signal(signal.SIGWINCH)

    def signal(self, number):
        os.kill(self.pid, number)

    def hang_up(self):
        """Close the master side, as a dropped link does."""
        self._closing = True
        self._reader.join()
        self._child.ptyproc.fileobj.close()

    def wait_for_exit(self, seconds=30):
        """The exit status, or minus the signal that ended it."""
        eventually(lambda: not self._child.isalive(), seconds)
        while not self._closing and self._receive():
            pass
        status = self._child.exitstatus
        return -self._child.signalstatus if status is None else status

    def last_words(self):
        """What a console that fails prints once it has given the terminal back."""
        assert self.wait_for_exit() == 1
        assert b"Traceback" not in self.raw
        return bytes(self.raw).rpartition(MAIN_SCREEN)[2].decode()

    def close(self):
        self.hang_up()
        with contextlib.suppress(AssertionError):
            self.wait_for_exit(5)
        self._child.ptyproc.delayafterclose = 0
        self._child.terminate(force=True)
        self._child.close()

    def _read(self):
        while not self._closing:
            if select.select([self._child.child_fd], [], [], 0.05)[0] and self._receive() == b"":
                return

    def _receive(self):
        """What the command has sent since. None if nothing, and empty if nothing more can come."""
        master = self._child.child_fd
        with self._reading:
            if not select.select([master], [], [], 0)[0]:
                return None
            try:
                self.raw += (data := os.read(master, 65536))
                if data and _ASKS_FOR_FRAMES in self.raw[1 - len(_ASKS_FOR_FRAMES) - len(data) :]:
                    os.write(master, _HAS_FRAMES)
            except OSError:
                return b""
            return data


def _give_up_the_terminal():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    fcntl.ioctl(0, termios.TIOCNOTTY)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def terminal(sandbox):
    """Starts `routedeck` with some arguments in the sandbox's project."""
    with contextlib.ExitStack() as opened:

        def start(*arguments, env=None, **options):
            env = sandbox.env | (env or {})
            argv = [*sandbox.launcher, ROUTEDECK, *arguments]
            made = Terminal(argv, env=env, cwd=sandbox.project, **options)
            return opened.enter_context(made)

        yield start
