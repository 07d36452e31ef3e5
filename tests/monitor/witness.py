"""Tries everything on a monitor, and sees what it did: in the files, and in its system calls."""

import re
import shlex
import shutil
import string

import pytest

from routedeck.tui.console.app import Console
from tests.kit.sandbox import ROUTEDECK, is_running
from tests.kit.terminal import KEYS

SIDE_FILES = ("journal.db-wal", "journal.db-shm")
_LEAVING = {"q", "ctrl+c", "ctrl+q"}
_EVERY_KEY = [*string.ascii_letters, *string.digits, *string.punctuation, *KEYS]
_ACTS = re.compile(
    r"^\d+ +(?:open\w*\(.*O_(?:WRONLY|RDWR|CREAT)|kill\(\d+, [^0]|clone3?\((?!.*CLONE_THREAD)"
    r"|(?:exec|v?fork|connect|flock|creat|mk|rm|rename|unlink|link|symlink|f?ch[mo]|utime|trunc))"
)


def contents(*folders):
    """Every file's bytes and time, and every folder."""
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for folder in folders
        for path in folder.rglob("*")
        if path.name not in SIDE_FILES
    }


class Trace:
    """`program` is routedeck under strace."""

    def __init__(self, folder):
        if not (strace := shutil.which("strace")):
            pytest.skip("strace is not installed")
        self.program, self._log = folder / "traced", folder / "trace"
        calls = "%file,%process,kill,connect,flock"
        argv = [strace, "-DfAqq", "--seccomp-bpf", "-e", calls, "-o", str(self._log), ROUTEDECK]
        script = f'#!/bin/sh\nPYTHONDONTWRITEBYTECODE=1 exec {shlex.join(argv)} "$@"\n'
        self.program.write_text(script)
        self.program.chmod(0o700)

    def acts(self):
        """Each call that could write a file, start or signal a process, or reach a socket."""
        found = [line for line in self._log.read_text().splitlines() if _ACTS.match(line)]
        own = [f'execve("{ROUTEDECK}"', *(f'/{name}"' for name in SIDE_FILES)]
        assert own[0] in found[0], "the trace does not hold the monitor's own start"
        return [line for line in found if not any(mark in line for mark in own)]


def press_every_key(console):
    for pane in "12345":
        for key in _EVERY_KEY:
            if key not in _LEAVING:
                console.press(pane, key)
                if _settle(console):
                    console.press("escape")
                    _settle(console)
    assert is_running(console.pid)


def choose_every_palette_entry(start):
    """`start` opens a monitor. Gives how often an entry ended one."""
    console, ended = start(), 0
    for entry in range(len(Console.ACTIONS)):
        console.press("escape")
        _settle(console, 0.05)
        console.press("ctrl+p")
        console.wait_for("─ Actions")
        console.press(*["down"] * entry, "enter")
        console.wait_until(lambda text, pid=console.pid: _chosen(text, pid))
        _settle(console, 0.1)
        # Some open a menu of their own, such as that of the themes.
        if is_running(console.pid) and "pick · esc close" in console.text:
            console.press("down", "enter")
            _settle(console, 0.1)
        if b"\x1b[?1049l" in console.raw:
            assert console.wait_for_exit() == 0
            console, ended = start(), ended + 1
    return ended


def _chosen(text, pid):
    return "─ Actions" not in text or not is_running(pid)


def _settle(console, seconds=0.02):
    """Whether it drew anything."""
    drew = False
    while console.sent_during(seconds):
        drew = True
    return drew
