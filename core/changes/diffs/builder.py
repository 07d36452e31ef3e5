"""Builds a change's diff for people and reviewers, and its patch for `git apply`."""

from collections.abc import Container, Sequence
from pathlib import Path

from msgspec import Struct, field

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import Problem
from routedeck.core.changes.diffs.comparison import PLAIN, AttributeSource, Comparison, Pair
from routedeck.core.changes.diffs.omissions import Versions, is_named_as_key, new_hosts, omission
from routedeck.core.changes.git.command import Git, at
from routedeck.core.changes.git.object_store import ObjectStore
from routedeck.core.changes.snapshots.edits import FileEdit, Steps, TurnEdits
from routedeck.core.model.file_diffs import MAX_REVIEW_BYTES, FileDiff, LeftOut, Omission, by_folder
from routedeck.core.model.patches import CUT_NOTICE

DIFF_LIMIT = 512 * 2**10
_SHOWN_TO_THE_USER = ("lock file", "generated", "submodule")
_FILTERED = ("encrypted", "in Git LFS")
_MAX_HOSTS = 10
_MAX_IGNORED = 20


class Change(Struct, frozen=True, kw_only=True):
    files: tuple[str, ...] = ()
    diff: str = ""
    """For the journal and the screen."""
    uncut: str = ""
    """All of `diff`, if that is cut."""
    file_diffs: tuple[FileDiff, ...] = ()
    """For a reviewer. Complete, unless `too_large` is set."""
    left_out: tuple[LeftOut, ...] = ()
    """Files that a reviewer gets by name only. Ignored files are here and not in `files`."""
    added: int = 0
    removed: int = 0
    snapshot_id: str = field(default="", name="mark")
    cut: bool = False
    """Whether `diff` is truncated. The files and counts are still complete."""
    too_large: bool = False
    """Whether it exceeds the size limit of a review."""
    base: str | None = None
    """What a range or the index is compared with: a commit, or the empty tree."""
    commit: str | None = None
    """The last commit of a range."""
    commits: int | None = None
    log: tuple[str, ...] = ()
    """The subjects of its commits, oldest first."""
    growing_range: str | None = None
    """A range that covers these commits and any that are added later."""
    warning: str | None = None
    digests: dict[str, str] = {}
    """Of the changed files when uncommitted changes were captured, by path."""


class DiffBuilder:
    def __init__(self, root: Path, limit: int | None = None) -> None:
        """`limit` is the most bytes of patches to read, by default what a review takes."""
        self._root, self._limit = root, limit or MAX_REVIEW_BYTES
        self._names: set[bytes] = set()
        self._files: list[FileDiff] = []
        self._left_out: list[LeftOut] = []
        self._remarks: dict[bytes, str] = {}
        self._unsent_patches: dict[LeftOut, bytes] = {}
        self._key_lines: set[bytes] = set()
        self._room = self._limit
        self._added = self._removed = 0

    def compare(
        self,
        comparison: Comparison,
        attributes: Sequence[AttributeSource],
        unchanged: Container[bytes] = (),
    ) -> None:
        """Adds a diff. A file is generated if all `attributes` say so, encrypted if any does."""
        pairs = [pair for pair in comparison.pairs() if pair.names[0] not in unchanged]
        if not pairs:
            return
        prefix = comparison.prefix
        self._names.update(prefix + name for pair in pairs for name in pair.names)
        left_out = self._omissions(comparison, pairs, attributes)
        sent = comparison.patches([pair for pair in pairs if pair not in left_out], self._room + 1)
        self._room -= sum(map(len, sent.values()))
        shown = [pair for pair, (why, _) in left_out.items() if why in _SHOWN_TO_THE_USER]
        room = self._limit + 1 - sum(map(len, self._unsent_patches.values()))
        unsent = comparison.patches(shown, room)
        for pair in pairs:
            name, patch = prefix + pair.names[-1], sent.get(pair, b"")
            why, more = left_out.get(pair, (None, ""))
            # For a filtered file git compares the stored form with the content, so counts are
            # wrong.
            counts = None if why in _FILTERED else pair.counts
            added, removed = counts or _counts(patch)
            self._added += added
            self._removed += removed
            if why:
                lines = f", +{added} -{removed} lines" if counts else ""
                self._left_out.append(LeftOut(_text(name), why, _verb(pair, prefix) + lines + more))
                if pair in unsent:
                    self._unsent_patches[self._left_out[-1]] = unsent[pair]
            elif patch or self._room < 0:
                text = _note(name, self._remarks.pop(name, "")) + _text(patch)
                self._files.append(FileDiff(_text(name), text))
            else:
                message = f"{at(self._root, name)} changed while it was read."
                raise Problem("FILES_CHANGED", message, "Try again.")

    def include(self, steps: Steps, scratch: ObjectStore) -> None:
        self._names.update(steps)
        layers: list[TurnEdits] = []
        for name, edits in steps.items():
            remarks = []
            if len(edits) > 1:
                remarks.append("shown in steps; someone else edited the same lines in between")
            for depth, edit in enumerate(edits):
                if depth == len(layers):
                    layers.append({})
                before, after = edit.before, edit.after
                if not edit.kept:
                    self._left_out.append(LeftOut(_text(name), "too large", _verb_of(edit)))
                    continue
                layers[depth][name] = edit
                if (
                    before
                    and after
                    and before.git_mode == after.git_mode
                    and before.mode != after.mode
                ):
                    remarks.append(
                        f"permissions {before.mode & 0o7777:o} became {after.mode & 0o7777:o}"
                    )
            if remarks:
                self._remarks[name] = "; ".join(remarks)
        for layer in filter(None, layers):
            comparison = Comparison(scratch.git, "diff-tree", _trees(layer, scratch))
            self.compare(comparison, self._attributes(steps, scratch))
        for name in list(self._remarks):
            self._files.append(FileDiff(_text(name), _note(name, self._remarks.pop(name))))

    def name_ignored(self, edits: TurnEdits) -> None:
        """Lists the ignored files that commands changed. A long list is grouped by folder."""
        for verb in ("added", "changed", "deleted"):
            names = {_text(name) for name, edit in edits.items() if _verb_of(edit) == verb}
            for name, count in by_folder(names, _MAX_IGNORED).items():
                files = "" if name in names else f"{count:,} file{'s' if count > 1 else ''} "
                self._left_out.append(LeftOut(name, "ignored", f"{files}{verb} by a command"))

    def change(self, snapshot_id: str | None = None) -> Change:
        notes = (file.note for file in self._left_out if file not in self._unsent_patches)
        # Lock files and the like come last, so that they are truncated first.
        text = "".join([*notes, *(file.text for file in self._files)]).encode()
        text += b"".join(self._unsent_patches.values())
        cut = len(text) > DIFF_LIMIT
        diff = _text(text[: text.rfind(b"\n", 0, DIFF_LIMIT) + 1] if cut else text)
        if cut:
            diff += f"{CUT_NOTICE}, at {DIFF_LIMIT >> 10} KiB. "
            diff += f"Files changed in all: {len(self._names)}.]\n"
        return Change(
            files=tuple(str(at(self._root, name)) for name in sorted(self._names)),
            diff=diff,
            uncut=self._uncut(text) if cut else "",
            file_diffs=tuple(self._files),
            left_out=tuple(self._left_out),
            added=self._added,
            removed=self._removed,
            snapshot_id=snapshot_id or digest(diff, self._added, self._removed)[:12],
            cut=cut,
            too_large=self._room < 0,
        )

    def _uncut(self, text: bytes) -> str:
        if self._room >= 0 and sum(map(len, self._unsent_patches.values())) <= self._limit:
            return _text(text)
        return f"{_text(text)}\n{CUT_NOTICE}, at {self._limit >> 10:,} KiB.]\n"

    def _omissions(
        self, comparison: Comparison, pairs: Sequence[Pair], attributes: Sequence[AttributeSource]
    ) -> dict[Pair, tuple[Omission, str]]:
        """For each file that is left out, the reason and extra text for its summary."""
        names = [name for pair in pairs for name in pair.names]
        tables = [source.lookup(names, "linguist-generated", "filter") for source in attributes]
        found: dict[Pair, tuple[Omission, str]] = {}
        # If the change edits .gitattributes, the working tree's version alone is not trusted.
        edited = any(map(_is_attributes, self._names))
        trusted = any(source.cached or not edited for source in attributes)
        # Key files come first, so that their lines are recognised in a file with another name.
        pairs = sorted(pairs, key=lambda pair: not is_named_as_key(pair.names))
        for pair, (before, after) in zip(pairs, comparison.contents(pairs), strict=True):
            if pair.is_submodule:
                commit = pair.after.oid[:12].decode()
                found[pair] = "submodule", f", now at commit {commit}" if commit.strip("0") else ""
                continue
            if before is None or after is None:
                found[pair] = "too large", ""
                continue
            generated, filters = (
                [table[name, attribute] for table in tables for name in pair.names]
                for attribute in (b"linguist-generated", b"filter")
            )
            file = Versions(
                pair.names,
                before,
                after,
                declared_generated=trusted and set(generated) <= {b"set", b"true"},
                filters=frozenset(filters),
            )
            why = "key file" if self._came_from_a_key_file(file) else omission(file)
            if why in ("key file", "encrypted"):
                self._key_lines |= _long_lines(before)
            if why:
                hosts = new_hosts(file) if why == "lock file" else []
                more = f" and {len(hosts) - _MAX_HOSTS} more" if hosts[_MAX_HOSTS:] else ""
                listed = f", new hosts: {' '.join(hosts[:_MAX_HOSTS])}{more}"
                found[pair] = why, listed if hosts else ""
        return found

    def _came_from_a_key_file(self, file: Versions) -> bool:
        """Whether a new file mostly has a key file's lines: a move that git did not detect."""
        lines = _long_lines(file.after) if self._key_lines and not file.before else set()
        return 2 * len(lines & self._key_lines) >= len(lines) > 0

    def _attributes(self, steps: Steps, scratch: ObjectStore) -> list[AttributeSource]:
        """The attributes in the user's folder, and the old version of any that were changed."""
        sources = []
        if self._root.is_dir():
            # Use the store's git folder, since a child may have broken the user's.
            git = Git(self._root, scratch.git.env).with_env(GIT_WORK_TREE=str(self._root))
            private = {"core.attributesFile": str(self._root / ".git/info/attributes")}
            sources.append(AttributeSource(git.with_settings(private)))
        changed = {
            name: edits[0].before if edits[0].kept else None
            for name, edits in steps.items()
            if _is_attributes(name)
        }
        if changed:
            scratch.tree(changed)  # This also puts them in the scratch index.
            sources.append(AttributeSource(scratch.git, cached=True))
        return sources


def patch(whole: TurnEdits, scratch: ObjectStore) -> bytes:
    labels = ("--src-prefix=a/", "--dst-prefix=b/")
    return scratch.git.run("diff-tree", *PLAIN, "--binary", *labels, *_trees(whole, scratch))


def _trees(turn: TurnEdits, scratch: ObjectStore) -> tuple[str, str]:
    return (
        scratch.tree({name: edit.before for name, edit in turn.items()}),
        scratch.tree({name: edit.after for name, edit in turn.items()}),
    )


def _is_attributes(name: bytes) -> bool:
    return name.rpartition(b"/")[2].lower() == b".gitattributes"


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _verb_of(edit: FileEdit) -> str:
    return "added" if not edit.before else "changed" if edit.after else "deleted"


def _note(name: bytes, remark: str) -> str:
    return f"[{_text(name)!r}: {remark}]\n" if remark else ""


def _verb(pair: Pair, prefix: bytes) -> str:
    if len(pair.names) == 2:
        return f"renamed from {_text(prefix + pair.names[0])!r}"
    return "added" if not pair.before.exists else "changed" if pair.after.exists else "deleted"


def _counts(patch: bytes) -> tuple[int, int]:
    hunks = patch.partition(b"\n@@")[2]
    return hunks.count(b"\n+"), hunks.count(b"\n-")


def _long_lines(content: bytes) -> set[bytes]:
    return {line for line in content.splitlines() if len(line) >= 8}
