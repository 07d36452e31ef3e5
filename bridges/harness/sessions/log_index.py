"""Every session log of every home, read a bounded amount at a time."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence

from routedeck.bridges.harness.io.files import names_in
from routedeck.bridges.harness.sessions.liveness import LivenessCheck
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_reader import PIECE

BYTES_PER_REFRESH = 4 * 2**20
_COST_OF_OPENING = PIECE // 16


class Logs:
    def __init__(self) -> None:
        self.by_folder: dict[str, SessionLog] = {}
        self.deferred: set[str] = set()
        """The ids of the logs that are not opened until they are asked for."""
        self.places: dict[str, tuple[str, str]] = {}
        """The home and the folder of each log that was ever deferred, by its id."""
        self.live = False
        self._found: dict[str, str] = {}
        """The home of each folder that a scan found, until `open_found` sorts them out."""
        self._behind: OrderedDict[str, SessionLog] = OrderedDict()
        self._may_be_loaded: dict[str, SessionLog] = {}
        """Every log but those of finished rounds, which liveness checks leave out."""
        self._changed: set[str] = set()
        self._writers = LivenessCheck()

    @property
    def pending(self) -> bool:
        return bool(self._behind)

    def touch(self, home: str, parts: Sequence[str]) -> None:
        """Queues changed logs. `parts` are a path below `sessions`. Empty means all of them."""
        top = "/".join([home, "sessions", *parts[:2]])
        folders = {top}
        if len(parts) < 2:
            for _ in range(2 - len(parts)):
                folders = {f"{folder}/{name}" for folder in folders for name in names_in(folder)}
            folders.update(folder for folder in self.by_folder if folder.startswith(f"{top}/"))
            self._found |= dict.fromkeys(folders - self.by_folder.keys(), home)
            folders &= self.by_folder.keys()
        else:
            self.deferred.discard(parts[1])
        self._open((home, folder) for folder in folders)

    def open_found(self, can_wait: Callable[[str], bool]) -> None:
        """Queues the logs that scans have found, and defers those whose id can wait."""
        found, self._found, urgent = self._found, {}, []
        for folder, home in found.items():
            name, place = folder.rpartition("/")[2], (home, folder)
            deferrable = can_wait(name) and folder not in self.by_folder
            if deferrable and self.places.setdefault(name, place) == place:
                self.deferred.add(name)
            else:
                urgent.append(place)
        self._open(urgent)

    def open_deferred(self, ids: Iterable[str]) -> None:
        wanted = self.deferred.intersection(ids)
        self.deferred -= wanted
        self._open(self.places[name] for name in wanted)

    def leave(self, home: str) -> None:
        logs = [log for log in self.by_folder.values() if log.home == home]
        for log in logs:
            log.stamp = None
        self._queue(logs)
        self.places = {name: at for name, at in self.places.items() if at[0] != home}
        self.deferred &= self.places.keys()

    def advance(self, *, ask_again: bool) -> set[str]:
        """Continues reading, and returns the folders of the logs that have changed.

        Reading the lock table takes milliseconds, so a held lock is assumed to be still held unless
        `ask_again` is set.
        """
        self.read(BYTES_PER_REFRESH)
        self._check_writers(ask_again)
        changed, self._changed = self._changed, set()
        return changed

    def read(self, budget: float) -> None:
        while self._behind and budget > 0:
            folder, log = self._behind.popitem(last=False)
            budget -= log.read() + _COST_OF_OPENING
            self._changed.add(folder)
            if log.open or log.id not in self.places:
                self._may_be_loaded[folder] = log
            if log.stamp is None:
                del self.by_folder[folder]
            elif log.behind:
                # Round-robin, so that a huge log does not delay the others.
                self._behind[folder] = log

    def _open(self, places: Iterable[tuple[str, str]]) -> None:
        logs = (self.by_folder.get(folder) or SessionLog(home, folder) for home, folder in places)
        self._queue([log for log in logs if log.reload()])

    def _queue(self, logs: Iterable[SessionLog]) -> None:
        for log in sorted(logs, key=lambda log: log.stamp[2] if log.stamp else 0):
            if log.stamp is not None:
                self.by_folder[log.folder] = self._behind[log.folder] = log
                self._behind.move_to_end(log.folder, last=False)
            elif self.by_folder.pop(log.folder, None):
                self._behind.pop(log.folder, None)
                self._changed.add(log.folder)

    def _check_writers(self, ask_again: bool) -> None:
        self._writers.forget()
        self._may_be_loaded = {at: log for at, log in self._may_be_loaded.items() if log.stamp}
        logs = list(self._may_be_loaded.values())
        alive = False
        for log in logs:
            if not log.open:
                continue
            due = log.writer is None or (ask_again and log.writer.state != "gone")
            if due and log.check_writer(self._writers):
                self._changed.add(log.folder)
            if log.behind:
                self._queue([log])
            alive |= log.writer is not None and log.writer.state == "alive"
        if alive or ask_again:
            self.live = alive or any(log.lock and self._writers.holds(log.lock) for log in logs)
