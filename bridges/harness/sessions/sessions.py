"""Joins the logs with the registries into rows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import damaged_run
from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.json_file import JsonFile
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_index import Logs
from routedeck.bridges.harness.sessions.registry import Bridge, Registry, read_registry
from routedeck.bridges.harness.sessions.rows import (
    bridge_facts,
    registry_row,
    session_detail,
    session_row,
)
from routedeck.bridges.harness.sessions.transcript import LogTranscript
from routedeck.bridges.harness.sessions.tree import trees
from routedeck.core.model.status import QUIET_AFTER_MS
from routedeck.core.views.rows import Detail, RunRow


class Session(NamedTuple):
    row: RunRow
    log: SessionLog
    tree: Sequence[RunRow]


class Sessions:
    def __init__(self, redactor: Redactor) -> None:
        self.logs = Logs()
        self.rows: list[RunRow] = []
        self.by_id: dict[str, Session] = {}
        self.at_home: dict[tuple[str, str], Session] = {}
        self._redactor = redactor
        self._registries: dict[str, JsonFile[Registry]] = {}
        self._bridges: dict[str, Bridge] = {}
        self._unplaced: dict[str, RunRow] = {}
        """By folder: each log's row before it is put into a tree."""
        self._registered: list[tuple[str, RunRow]] = []
        self._by_key: dict[str, Session] = {}
        self._facts: dict[str, dict[str, str | None]] = {}
        """The detail of the rows that have no log."""
        self._quiet_at: dict[str, int] = {}
        self._registry_changed = False

    def refresh_registries(self, paths: Sequence[str], now: int) -> None:
        self._registry_changed |= list(paths) != list(self._registries)
        self._registries = {
            path: self._registries.get(path) or JsonFile(path, read_registry) for path in paths
        }
        for registry in self._registries.values():
            self._registry_changed |= registry.reload(now)

    def update(self, now: int, *, ask_again: bool) -> bool:
        """Updates the rows, and returns whether they may have changed."""
        if any(registry.retry_until is not None for registry in self._registries.values()):
            self.refresh_registries(list(self._registries), now)
        changed = self.logs.advance(ask_again=ask_again)
        changed.update(folder for folder, at in self._quiet_at.items() if at <= now)
        if self._registry_changed:
            before = self._bridges
            self._read_registries()
            changed.update(
                folder
                for folder, log in self.logs.by_folder.items()
                if before.get(log.id) != self._bridges.get(log.id)
            )
        elif not changed:
            return False
        self._registry_changed = False
        for folder in changed:
            self._make_row(folder, now)
        self._arrange()
        return True

    def row_of(self, session_id: str) -> RunRow | None:
        session = self.by_id.get(session_id)
        return session.row if session else None

    def detail(self, key: str) -> Detail | None:
        if session := self._by_key.get(key):
            row, log = session.row, session.log.unabridged()
            return session_detail(self._redactor, row, log, self._bridges.get(log.id))
        if facts := self._facts.get(key):
            return Detail(facts=self._redactor.json(facts), texts={"prompt": "", "output": ""})
        return None

    def transcript(self, key: str, *, tail: bool) -> LogTranscript | None:
        session = self._by_key.get(key)
        return LogTranscript(self._redactor, session.log, tail=tail) if session else None

    def _read_registries(self) -> None:
        bridges: dict[str, Bridge] = {}
        registered: dict[str, RunRow] = {}
        facts: dict[str, dict[str, str | None]] = {}
        for path, registry in self._registries.items():
            if registry.error_code:
                key, name = key_for(path), self._redactor.name(path.rpartition("/")[2])
                registered[path] = damaged_run(name, key, "child", registry.error_code, None)
                facts[key] = {"file": path}
            for child, bridge in (registry.value or {}).items():
                if child not in bridges:
                    key = key_for(f"{path} {child}")
                    registered[child] = registry_row(self._redactor, child, key, bridge)
                    facts[key] = bridge_facts(bridge) | {"file": path}
                    bridges.update({child: bridge} if bridge else {})
        self._bridges, self._registered, self._facts = bridges, list(registered.items()), facts

    def _make_row(self, folder: str, now: int) -> None:
        self._unplaced.pop(folder, None)
        self._quiet_at.pop(folder, None)
        log = self.logs.by_folder.get(folder)
        if log and (row := session_row(self._redactor, log, self._bridges.get(log.id), now)):
            self._unplaced[folder] = row
            if row.status == "working":
                self._quiet_at[folder] = log.heard_at + QUIET_AFTER_MS

    def _arrange(self) -> None:
        logs = self.logs.by_folder
        by_key = {log.key: log for log in logs.values()}
        homes: defaultdict[str, list[RunRow]] = defaultdict(list)
        for folder, row in self._unplaced.items():
            homes[logs[folder].home].append(row)
        self.by_id, self.at_home = {}, {}
        placed: dict[str, Session] = {}
        for home, rows in homes.items():
            for tree in trees(rows):
                for row in tree:
                    log = by_key[row.key]
                    if parent := self.at_home.get((home, row.parent or "")):
                        row = replace(row, role=self._redactor.maybe(_role(parent.log, log)))
                    placed[row.key] = session = Session(row, log, tree)
                    self.by_id[row.id] = self.at_home[home, row.id] = session
        self.rows = [session.row for session in placed.values()]
        logged = {log.id for log in logs.values()} if self._registered else ()
        self.rows += (
            row for child, row in self._registered if child not in logged or row.status == "damaged"
        )
        self._by_key = placed


def _role(parent: SessionLog, child: SessionLog) -> str | None:
    started, descriptor = parent.summary.totals, child.summary.totals.descriptor
    label = descriptor.label if descriptor else None
    return started.roles.get(child.id) or started.roles_by_label.get(label or "")
