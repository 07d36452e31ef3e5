"""Computes the changes that no run recorded: uncommitted work, the index, and commits."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.diffs.builder import Change, DiffBuilder
from routedeck.core.changes.diffs.comparison import AttributeSource, Comparison
from routedeck.core.changes.diffs.omissions import LFS_POINTER
from routedeck.core.changes.diffs.ranges import empty_tree, require_content, resolve_range
from routedeck.core.changes.files.scan import statuses
from routedeck.core.changes.git.command import Git, at, joined, required_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.git.object_store import ObjectStore
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.snapshots.edits import FileEdit
from routedeck.core.changes.snapshots.read_files import read


def working_tree_change(folder: Path, env: Mapping[str, str] | None = None) -> Change:
    """Everything that differs from HEAD in the folder's repository, including untracked files."""
    env = git_variables(env)
    top = Repository(required_root(folder, env), env)
    report = DiffBuilder(top.root)
    untracked = []
    for member in top.with_nested():
        base = member.head or empty_tree(member.git)
        git = _without_filters(member.git)
        with _attributes_of(git, base) as committed:
            comparison = Comparison(git, "diff-index", [base], member.prefix)
            report.compare(comparison, [committed, AttributeSource(git)], _same_content(git, base))
        untracked += [member.prefix + name for name in member.untracked]
    if found := dict(statuses(top.root, untracked)):
        with tempfile.TemporaryDirectory(prefix="routedeck-") as temporary:
            objects = ObjectStore(Path(temporary, "objects"), env, top.hash_name).create()
            entries = read(top.root, found, objects)
            with objects.scratch() as scratch:
                report.include(
                    {name: [FileEdit(None, new)] for name, new in entries.items()}, scratch
                )
    return replace(report.change(), base=top.head or None)


def staged_change(
    folder: Path, index_file: Path | None, env: Mapping[str, str] | None = None
) -> tuple[Change, bytes]:
    """What the index adds to HEAD, and those entries as `git update-index --index-info` reads them.

    Both come from one copy of the index, so they agree whatever is staged meanwhile.
    """
    env = git_variables(env)
    top = Repository(required_root(folder, env), env)
    base, report = top.head or empty_tree(top.git), DiffBuilder(top.root)
    with tempfile.TemporaryDirectory(prefix="routedeck-") as temporary:
        index = index_file or top.path("index")
        if index_file or index.exists():
            shutil.copyfile(index, f"{temporary}/index")
        git = top.git.with_env(GIT_INDEX_FILE=f"{temporary}/index")
        if git.run("ls-files", "--unmerged"):
            hint = "Resolve them, and `git add` the files."
            raise Refusal("UNMERGED_FILES", "The index holds conflicts.", hint)
        sides = ["--cached", "--ita-invisible-in-index", base]
        with _attributes_of(git, base) as committed:
            attributes = [committed, AttributeSource(git, cached=True)]
            report.compare(Comparison(git, "diff-index", sides), attributes)
        raw = ("-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=dirty")
        fields = git.names("diff-index", *raw, *sides, "--")
    entries = joined(
        b"%s %s\t%s" % (*row.split()[1:4:2], name)
        for row, name in zip(fields[::2], fields[1::2], strict=True)
    )
    return replace(report.change(), base=base), entries


def range_change(folder: Path, revisions: str, env: Mapping[str, str] | None = None) -> Change:
    """One commit against its first parent, or a range against its merge base."""
    env = git_variables(env)
    git = Git.at_root(required_root(folder, env), env)
    found = resolve_range(git, revisions)
    base, report = found.base or empty_tree(git), DiffBuilder(git.folder)
    require_content(git, base, found.tip)
    with _attributes_of(git, base) as attributes:
        report.compare(Comparison(git, "diff-tree", [base, found.tip]), [attributes])
    return replace(
        report.change(),
        base=base,
        commit=found.tip,
        commits=found.commits,
        log=found.subjects,
        growing_range=found.growing,
        warning=found.warning,
    )


def differing_from(folder: Path, commit: str, staged: bytes, env: Mapping[str, str]) -> set[str]:
    """The absolute paths of the user's files that are not as in this commit.

    With `staged`, which is from `staged_change`, they are compared with those entries instead.
    """
    env = git_variables(env)
    top = Repository(required_root(folder, env), env)
    git = _without_filters(top.git)
    listing = ("--name-only", "-z", "--no-renames", "--ignore-submodules", "--no-ext-diff")
    names = set(git.names("diff", *listing, *([] if staged else [commit]), "--"))
    names -= _same_content(git, commit)
    index = {row.name: row.oid for row in top.index}
    for entry, _, name in (row.partition(b"\t") for row in staged.split(b"\0")[:-1]):
        if index.get(name, b"").lstrip(b"0") != entry.split()[1].lstrip(b"0"):
            names.add(name)
    return {str(at(top.root, name)) for name in (*names, *top.untracked)}


@contextmanager
def _attributes_of(git: Git, tree: str) -> Iterator[AttributeSource]:
    """The attributes as of a commit, whatever is checked out."""
    with tempfile.TemporaryDirectory(prefix="routedeck-") as folder:
        apart = git.with_env(GIT_INDEX_FILE=f"{folder}/index")
        apart = apart.with_settings({"core.splitIndex": "false", "index.sparse": "false"})
        apart.run("read-tree", tree)
        yield AttributeSource(apart, cached=True)


def _same_content(git: Git, base: str) -> set[bytes]:
    """Files with a new mtime but unchanged content.

    git reports them as changed if they are binary, or filtered while filters are off.
    """
    options = ("-z", "--ignore-submodules")
    fields = git.names("diff-files", "--raw", "--no-abbrev", *options)
    dated = {name: row[1:].split() for row, name in zip(fields[::2], fields[1::2], strict=True)}
    for name in git.names("diff-index", "--cached", "--name-only", *options, base, "--"):
        dated.pop(name, None)
    modified = dated.keys() & git.names("ls-files", "-z", "--modified")
    touched = dated.keys() - modified
    for (name, _), filter_name in AttributeSource(git).lookup(list(modified), "filter").items():
        old_mode, new_mode, oid, *_ = dated[name]
        same_kind = old_mode == new_mode and new_mode.startswith(b"100")
        if same_kind and _is_stored_as(
            git, name, filter_name.decode(errors="replace"), oid.decode()
        ):
            touched.add(name)
    return touched


def _is_stored_as(git: Git, name: bytes, filter_name: str, oid: str) -> bool:
    """Whether Git LFS or git-crypt would store the file as that object.

    The filter's command is never taken from the repository's config, which a child may write.
    """
    if filter_name == "lfs":
        pointer = LFS_POINTER.match(git.head("cat-file", "blob", oid, limit=1024))
        with at(git.folder, name).open("rb") as file:
            return bool(
                pointer and pointer[1].decode() == hashlib.file_digest(file, "sha256").hexdigest()
            )
    if filter_name.startswith("git-crypt") and shutil.which("git-crypt", path=git.env.get("PATH")):
        key = filter_name.removeprefix("git-crypt").removeprefix("-")
        with at(git.folder, name).open("rb") as file:
            options = [f"--key-name={key}"] if key else []
            encrypted = git.run("crypt", "clean", *options, feed=file, ok=(0, 1))
        return encrypted == git.run("cat-file", "blob", oid)
    return False


def _without_filters(git: Git) -> Git:
    keys = git.names("config", "-z", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1))
    return git.with_settings(dict.fromkeys(map(os.fsdecode, keys), ""))
