"""Finds and reads .routedeck.toml, the project settings that a team keeps in its repository."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.digests import digest
from routedeck.core.base.files import read_text
from routedeck.core.config.documents import read_toml, validated
from routedeck.core.config.settings import ProjectSettings
from routedeck.core.model.tasks import DataClass

FILE_NAME = ".routedeck.toml"


class ProjectFile(NamedTuple):
    path: Path
    settings: ProjectSettings
    digest: str
    """Changes with any edit, but not with the line endings or a byte order mark."""


def checkout_top(folder: Path) -> Path | None:
    """The root of the git checkout that contains the folder. Fast, since it runs no git."""
    return next((top for top in (folder, *folder.parents) if os.path.lexists(top / ".git")), None)


def repository_of(folder: Path) -> Path:
    """One path for all git worktrees of a repository. Outside one, the folder. It runs no git."""
    top = checkout_top(folder) or folder
    try:
        link = os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
    except OSError:
        return top
    shared = top / link
    with suppress(OSError, ValueError):
        shared /= os.fsdecode((shared / "commondir").read_bytes()).strip()
        shared = shared.resolve()
        return shared.parent if shared.name == ".git" else shared
    # Not a linked worktree, but a submodule or a repository that is stored elsewhere.
    return Path(os.path.normpath(shared))


def project_file_path(folder: Path) -> Path:
    return (checkout_top(folder) or folder) / FILE_NAME


def read_project_file(folder: Path) -> ProjectFile | None:
    path = project_file_path(folder)
    if not os.path.lexists(path):
        return None
    document = read_toml(path, "BAD_CONFIG")
    settings = validated(document, ProjectSettings, path, "BAD_CONFIG")
    # Include the parsed document, in case the file changes between the two reads.
    return ProjectFile(path, settings, digest(read_text(path), document))


def data_class_in_file(folder: Path) -> DataClass:
    """The file's data class. It needs no trust, since it can only make routing stricter."""
    path = project_file_path(folder)
    document = read_toml(path, "BAD_CONFIG") if os.path.lexists(path) else {}
    # Validate only this key: a mistake in another one affects only writers.
    wanted = {"data_class": document.get("data_class", "public")}
    return validated(wanted, ProjectSettings, path, "BAD_CONFIG").data_class
