"""Hands the terminal to an agent's own interface, for the `attach` command and the console."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from routedeck.core.base.errors import Problem
from routedeck.core.model.requests import Answer, Attach, Attest, Detach
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.tui.services.context import OperatorContext


@contextmanager
def ignoring_ctrl_c() -> Iterator[None]:
    """Leave Ctrl-C to the foreground program. A handler, unlike SIG_IGN, is not inherited."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def hand_terminal_to(context: OperatorContext, handover: dict[str, Any]) -> int:
    """Run the command that the engine answered `Attach` with, and return its exit status."""
    try:
        with ignoring_ctrl_c():
            return subprocess.call(handover["argv"], cwd=handover["cwd"], env=handover["env"])
    except OSError as error:
        message = f"Cannot start {handover['argv'][0]}: {error.strerror}."
        raise Problem("PROGRAM_NOT_STARTED", message) from None
    finally:
        context.client.request(Detach(id=handover["id"]))


@on_its_host("takes the terminal")
def attach_to(context: OperatorContext, name: str) -> None:
    if (status := hand_terminal_to(context, context.client.request(Attach(id=name)))) > 0:
        raise Problem("PROGRAM_FAILED", f"The agent's interface ended with status {status}.")


@on_its_host("takes the terminal")
def send_from_terminal(context: OperatorContext, request: Attest | Answer) -> None:
    """Send what a person confirmed. A host's engine takes that only from a terminal of its own."""
    context.client.request(request)
