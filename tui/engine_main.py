"""The engine's entry point: `python -m routedeck.tui.engine_main HOME`, run by the client."""

import contextlib
import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from routedeck.core.base.system import IS_LINUX

if TYPE_CHECKING:
    from routedeck.core.base.home import Home
    from routedeck.core.model.events import ReadEvents

_DETACHED = "--detached"


def _detach() -> None:
    """Leaves the client's process tree, so that ending the tree does not end the engine."""
    if os.fork():
        os._exit(0)
    # macOS's name lookup and certificate libraries can crash in a fork that has not called exec.
    if not IS_LINUX:
        os.execv(sys.executable, [*sys.orig_argv, _DETACHED])


def _serve(folder: Path) -> None:
    import logging

    from routedeck.bridges.agents import known_agents
    from routedeck.bridges.registry import backend_for
    from routedeck.core.base.home import Home
    from routedeck.core.engine.common.dependencies import EngineDependencies
    from routedeck.core.engine.server import serve
    from routedeck.tui.services.harness_answer import read_answer

    logging.basicConfig()
    dependencies = EngineDependencies(known_agents(), backend_for, read_answer, _open_events)
    serve(Home(folder), dependencies, lambda reply: _announce(reply.line()))


def _open_events(home: "Home") -> "ReadEvents":
    from routedeck.core.views.journal_source import JournalSource

    return JournalSource(home).events


def _announce(line: bytes) -> None:
    """Sends the reply to the client that started us, which reads until standard output closes."""
    with contextlib.suppress(BrokenPipeError):  # The starter may have quit meanwhile.
        os.write(1, line)
    os.dup2(2, 1)


if __name__ == "__main__":
    if sys.argv[-1] != _DETACHED:
        _detach()
    # Loading libraries makes many objects and little garbage.
    gc.set_threshold(50_000)
    _serve(Path(sys.argv[1]))
    # Skips the garbage collections at exit.
    gc.freeze()
