"""Tells from a client's process whether it is the operator or a child."""

from dataclasses import dataclass

from routedeck.core.base.processes import ProcessId
from routedeck.core.model.permissions import Permission
from routedeck.core.model.records import Run


@dataclass(frozen=True)
class PeerIdentity:
    is_child: bool
    run: Run | None
    ceiling: Permission
    at_terminal: bool
    process: ProcessId | None = None
