"""Holds a stand-in agent back until the tour has shown the step before.

A cue is a locked file, so an agent goes on at once when it is given, or when the console ends.
"""

import fcntl
from pathlib import Path
from typing import Literal, get_args

Cue = Literal["review", "revise", "review-again", "limit"]


class Cues:
    def __init__(self, folder: Path) -> None:
        self._held = {cue: (folder / f"{cue}.cue").open("w") for cue in get_args(Cue)}
        for file in self._held.values():
            fcntl.flock(file, fcntl.LOCK_EX)

    def give(self, cue: Cue) -> None:
        self._held[cue].close()

    def give_all(self) -> None:
        for cue in self._held:
            self.give(cue)


def wait_for_cue(folder: Path, cue: Cue) -> None:
    with (folder / f"{cue}.cue").open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)
