"""Tries everything on a monitor, and sees what it did: in the files, and in its system calls."""

import itertools
import re
import shlex
import shutil
import string

import pytest

from routedeck.tui.console.app import Console
from routedeck.tui.console.state.keys import FINDING, READING, Keymap
from tests.kit.sandbox import ROUTEDECK, eventually
from tests.kit.terminal import KEYS, MAIN_SCREEN

SIDE_FILES = ("journal.db-wal", "journal.db-shm")
_LEAVING = {"q", "ctrl+c", "ctrl+q"}
_EVERY_KEY = [*string.ascii_letters, *string.digits, *string.punctuation, *KEYS]
_MARKS = (f"mark-{number}." for number in itertools.count())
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
    """Once each. In every pane also those that should do nothing, and one for each row action."""
    offered, keymap = {action.name for action in Console.ACTIONS}, Keymap({})
    keys = [key for key in _EVERY_KEY if key not in _LEAVING]
    bound = [key for key in keys if keymap.action_of(key, key * (len(key) == 1)) in offered]
    for key in bound:
        assert _goes_on_after(console, "2", key)
    for pane in "12345":
        assert _goes_on_after(console, pane, *(key for key in keys if key not in bound))
    for pane, action in itertools.product("1345", (*READING, *FINDING)):
        assert _goes_on_after(console, pane, keymap.keys[action.name][0])


def choose_every_palette_entry(start):
    """`start` opens a monitor. Gives how often an entry ended one."""
    console, ended = start(), 0
    for entry in range(len(Console.ACTIONS)):
        # The last two choose in an entry's own menu, such as that of the themes.
        keys = ["2", "g", "ctrl+p", *["down"] * entry, "enter", "down", "enter"]
        if not _goes_on_after(console, *keys):
            assert console.wait_for_exit() == 0
            console, ended = start(), ended + 1
    return ended


def _goes_on_after(console, *keys):
    """Keys are taken in order, so these have had their effect once the filter shows a mark."""
    mark, before = next(_MARKS), len(console.raw)
    console.press("escape", *keys)
    console.sent_during(0.03)

    def answered():
        # Again and again, since a key that is refused drops those behind it.
        console.press(*["escape"] * 3, "2", "/", *f"\x1b[200~{mark}\x1b[201~")
        for _ in range(30):
            console.sent_during(0.01)
            if any(sign in console.raw[before:] for sign in (mark.encode(), MAIN_SCREEN)):
                return True
        return False

    eventually(answered, 120)
    return MAIN_SCREEN not in console.raw[before:]
