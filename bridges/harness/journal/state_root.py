"""Finds the owners in a state root, and passes each file change to its owner."""

import re
from collections.abc import Sequence

from routedeck.bridges.harness.io.files import names_in
from routedeck.bridges.harness.io.locations import TASK_OWNER
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal.owner import OwnerRecords

_BRIDGE_OWNER = re.compile(r"x[0-9a-f]{64}")


class StateRoot:
    def __init__(self, folder: str, redactor: Redactor) -> None:
        self.folder = folder
        self.owners: dict[str, OwnerRecords] = {}
        self._redactor = redactor

    def touch(self, parts: Sequence[str], now: int) -> None:
        """Rereads what changed. `parts` are its path below the root. Empty means everything."""
        if not parts or tuple(parts) == ("bridge",):
            self._scan(now)
        elif parts[0] == "bridge" and _BRIDGE_OWNER.fullmatch(parts[1]):
            self._owner(parts[1]).touch(parts[2:], now)
        elif TASK_OWNER.fullmatch(parts[0]):
            self._owner(parts[0]).touch(("tasks", *parts[1:]), now)

    def _scan(self, now: int) -> None:
        present = {
            *filter(TASK_OWNER.fullmatch, names_in(self.folder)),
            *filter(_BRIDGE_OWNER.fullmatch, names_in(f"{self.folder}/bridge")),
        }
        self.owners = {name[:64]: self._owner(name) for name in present}
        for owner in self.owners.values():
            owner.touch((), now)

    def _owner(self, name: str) -> OwnerRecords:
        owner = self.owners.get(name[:64])
        if owner is None:
            owner = self.owners[name[:64]] = OwnerRecords(self.folder, name[:64], self._redactor)
        if len(name) > 64 and not owner.bridge:
            owner.join_bridge(name)
        return owner
