"""Runs one command on a host, with this process's input and output."""

import base64
import codecs
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TextIO

from routedeck.bridges.hosts import ssh
from routedeck.bridges.hosts.wire import GREETING, Start
from routedeck.core.base.errors import Problem
from routedeck.core.config.settings import HostSettings
from routedeck.core.text.terminal_safe import terminal_safe

# Our commands print only colours, and rewrite their last line.
_KEPT = re.compile(r"(\x1b\[[0-9;]{0,40}m|\x1b\[K|[\r\b])")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-9;]{0,40})?\Z")


class _Screened:
    """Passes a host's output to a stream, without what could control a terminal."""

    def __init__(self, stream: TextIO, *, exact: bool) -> None:
        self._stream, self._exact, self._held = stream, exact, ""
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode

    def write(self, data: bytes) -> None:
        if not self._exact:
            text = self._held + self._decode(data)
            cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
            parts, self._held = _KEPT.split(text[:cut]), text[cut:]
            parts[::2] = map(terminal_safe, parts[::2])
            data = "".join(parts).encode()
        self._stream.buffer.write(data)
        self._stream.flush()


def run_on_host(
    host: HostSettings,
    start: Start,
    env: Mapping[str, str],
    *,
    full_screen: bool = False,
    piped_in: bytes = b"",
) -> int:
    """Return the command's exit status. A `full_screen` program gets the terminal as under ssh."""
    # A pipe gets the exact bytes, as of a patch.
    out = _Screened(sys.stdout, exact=(full_screen and start.terminal) or not sys.stdout.isatty())
    err = _Screened(sys.stderr, exact=False)
    with ssh.start_ssh(host, start, env) as process:
        previous = signal.getsignal(signal.SIGINT)
        try:
            rest, printed = _until_greeting(start, host, process)
            err.write(printed)
            out.write(rest)
            if process.stdin:
                _send(process, base64.b64encode(piped_in) + b"\n")
                _pass_on_ctrl_c(process)
            _relay(process, out, err)
            status = process.wait()
        finally:
            signal.signal(signal.SIGINT, previous)
            process.terminate()
    if status == ssh.SSH_FAILED:
        message = f"The link to {start.name} was cut. What had started there goes on."
        hint = (
            f"Nothing was repeated. `routedeck --host {start.name} runs` shows what was recorded."
        )
        raise Problem("HOST_CUT_OFF", message, hint)
    return status if status >= 0 else 128 - status


def _until_greeting(
    start: Start, host: HostSettings, process: "subprocess.Popen[bytes]"
) -> tuple[bytes, bytes]:
    """Return the output after the greeting, and the error output so far."""
    assert process.stdout and process.stderr
    read = {process.stderr: b"", process.stdout: b""}
    streams, deadline = list(read), time.monotonic() + ssh.CONNECT_SECONDS + 1
    while process.stdout in streams:
        # At a terminal, ssh may be asking for a password.
        left = None if start.terminal else max(deadline - time.monotonic(), 0)
        if not (ready := select.select(streams, [], [], left)[0]) or left == 0:
            break
        for stream in ready:
            read[stream] += (data := os.read(stream.fileno(), 1 << 16))
            if not data:
                streams.remove(stream)
        hello, ended, rest = read[process.stdout].partition(GREETING)[2].partition(b"\n")
        if ended:
            ssh.read_hello(start.name, hello)
            return rest, read[process.stderr]
        if sum(map(len, read.values())) > ssh.MAX_NOISE:
            raise ssh.not_understood(start.name)
    status = None
    with suppress(subprocess.TimeoutExpired):
        status = process.wait(0.5)
    raise ssh.why_not_started(start.name, host, status, read[process.stdout] + read[process.stderr])


def _pass_on_ctrl_c(process: "subprocess.Popen[bytes]") -> None:
    """Send the first Ctrl-C to the far command. A second ends this one."""

    def interrupt(_number: int, _frame: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _send(process, b"\x03")

    signal.signal(signal.SIGINT, interrupt)


def _send(process: "subprocess.Popen[bytes]", data: bytes) -> None:
    assert process.stdin
    with suppress(BrokenPipeError):
        while data:
            data = data[process.stdin.write(data) :]


def _relay(process: "subprocess.Popen[bytes]", out: _Screened, err: _Screened) -> None:
    assert process.stdout and process.stderr
    targets = {process.stderr: err, process.stdout: out}
    # A shared ssh connection may hold the error output open for long after the command.
    while targets and (
        ready := select.select(list(targets), [], [], None if process.stdout in targets else 0.2)[0]
    ):
        for stream in ready:
            if data := os.read(stream.fileno(), 1 << 16):
                targets[stream].write(data)
            else:
                del targets[stream]
