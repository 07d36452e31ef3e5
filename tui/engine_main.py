"""The engine's entry point: `python -m routedeck.tui.engine_main HOME`, run by the client."""

import contextlib
import gc
import logging
import os
import sys
from pathlib import Path

from routedeck.bridges.agents import known_agents
from routedeck.bridges.registry import backend_for
from routedeck.core.base.home import Home
from routedeck.core.engine.common.dependencies import EngineDependencies
from routedeck.core.engine.server import serve
from routedeck.core.ipc.protocol import Reply


def _announce(reply: Reply) -> None:
    """Sends the reply to the client that started us, which reads until standard output closes."""
    with contextlib.suppress(BrokenPipeError):  # The starter may have quit meanwhile.
        os.write(1, reply.line())
    os.dup2(2, 1)


if __name__ == "__main__":
    # Detach, so that ending the client's process tree does not end the engine.
    if os.fork():
        os._exit(0)
    # Loading a backend's libraries makes many objects and little garbage.
    gc.set_threshold(50_000)
    logging.basicConfig()
    serve(Home(Path(sys.argv[1])), EngineDependencies(known_agents(), backend_for), _announce)
    # Skips the garbage collections at exit.
    gc.freeze()
