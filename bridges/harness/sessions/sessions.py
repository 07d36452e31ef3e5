"""Joins the logs with the registries into rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import damaged_run
from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.json_file import JsonFile
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.sessions.agents import Clues, RunningAgents
from routedeck.bridges.harness.sessions.calls import ForegroundCall
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_index import Logs
from routedeck.bridges.harness.sessions.registry import Bridge, Registry, read_registry
from routedeck.bridges.harness.sessions.rows import (
    bridge_facts,
    call_row,
    is_relay,
    registry_row,
    session_detail,
    session_row,
    with_running_agent,
)
from routedeck.bridges.harness.sessions.summary import SUBMITS
from routedeck.bridges.harness.sessions.transcript import LogTranscript
from routedeck.bridges.harness.sessions.tree import trees
from routedeck.core.model.records.status import QUIET_AFTER_MS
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
        self.changed_ids: set[str] = set()
        """Of the sessions that the last update touched."""
        self._redactor = redactor
        self._now = 0
        self._agents = RunningAgents()
        self._rounds: Mapping[str, int | None] = {}
        self._round_logs: dict[str, SessionLog] = {}
        """By id: the logs of assignments' rounds. They have no rows of their own."""
        self._ids: dict[str, str] = {}
        """By folder."""
        self._call_rows: dict[str, dict[str, RunRow]] = {}
        """By folder and call id: the foreground calls of outside CLIs."""
        self._calls: dict[str, tuple[SessionLog, str]] = {}
        """By key: the caller's log and the call id."""
        self._joins_changed: set[str] = set()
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

    def join(self, rounds: Mapping[str, int | None]) -> None:
        """Sets the sessions that are assignments' rounds: each id, and when that work ended.

        The log of a finished one adds little but tokens to a row, so it is read after the rest.
        """
        before, self._rounds = self._rounds, rounds
        if rounds is not before:
            differ = before.keys() ^ rounds.keys()
            self._joins_changed.update(at for at, name in self._ids.items() if name in differ)
            self.logs.open_deferred([name for name in self.logs.deferred if not rounds.get(name)])
        self.logs.open_found(lambda name: bool(rounds.get(name)))

    def open_more_rounds(self, count: int) -> None:
        """Opens the latest first. The rest follow by owner, so that few rows are rebuilt."""
        deferred = self.logs.deferred
        if len(deferred) == len(self.logs.places):
            self.logs.open_deferred(nlargest(count, deferred, key=lambda n: self._rounds[n] or 0))
        elif deferred:
            self.logs.open_deferred(islice(filter(deferred.__contains__, self._rounds), count))

    def update(self, now: int, *, ask_again: bool) -> bool:
        """Updates the rows, and returns whether they may have changed."""
        if any(registry.retry_until is not None for registry in self._registries.values()):
            self.refresh_registries(list(self._registries), now)
        self._now, self.changed_ids = now, set()
        changed = self.logs.advance(ask_again=ask_again) | self._agents.ended()
        changed, self._joins_changed = changed | self._joins_changed, set()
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
        if log := self._round_logs.get(session_id):
            return session_row(self._redactor, log, None, self._now)
        session = self.by_id.get(session_id)
        return session.row if session else None

    def log_of(self, session_id: str) -> SessionLog | None:
        """The session's log, if it has been opened."""
        session = self.by_id.get(session_id)
        return session.log if session else self._round_logs.get(session_id)

    def round_log(self, session_id: str) -> SessionLog | None:
        """A round's log. One that is deferred is read for the caller alone."""
        log, place = self._round_logs.get(session_id), self.logs.places.get(session_id)
        return log or (SessionLog.whole(*place) if place else None)

    def session_at(self, key: str) -> Session | None:
        return self._by_key.get(key)

    def call_at(self, key: str) -> ForegroundCall | None:
        """The foreground call that has this row, with its text."""
        if found := self._calls.get(key):
            return found[0].unabridged().summary.totals.foreground.get(found[1])
        return None

    def detail(self, key: str) -> Detail | None:
        if session := self._by_key.get(key):
            row, log = session.row, session.log.unabridged()
            return session_detail(self._redactor, row, log, self._bridges.get(log.id))
        if (found := self._calls.get(key)) and (call := self.call_at(key)):
            failed = call.state == "failed"
            texts = {"prompt": call.prompt, "output": "" if failed else call.answer}
            about = {"mode": "foreground", "permission_mode": call.permission_mode}
            return Detail(
                facts=self._redactor.json(about | {"log": found[0].path}),
                texts=self._redactor.json(texts | {"error": call.answer if failed else None}),
            )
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
        for known in (self._unplaced, self._quiet_at, self._call_rows):
            known.pop(folder, None)
        log = self.logs.by_folder.get(folder)
        if (before := self._ids.pop(folder, None)) is not None:
            self.changed_ids.add(before)
            # Other threads read this dict, so an entry that stays is never taken out.
            if not (log and log.id == before and before in self._rounds):
                self._round_logs.pop(before, None)
        if log is None:
            return
        self._ids[folder] = name = log.id
        self.changed_ids.add(name)
        if log.open and now < log.heard_at + QUIET_AFTER_MS:
            self._quiet_at[folder] = log.heard_at + QUIET_AFTER_MS
        if name in self._rounds:
            self._round_logs[name] = log
        elif row := session_row(self._redactor, log, self._bridges.get(name), now):
            self._unplaced[folder] = self._with_relayed_agent(row, log)
            self._call_rows[folder] = {
                call_id: self._with_agent(
                    call_row(self._redactor, row, call_id, call), log, Clues(None, call.prompt)
                )
                for call_id, call in log.summary.totals.foreground.items()
                if not (call.run_in_background or log.behind or log.error_code)
            }

    def _with_relayed_agent(self, row: RunRow, log: SessionLog) -> RunRow:
        totals, bridge = log.summary.totals, self._bridges.get(log.id)
        if not (bridge or is_relay(totals)):
            return row
        tasks = (
            call.argument("task") for call in totals.open_calls.values() if call.name in SUBMITS
        )
        return self._with_agent(
            row, log, Clues(bridge.remote_id if bridge else None, next(tasks, None))
        )

    def _with_agent(self, row: RunRow, log: SessionLog, clues: Clues) -> RunRow:
        pid = row.status == "crashed" and self._agents.pid_of(log.folder, row, clues)
        return with_running_agent(row, pid) if pid else row

    def _arrange(self) -> None:
        logs = self.logs.by_folder
        by_key = {row.key: logs[folder] for folder, row in self._unplaced.items()}
        homes: defaultdict[str, list[RunRow]] = defaultdict(list)
        labels = {(row.parent, row.excerpt) for row in self._unplaced.values()}
        calls: dict[str, tuple[SessionLog, str]] = {}
        for folder, row in self._unplaced.items():
            homes[logs[folder].home].append(row)
            for call_id, call in self._call_rows[folder].items():
                # A user's role may be native, and then the child has a log with the call's label.
                if call.backend or (row.id, call.excerpt) not in labels:
                    homes[logs[folder].home].append(call)
                    calls[call.key] = logs[folder], call_id
        self.by_id, self.at_home, self.rows = {}, {}, []
        placed: dict[str, Session] = {}
        for home, rows in homes.items():
            for tree in trees(rows):
                for row in tree:
                    if log := by_key.get(row.key):
                        if parent := self.at_home.get((home, row.parent or "")):
                            row = replace(row, role=self._redactor.maybe(_role(parent.log, log)))
                        placed[row.key] = session = Session(row, log, tree)
                        self.by_id[row.id] = self.at_home[home, row.id] = session
                    self.rows.append(row)
        logged = {log.id for log in logs.values()} if self._registered else ()
        self.rows += (
            row for child, row in self._registered if child not in logged or row.status == "damaged"
        )
        self._by_key, self._calls = placed, calls


def _role(parent: SessionLog, child: SessionLog) -> str | None:
    started, descriptor = parent.summary.totals, child.summary.totals.descriptor
    label = descriptor.label if descriptor else None
    return started.roles.get(child.id) or started.roles_by_label.get(label or "")
