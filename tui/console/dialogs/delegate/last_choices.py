"""What was last chosen in the delegate dialog, for each project on its own."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from routedeck.core.base.digests import digest
from routedeck.core.base.home import Home
from routedeck.core.model.permissions import Permission
from routedeck.core.model.tasks import DataClass
from routedeck.core.model.usage import OnLimit


class Choices(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    permission: Permission | None = "readonly"
    """None is no tools."""
    route: str | None = None
    role: str = "standard"
    data_class: DataClass = "public"
    on_limit: OnLimit | None = None
    worktree: bool | None = None
    review: bool | None = None
    check: str = ""
    """These three are for writers. Unless they are set, the project's settings hold."""


def last_choices(home: Home, host: str | None, folder: str) -> Choices:
    try:
        return msgspec.json.decode(_file(home, host, folder).read_bytes(), type=Choices)
    except (OSError, ValueError, msgspec.MsgspecError):
        return Choices()


def remember_choices(home: Home, host: str | None, folder: str, choices: Choices) -> None:
    # The work has started by now, so a full disk here must not look like a refusal.
    with suppress(OSError):
        home.create()
        (file := _file(home, host, folder)).parent.mkdir(mode=0o700, exist_ok=True)
        draft = file.with_suffix(f".{os.getpid()}")
        draft.touch(mode=0o600)
        draft.write_bytes(msgspec.json.encode(choices))
        draft.replace(file)


def _file(home: Home, host: str | None, folder: str) -> Path:
    # A link may lead to another project by the next time.
    project = folder if host else os.path.realpath(folder)
    return home.folder / "choices" / f"{digest(host, os.fsencode(project).hex())[:32]}.json"
