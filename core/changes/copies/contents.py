"""Fills a copy with a run's snapshot, a commit or the index, whatever the user's files are now."""

import os
from collections.abc import Mapping
from contextlib import suppress

from routedeck.core.base.errors import Problem
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.files.scan import differing
from routedeck.core.changes.git.command import Git, at, joined
from routedeck.core.changes.git.repository import GITLINK, Repository
from routedeck.core.changes.snapshots.edits import FileEdit
from routedeck.core.changes.snapshots.file_applier import FileApplier, refusal
from routedeck.core.changes.snapshots.snapshot import Snapshot
from routedeck.core.changes.snapshots.snapshotter import alternates_of
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.rules.key_files import named_as_key_file


def put_snapshot(work: StateStore, copy: StateStore, source: Snapshot) -> None:
    """Resets `copy` to the snapshot of `work`. `source` describes the files it holds now."""
    reviewed, now = work.snapshot, copy.snapshot
    own = reviewed.coverage.counted
    plan = {}
    for name in differing(reviewed.keys, source.keys) | own:
        wanted = reviewed.entry(name)
        if name not in own and (
            wanted == source.entry(name)
            or name in (reviewed if wanted else source).coverage.ignored
            or (name not in now.keys and named_as_key_file(at(copy.worktree, name)))
        ):
            continue
        if wanted != now.entry(name) or not wanted:
            plan[name] = FileEdit(None, wanted)

    # A run of 0.3.0 has its own object store.
    alternates = [*alternates_of(reviewed), work.objects.folder / "objects"]
    ids = {name: edit.after.oid for name, edit in plan.items() if edit.after}
    lost = copy.objects.copy_from(set(filter(None, ids.values())), alternates)
    sources = (work.state.repo_root, work.worktree)
    writer = FileApplier(copy.worktree, copy.objects, (), work.large, sources)
    if gone := [
        n for n, oid in ids.items() if oid in lost or not writer.can_write(n, plan[n].after)
    ]:
        raise refusal(
            "CONTENT_NOT_KEPT",
            "The run's files cannot be restored, because no copy was kept of {}.",
            Hint.of("Review your files as they are: ", Fix("review", None, {"working_tree": True})),
            work.state.repo_root,
            gone,
        )
    writer.write(plan)
    now.coverage.counted |= plan.keys()
    now.coverage.ignored -= plan.keys()
    if (head := reviewed.context.head) and head != source.context.head:
        git = Git.at_root(copy.worktree, copy.env)
        # Restore HEAD so that `git diff` shows the same change. The commit may have been pruned.
        if not git.call("cat-file", "-e", head, ok=(0, 1, 128))[0]:
            git.run("update-ref", "--no-deref", "HEAD", head)
            git.run("read-tree", "--reset", head)


def put_commit(repository: Repository, commit: str, env: Mapping[str, str]) -> None:
    """Checks out the commit with git, so that filters and line endings apply as usual."""
    repository.git.run(
        "checkout", "--quiet", "--force", "--no-recurse-submodules", "--detach", commit
    )
    _put_submodules(repository, env)


def put_staged(repository: Repository, base: str, entries: bytes, env: Mapping[str, str]) -> None:
    """Checks out `base` with these index entries staged on it.

    It writes no tree, since git would touch the user's copy of each one that exists.
    """
    git = repository.git
    if git.line("cat-file", "-t", base) == "commit" and repository.head != base:
        git.run("update-ref", "--no-deref", "HEAD", base)
    git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", base)
    rows = [row.partition(b"\t") for row in entries.split(b"\0")[:-1]]
    removed = [name for entry, _, name in rows if entry.startswith(b"000000")]
    for path in (at(repository.root, name) for name in removed):
        if path.parent.resolve() != path.parent:
            continue  # Outside a sparse checkout, a link may stand where the folder was.
        remove(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs(path.parent)  # Python would import an empty folder as a package.
    git.run("update-index", "-z", "--index-info", feed=entries)
    written = {name for _, _, name in rows}.difference(removed)
    git.run("checkout-index", "--force", "-u", "-z", "--stdin", feed=joined(written))
    _put_submodules(repository, env)


def _put_submodules(repository: Repository, env: Mapping[str, str]) -> None:
    for row in repository.index:
        folder = at(repository.root, row.name)
        if row.mode == GITLINK and (folder / ".git").is_dir():
            try:
                put_commit(Repository(folder, env), row.oid.decode(), env)
            except Problem as problem:
                problem.hint = f"Fetch the commit of the submodule {os.fsdecode(row.name)} first."
                raise
