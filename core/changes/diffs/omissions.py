"""Decides which files of a change a reviewer gets by name only."""

import re
from pathlib import Path
from typing import NamedTuple

from routedeck.core.changes.git.command import at
from routedeck.core.model.file_diffs import Omission
from routedeck.core.rules.key_files import holds_private_key, named_as_key_file

LFS_POINTER = re.compile(
    rb"version https://git-lfs\S+\n(?:ext-\S+ \S+\n)*oid sha256:(\w{64})\nsize \d+\n\Z"
)
_GIT_CRYPT_MARK = b"\0GITCRYPT"

_LOCK_FILES = {
    *(b"package-lock.json", b"npm-shrinkwrap.json", b"yarn.lock", b"pnpm-lock.yaml", b"bun.lock"),
    *(b"deno.lock", b"uv.lock", b"poetry.lock", b"pdm.lock", b"Pipfile.lock", b"pylock.toml"),
    *(b"pixi.lock", b"conda-lock.yml", b"Cargo.lock", b"go.sum", b"go.work.sum", b"Gemfile.lock"),
    *(b"composer.lock", b"mix.lock", b"pubspec.lock", b"Podfile.lock", b"Package.resolved"),
    *(b"packages.lock.json", b"gradle.lockfile", b"flake.lock", b".terraform.lock.hcl"),
}
_BUILT = (b".min.js", b".min.css", b".js.map", b".css.map")
_GENERATED_HEADER = re.compile(
    rb"^[ \t]*(?:#|//|/?\*|--|<!--).{0,80}(?:@generated\b|\bgenerated\b.{0,120}DO NOT EDIT)",
    re.IGNORECASE | re.MULTILINE,
)
_HOST = re.compile(rb"://(?:[^/@\s]{1,200}@)?([\w.-]{1,100})")


class Versions(NamedTuple):
    """The two versions of a changed file. A version that does not exist is empty."""

    names: tuple[bytes, ...]
    """One name, or the old and the new for a rename."""
    before: bytes
    after: bytes
    declared_generated: bool
    """According to the attributes from before the change."""
    filters: frozenset[bytes]
    """The filters that its attributes name, before or after the change."""


def is_named_as_key(names: tuple[bytes, ...]) -> bool:
    return any(named_as_key_file(at(Path("/"), name)) for name in names)


def omission(file: Versions) -> Omission | None:
    """Why the file is left out, or None. A change cannot declare its own files generated."""
    sides = (file.before, file.after)
    if is_named_as_key(file.names) or any(map(holds_private_key, sides)):
        return "key file"
    if any(name.startswith(b"git-crypt") for name in file.filters) or any(
        side.startswith(_GIT_CRYPT_MARK) for side in sides
    ):
        return "encrypted"
    # A working tree has the content where a commit has the LFS pointer.
    checked_out = b"lfs" in file.filters and LFS_POINTER.match(file.before)
    if checked_out or LFS_POINTER.match(file.after or file.before):
        return "in Git LFS"
    if _is_binary(file.after or file.before):
        return "binary"
    if all(name.rpartition(b"/")[2] in _LOCK_FILES for name in file.names):
        return "lock file"
    built = file.before and all(name.endswith(_BUILT) for name in file.names)
    marked = all(
        _GENERATED_HEADER.search(side[:500]) for side in (file.before, file.after or file.before)
    )
    return "generated" if file.declared_generated or built or marked else None


def new_hosts(file: Versions) -> list[str]:
    """The hosts that a lock file names now and did not name before."""
    hosts = set(_HOST.findall(file.after)).difference(_HOST.findall(file.before))
    return sorted(host.decode() for host in hosts)


def _is_binary(content: bytes) -> bool:
    """Stricter than git, for which one NUL is enough: source with a NUL in a comment still runs."""
    start = content[:8000]
    if b"\0" not in start:
        return False
    odd = len(re.findall("[\0-\x08\x0e-\x1a\ufffd]", start.decode(errors="replace")))
    return odd * 20 > len(start)
