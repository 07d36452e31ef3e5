"""Where routedeck keeps its config and state."""

import errno
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.system import real_path

HOME_VARIABLE = "ROUTEDECK_HOME"
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


def disk_full(path: Path) -> Problem:
    hint = "Free some space there. What is on record is safe."
    return Problem("DISK_FULL", f"The disk that holds {path} is full.", hint)


def expanded(name: str) -> Path:
    try:
        return Path(name).expanduser()
    except RuntimeError:
        message = f"{name} starts with the home folder of an unknown user."
        raise BadInput("INVALID_FOLDER", message, "Write ~/ for yours, or a full path.") from None


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = real_path(folder)
        self.config = self.folder / "config.toml"
        self.preferences = self.folder / "console.toml"
        self.journal = self.folder / "journal.db"
        self.marker = self.folder / "changed"
        self.socket = self.folder / "engine.sock"
        self.lock = self.folder / "engine.lock"
        self.roles = self.folder / "roles"
        self.log = self.folder / "engine.log"
        self.notify_failure = self.folder / "notify-failure.json"
        self.last_look = self.folder / "last-look.json"

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Home":
        return cls(expanded(env.get(HOME_VARIABLE) or "~/.routedeck"))

    def child_folder(self, run_id: str) -> Path:
        """The folder for the state that a run's agent needs to resume."""
        return self.folder / "children" / run_id

    def changes_folder(self, thread_id: str) -> Path:
        """Snapshots of a writer's folder, and its worktree if it has one."""
        return self.folder / "changes" / thread_id

    def image_folder(self, run_id: str) -> Path:
        return self.folder / "images" / run_id

    def unwritable(self, error: OSError) -> Problem:
        if error.errno in NO_SPACE:
            return disk_full(self.folder)
        return Problem(
            "HOME_UNWRITABLE",
            f"Cannot write {error.filename or self.folder}: {error.strerror}.",
            "Fix its permissions, or point ROUTEDECK_HOME at another folder.",
        )

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Create these now: as implicit parents of a run's folder they would get the umask's mode.
        for folder_of in (self.child_folder, self.changes_folder, self.image_folder):
            folder_of("").mkdir(mode=0o700, exist_ok=True)
        # A home inside a repository, as with dotfiles, must stay out of its commits and diffs.
        ignore = self.folder / ".gitignore"
        # The file is empty if the disk was full when it was written.
        if not (ignore.exists() and ignore.stat().st_size):
            ignore.touch(mode=0o600)
            ignore.write_text("*\n!config.toml\n!console.toml\n!roles/\n!roles/*\n")


TOKEN_VARIABLE = "ROUTEDECK_RUN_TOKEN"
