"""Copies the parts of a project's environment that lie outside its checkout."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from routedeck.core.changes.files import mirror
from routedeck.core.changes.files.scan import Listing, scan


def place_for(source: Path, private: Path) -> Path:
    """The path for a folder's copy. The name is kept, since Node looks for `node_modules`."""
    return private / hashlib.sha256(bytes(source)).hexdigest()[:8] / source.name


def clear_except(private: Path, places: Collection[Path]) -> None:
    """Removes what an earlier run left, except the copies that can be updated."""
    private.mkdir(parents=True, exist_ok=True)
    kept = {path for place in places for path in (place.parent, place, _manifest_of(place))}
    for folder in (private, *(place.parent for place in places)):
        for path in folder.glob("*"):
            if path.is_symlink() or (path.is_file() and path not in kept):
                path.unlink()
            elif path not in kept:
                mirror.remove(path)


def copy_folder(source: Path, place: Path) -> Listing:
    """Copies what changed since the last time, and returns the copy's files."""
    manifest = mirror.Manifest()
    with suppress(FileNotFoundError, msgspec.DecodeError):
        manifest = msgspec.msgpack.decode(_manifest_of(place).read_bytes(), type=mirror.Manifest)
    place.mkdir(parents=True, exist_ok=True)
    mirror.drop_changes(place, manifest)
    mirror.update(source, place, scan(source), manifest)
    _manifest_of(place).write_bytes(msgspec.msgpack.encode(manifest))
    return manifest.target


def _manifest_of(place: Path) -> Path:
    return place.with_name(place.name + ".manifest")
