"""Who is asking: the operator, a child of ours or an outside agent, and what that allows."""

import contextlib
import dataclasses
import os
import socket
import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from routedeck.core.base.errors import Refusal
from routedeck.core.base.home import TOKEN_VARIABLE
from routedeck.core.base.process_id import ProcessId, environment_of
from routedeck.core.base.structs import replace
from routedeck.core.base.system import IS_LINUX
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.engine.sessions.process_tracker import ProcessTracker
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.permissions import Permission, exceeds, lowest
from routedeck.core.model.records.base import Origin
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.tasks import Task, strictest
from routedeck.core.rules.mcp_limits import McpLimits

_LOCAL_PEERPID = (0, 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Caller:
    env: Mapping[str, str]
    catalog: Callable[[], RouteCatalog]
    """The config as it is now, seen from this caller's environment."""
    notify: Callable[[str], None]
    is_child: bool = False
    run: Run | None = None
    ceiling: Permission = "full"
    at_terminal: bool = False
    process: ProcessId | None = None
    origin: Origin | None = None
    """Set for an outside agent. A child may be one too, and is then bound as both."""

    @property
    def is_operator(self) -> bool:
        return not (self.is_child or self.origin)

    @property
    def is_person(self) -> bool:
        # An agent's MCP server shares the terminal in which the agent runs.
        return self.at_terminal and self.is_operator

    def reach(self, catalog: RouteCatalog) -> McpLimits:
        if self.origin is None:
            return McpLimits(permission="full", folders=(), data_class="restricted")
        reach = McpLimits.of_agent(catalog.config.mcp, self.origin.folder)
        return reach.inside(self.run, self.ceiling) if self.is_child else reach

    def raise_data_class(self, task: Task) -> Task:
        """Returns the task with at least the data class of the calling child's own run."""
        if self.origin:
            self.reach(self.catalog()).check_class(task.data_class)
        given = self.run.task.data_class if self.run else "public"
        return replace(task, data_class=strictest(task.data_class, given))

    def levels_for_child(self, max_depth: int, by_role: int | None) -> int:
        own = self.run.levels if self.run else 0 if self.is_child else max_depth
        if own < 1:
            message = (
                "This child may not have children of its own: its role or its depth forbids it."
            )
            raise Refusal("DEPTH_LIMIT", message, "Do this part yourself.")
        return own - 1 if by_role is None else min(own - 1, by_role)

    def check_scope(self, scope: Scope, reads: Sequence[str] = ()) -> None:
        if self.is_child:
            self._check_child_scope(scope, reads)
        if self.origin:
            catalog = self.catalog()
            reach = self.reach(catalog)
            reach.check_scope(scope, reads)
            reach.check_class(catalog.min_data_class(scope))

    def check_reading(self, run: Run) -> None:
        catalog = self.catalog()
        self.reach(catalog).check_reading(run, catalog.min_data_class(run.scope))

    def check_creator(self, creator: Origin | None, act: str) -> None:
        if self.origin and creator != self.origin:
            message = f"An MCP caller cannot {act} work that its own connection did not create."
            raise Refusal("NOT_YOURS", message, "Start your own, or ask the operator.")

    def check_operator(self, act: str) -> None:
        if not self.is_operator:
            who = "A child" if self.is_child else "An MCP caller"
            raise Refusal("OPERATOR_ONLY", f"{who} cannot {act}.", "Ask the operator.")

    def _check_child_scope(self, scope: Scope, reads: Sequence[str]) -> None:
        """Refuses a scope that exceeds the calling child's own."""
        if exceeds(scope.permission, self.ceiling):
            raise _escalation(f"A {self.ceiling} child cannot direct {scope.permission} work.")
        if self.ceiling == "full":
            return
        own = self.run.scope if self.run else None
        if scope.read_key_files and not (own and own.read_key_files):
            raise _escalation("A child that may not read key files cannot have them read.")
        folders = (own.cwd, self.run.folder) if own and self.run else ()
        if own and not all(
            any(map(Path(path).resolve().is_relative_to, folders)) for path in (scope.cwd, *reads)
        ):
            raise _escalation(f"A {self.ceiling} child cannot direct work outside {own.cwd}.")


def identify(
    connection: socket.socket, caller: Caller, tracker: ProcessTracker, journal: JournalReader
) -> Caller:
    """Identifies a client by its ancestors and its token. The lower permission wins."""
    ancestry, at_terminal = _ancestry(_peer_pid(connection))
    token = caller.env.get(TOKEN_VARIABLE)
    if token is None and caller.origin:
        token = _dropped_token(ancestry)
    hosts = tracker.hosts_of(ancestry, token)
    if not hosts and token is None and ancestry:
        return dataclasses.replace(caller, at_terminal=at_terminal, process=ancestry[0])
    runs = [journal.get(Run, host.run_id or "", skip=BULKY_FIELDS) for host in hosts]
    known = [run for run in runs if run]
    # A probe, a token from a session that has ended, or a peer that left before it was seen.
    unplaced = not hosts or None in runs or token not in (None, *(host.token for host in hosts))
    ceiling = "readonly" if unplaced else lowest(*(run.scope.permission for run in known))
    run = min(known, key=lambda run: exceeds(run.scope.permission, ceiling), default=None)
    return dataclasses.replace(
        caller, is_child=True, run=run, ceiling=ceiling, at_terminal=at_terminal
    )


def _dropped_token(ancestry: Sequence[ProcessId]) -> str | None:
    """Finds the token in an ancestor, since an MCP client passes on few variables."""
    tokens = (environment_of(ancestor.pid).get(TOKEN_VARIABLE) for ancestor in ancestry)
    return next(filter(None, tokens), None)


def _peer_pid(connection: socket.socket) -> int:
    if IS_LINUX:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])
    return connection.getsockopt(*_LOCAL_PEERPID)


def _ancestry(pid: int) -> tuple[list[ProcessId], bool]:
    """The process and those above it, and whether it has a terminal."""
    found: list[tuple[ProcessId, bool]] = []
    # psutil lists the terminals once, and would miss one that was opened since.
    psutil._psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
    with contextlib.suppress(psutil.Error, OSError):
        while pid:
            process, pid, at_terminal = _look_up(pid)
            # A parent that is younger than its child has only inherited the pid.
            if found and process.born > found[-1][0].born:
                break
            found.append((process, at_terminal))
    return [process for process, _ in found], bool(found) and found[0][1]


def _look_up(pid: int) -> tuple[ProcessId, int, bool]:
    """Returns the process, its parent's pid, and whether it has a terminal."""
    if not IS_LINUX:
        process = psutil.Process(pid)
        return ProcessId.of(process), process.ppid(), process.terminal() is not None
    # psutil would read this file several times over.
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    born = round(int(fields[19]) * 100 / os.sysconf("SC_CLK_TCK"))
    return ProcessId(pid, born), int(fields[1]), fields[4] != b"0"


def _escalation(message: str) -> Refusal:
    return Refusal("PERMISSION_ESCALATION_BLOCKED", message, "Ask the operator to start it.")
