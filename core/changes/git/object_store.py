"""A private git object store. It holds files byte for byte, with no line ending converted."""

import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from routedeck.core.changes.files.scan import StatKey, stat_key
from routedeck.core.changes.git.command import Git, joined, quoted

FILE_LIMIT = 32 * 2**20
"""A larger file is not stored."""


class FileVersion(Struct, frozen=True, array_like=True):
    """One version of a file or link."""

    mode: int
    oid: str = ""
    """Empty if the content was not stored."""
    trace: str = ""
    """Distinguishes versions whose content was not stored."""

    @property
    def git_mode(self) -> bytes:
        if stat.S_ISLNK(self.mode):
            return b"120000"
        return b"100755" if self.mode & stat.S_IXUSR else b"100644"


def unstored(status: os.stat_result) -> FileVersion:
    return unstored_from_key(stat_key(status))


def unstored_from_key(key: StatKey) -> FileVersion:
    """The version of a file whose content is not stored."""
    mode, size, mtime, _ = key
    return FileVersion(mode, trace=f"{size}:{mtime}")


class ObjectStore:
    def __init__(self, folder: Path, env: Mapping[str, str], hash_name: str) -> None:
        self.folder = folder
        self.hash_name = hash_name
        self._env = env
        # The user's settings and attributes must not affect how these objects are read.
        self.git = (
            Git(folder, env)
            .with_env(
                GIT_DIR=str(folder),
                GIT_CONFIG_GLOBAL=os.devnull,
                GIT_CONFIG_NOSYSTEM="1",
                GIT_ATTR_NOSYSTEM="1",
                HOME=os.devnull,
                XDG_CONFIG_HOME=os.devnull,
            )
            .with_settings({"core.compression": "1", "core.protectNTFS": "false"})
        )

    def create(self) -> "ObjectStore":
        if not self.folder.exists():
            draft = Path(tempfile.mkdtemp(dir=self.folder.parent))
            git = ObjectStore(draft, self._env, self.hash_name).git
            git.run("init", "--bare", "--template=", f"--object-format={self.hash_name}")
            try:
                draft.rename(self.folder)
            except OSError:
                shutil.rmtree(draft)
                if not self.folder.exists():  # If it exists, another run has just created it.
                    raise
        return self

    @contextmanager
    def scratch(self) -> Iterator["ObjectStore"]:
        """A view of the store whose additions are discarded, so that readers write nothing."""
        with tempfile.TemporaryDirectory(prefix="routedeck-") as folder:
            view = ObjectStore(self.folder, self._env, self.hash_name)
            view.git = self._git_with([self.folder / "objects"]).with_env(
                GIT_OBJECT_DIRECTORY=folder, GIT_INDEX_FILE=f"{folder}/index"
            )
            yield view

    def hasher(self, size: int) -> Any:
        return hashlib.new(self.hash_name, b"blob %d\0" % size)

    def id_of(self, content: bytes) -> str:
        hasher = self.hasher(len(content))
        hasher.update(content)
        return str(hasher.hexdigest())

    @contextmanager
    def adding(self) -> Iterator[Callable[[bytes], str]]:
        """Yields a function that adds content and returns its id. All is stored on exit."""
        with tempfile.TemporaryFile(dir=self.folder) as stream:

            def add(content: bytes) -> str:
                oid = self.id_of(content)
                # fast-import checks only packs for duplicates, so check the loose objects here.
                if not os.path.exists(f"{self.folder}/objects/{oid[:2]}/{oid[2:]}"):
                    stream.writelines((b"blob\ndata %d\n" % len(content), content))
                return oid

            yield add
            if stream.tell():
                stream.seek(0)
                self.git.run("fast-import", "--quiet", "--depth=0", feed=stream)

    def sizes(self, oids: Iterable[str], alternates: Iterable[Path] = ()) -> dict[str, int]:
        """The size of each of these blobs that exists."""
        if not (feed := _lines(oids)):
            return {}
        listed = self._git_with(alternates).run("cat-file", "--batch-check", "--buffer", feed=feed)
        rows = (line.split() for line in listed.decode().splitlines())
        return {row[0]: int(row[2]) for row in rows if row[1] == "blob"}

    def copy_from(self, oids: set[str], alternates: list[Path]) -> set[str]:
        """Copies objects in from the alternates. Returns the ids that were not found."""
        missing = oids - self.sizes(oids).keys()
        if found := self.sizes(missing, alternates):
            with tempfile.TemporaryFile(dir=self.folder) as pack:
                packing = ("pack-objects", "--quiet", "--window=0", "--stdout")
                self._git_with(alternates).call(*packing, feed=_lines(found), into=pack)
                pack.seek(0)
                self.git.run("unpack-objects", "-q", feed=pack)
        return missing - found.keys()

    def content(self, oid: str, alternates: Iterable[Path] = ()) -> bytes:
        """A blob's content. Empty if the blob is missing."""
        return self._git_with(alternates).run("cat-file", "blob", oid, ok=(0, 128))

    def keep_only(self, wanted: Container[str]) -> None:
        """Deletes every object that is not wanted."""
        store = self.folder / "objects"
        for loose in list(store.glob("??/*")):
            if loose.parent.name + loose.name not in wanted:
                loose.unlink()
        for index in list(store.glob("pack/*.idx")):
            with index.open("rb") as file:
                rows = self.git.run("show-index", feed=file).decode().splitlines()
            staying = [oid for oid in (row.split()[1] for row in rows) if oid in wanted]
            if len(staying) < len(rows):
                packing = ("pack-objects", "--quiet", "--window=0", "--no-reuse-delta")
                if staying:
                    self.git.run(*packing, "objects/pack/pack", feed=_lines(staying))
                for part in (index, *index.parent.glob(f"{index.stem}.*")):
                    part.unlink(missing_ok=True)
        for unfinished in list(store.glob("*/tmp_*")):
            unfinished.unlink()

    def extract(self, wanted: Mapping[Path, str]) -> None:
        """Writes each object to a new file that only its owner can read."""
        with tempfile.TemporaryFile() as stream:
            feed = _lines(wanted.values())
            self.git.call("cat-file", "--batch=%(objectsize)", feed=feed, into=stream)
            stream.seek(0)
            for path in wanted:
                header = stream.readline().strip()
                if not header.isdigit():
                    raise OSError(f"object {header.decode()}")
                path.touch(0o600, exist_ok=False)
                with path.open("wb") as file:
                    for left in range(int(header), 0, -(2**20)):
                        file.write(stream.read(min(left, 2**20)))
                stream.readline()

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """The id of the three-way merge. None if the sides conflict or are not text."""
        with tempfile.TemporaryDirectory(prefix="routedeck-") as folder:
            sides = {Path(folder, str(n)): oid for n, oid in enumerate((ours, base, theirs))}
            self.extract(sides)
            status, merged = self.git.call("merge-file", "-p", *map(str, sides), ok=range(256))
        if status:
            return None
        return self.git.run("hash-object", "-w", "--stdin", feed=merged).decode().strip()

    def tree(self, entries: Mapping[bytes, FileVersion | None]) -> str:
        """Writes a tree and returns its id. Only for a scratch view, which has its own index."""
        Path(self.git.env["GIT_INDEX_FILE"]).unlink(missing_ok=True)
        rows = (
            b"%s %s\t%s" % (entry.git_mode, entry.oid.encode(), name)
            for name, entry in sorted(entries.items())
            if entry
        )
        self.git.run("update-index", "-z", "--index-info", feed=joined(rows))
        return self.git.line("write-tree")

    def _git_with(self, alternates: Iterable[Path]) -> Git:
        # Do not use this to add files: git would touch an alternate's copy instead of writing one.
        return self.git.with_env(GIT_ALTERNATE_OBJECT_DIRECTORIES=":".join(map(quoted, alternates)))


class InMemoryObjectStore(ObjectStore):
    """Keeps added content in memory."""

    def __init__(self, like: ObjectStore) -> None:
        super().__init__(like.folder, like._env, like.hash_name)
        self.contents: list[bytes] = []

    @contextmanager
    def adding(self) -> Iterator[Callable[[bytes], str]]:
        def add(content: bytes) -> str:
            self.contents.append(content)
            return self.id_of(content)

        yield add


def _lines(oids: Iterable[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in oids).encode()
