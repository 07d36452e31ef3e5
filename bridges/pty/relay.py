"""Owns the pseudo-terminal, so that the engine uses pipes as for any other program.

Usage: python -m routedeck.bridges.pty.relay PROMPT QUIET_SECONDS PROGRAM [ARGUMENT...]

It reads `{"line": …}` and types that, or `{"interrupt": …}` and types Ctrl-C, if it is busy.
It writes `{"text": …}` for output, `{"waiting": …}` at the program's prompt, `{"stuck": …}` at a
silence without a prompt, and `{"late": …}` for output that followed a prompt. It exits with the
program's status.
"""

import contextlib
import json
import os
import re
import select
import sys
import termios

import pexpect

from routedeck.bridges.pty.screen import WIDTH, Screen, shown

_WINDOW = (24, WIDTH)
# In canonical mode a terminal truncates a line at 1,024 bytes (macOS) or 4,096 (Linux).
_PIECE = 512
_MAX_LINE = 32 << 20
_MESSAGE = 1 << 20
_LATE_KEPT = 2000
_LOCAL_FLAGS, _SPECIAL_KEYS = 3, 6


class Gone(Exception):
    """The program has exited."""


class Relay:
    def __init__(self, program: "pexpect.spawn[str]", prompt: str, quiet_seconds: float) -> None:
        self._program = program
        self._terminal = program.child_fd
        self._prompt = re.compile(prompt)
        self._quiet_seconds = quiet_seconds
        self._has_editor = False
        os.set_blocking(self._terminal, False)

    def serve(self) -> None:
        self._listen(Screen(self._prompt), [])
        self._has_editor = not self._is_set(termios.ICANON)
        while line := self._next_request():
            if (typed := json.loads(line).get("line")) is None:
                continue  # An interrupt came after the prompt.
            echoes = self._has_editor or self._is_set(termios.ECHO)
            self._listen(Screen(self._prompt, typed if echoes else None), self._keys(typed))

    def _keys(self, line: str) -> list[bytes]:
        data = line.encode() + b"\r"
        pieces = [data[at : at + _PIECE] for at in range(0, len(data), _PIECE)]
        if self._is_set(termios.ICANON):
            # In the middle of a line, the end-of-file key flushes what was typed so far.
            push = termios.tcgetattr(self._terminal)[_SPECIAL_KEYS][termios.VEOF]
            pieces[:-1] = [piece + push for piece in pieces[:-1]]
        return pieces[::-1]

    def _listen(self, screen: Screen, keys: list[bytes]) -> None:
        """Type the keys, popped from the list's end, and relay output until the next prompt."""
        news = False
        try:
            while True:
                typing = [self._terminal] if keys else []
                readable, writable, _ = select.select(
                    [self._terminal, sys.stdin], typing, [], self._quiet_seconds
                )
                if sys.stdin in readable:
                    if not sys.stdin.buffer.readline():
                        sys.exit()  # The engine exited.
                    keys[:] = [b"\x03"]
                    continue
                if readable:
                    _say(screen.feed(self._read()))
                    news = True
                    if screen.unfinished_size > _MAX_LINE:
                        sys.exit(f"It printed a line of more than {_MAX_LINE >> 20} MiB.")
                elif writable:
                    self._type(keys)
                elif not self._program.isalive():
                    raise Gone
                elif news and not keys and not self._editor_is_inactive():
                    if (rest := screen.before_prompt()) is not None:
                        _say(rest)
                        return _send(waiting=True)
                    _send(stuck=screen.last_line[-_LATE_KEPT:])
                    news = False
        except Gone:
            _say(screen.last_line)
            raise

    def _type(self, keys: list[bytes]) -> None:
        with contextlib.suppress(BlockingIOError):
            keys[-1] = keys[-1][os.write(self._terminal, keys[-1]) :]
        if not keys[-1]:
            keys.pop()

    def _next_request(self) -> bytes:
        """Waits for the next request. Output that arrives meanwhile is reported as late."""
        late = ""
        while self._terminal in select.select([self._terminal, sys.stdin], [], [])[0]:
            late = (late + self._read())[-_LATE_KEPT:]
        line = sys.stdin.buffer.readline()
        if words := " ".join(map(shown, late.split("\n"))).strip():
            _send(late=words)
        return line

    def _read(self) -> str:
        try:
            return self._program.read_nonblocking(1 << 16, timeout=0)
        except (pexpect.TIMEOUT, BlockingIOError):
            return ""
        except pexpect.EOF:
            raise Gone from None

    def _editor_is_inactive(self) -> bool:
        """Whether the line editor has released the terminal, so the program is not at a prompt."""
        return self._has_editor and self._is_set(termios.ICANON)

    def _is_set(self, flag: int) -> bool:
        return bool(termios.tcgetattr(self._terminal)[_LOCAL_FLAGS] & flag)


def _say(text: str) -> None:
    for at in range(0, len(text), _MESSAGE):
        _send(text=text[at : at + _MESSAGE])


def _send(**message: object) -> None:
    print(json.dumps(message), flush=True)


def main(prompt: str, quiet_seconds: str, command: str, *arguments: str) -> int:
    try:
        # Without arguments, pexpect splits the command like a shell line, so escape it.
        name = command if arguments else re.sub(r"""([\s'"\\])""", r"\\\1", command)
        program = pexpect.spawn(
            name, list(arguments), dimensions=_WINDOW, encoding="utf-8", codec_errors="replace"
        )
    except (pexpect.ExceptionPexpect, OSError) as error:
        _send(unstarted=getattr(error, "strerror", None) or "No such program")
        return 1
    with contextlib.suppress(Gone):
        Relay(program, prompt, float(quiet_seconds)).serve()
        return 0
    status = program.wait()
    return 128 + (program.signalstatus or 0) if status is None else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
