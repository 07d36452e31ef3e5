"""Where routedeck keeps its config and state."""

from collections.abc import Mapping
from pathlib import Path

HOME_VARIABLE = "ROUTEDECK_HOME"


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.config = self.folder / "config.toml"
        self.journal = self.folder / "journal.db"
        self.marker = self.folder / "changed"
        self.socket = self.folder / "engine.sock"
        self.lock = self.folder / "engine.lock"
        self.log = self.folder / "engine.log"

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Home":
        return cls(Path(env.get(HOME_VARIABLE) or "~/.routedeck").expanduser())

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
