"""A separate working copy. It is a repository of its own that borrows the user's objects."""

import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from routedeck.core.changes.git import Git, at, joined, quoted
from routedeck.core.changes.listing import GITLINK, Repository
from routedeck.core.changes.snapshots import Snapshot, seen, statuses

# What decides how git sees files and signs commits with a name. No remote, so nothing is pushed.
_SETTINGS = (
    r"^(user\.(name|email)|filter\..*"
    r"|core\.(autocrlf|eol|safecrlf|filemode|excludesfile|attributesfile))$"
)


def copy(top: Repository, files: Snapshot, place: Path, env: Mapping[str, str]) -> Snapshot:
    """Returns what is known of the copies, so that they need not be read."""
    tracked: set[bytes] = set()
    for member in top.family():
        _mirror(member, at(place, member.prefix), env)
        tracked.update(member.prefix + row.name for row in member.index)
    known = Snapshot(lenders=files.lenders)
    wanted = [name for name, entry in files.files.items() if entry.oid or name in tracked]
    for folder in {name.rpartition(b"/")[0] for name in wanted}:
        at(place, folder).mkdir(parents=True, exist_ok=True)
    source, target = bytes(top.root) + b"/", bytes(place) + b"/"
    for name, _ in statuses(top.root, wanted):
        shutil.copy2(source + name, target + name, follow_symlinks=False)
        if files.seen.get(name) == seen(os.lstat(source + name)):
            known.files[name] = files.files[name]
            known.seen[name] = seen(os.lstat(target + name))
    return known


def retire(top: Repository, archive: Path) -> None:
    """Removes the files. Commits and stashes that were made there stay in the archive."""
    inner = [member.prefix for member in top.family()] if (top.root / ".git").exists() else []
    doomed = archive.with_suffix(".old")
    remove(doomed)
    top.root.rename(doomed)
    for prefix in inner:
        at(archive, prefix).mkdir(parents=True, exist_ok=True)
        (at(doomed, prefix) / ".git").rename(at(archive, prefix) / ".git")
    remove(doomed)


def remove(folder: Path) -> None:
    if not folder.exists():
        return
    # Build tools leave folders that cannot be written, and so cannot be emptied.
    for parent, folders, _ in os.walk(folder):
        for inner in (Path(parent, name) for name in folders):
            if not inner.is_symlink():
                inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def _mirror(original: Repository, place: Path, env: Mapping[str, str]) -> None:
    place.mkdir(parents=True, exist_ok=True)
    git, theirs, own = Git.at_root(place, env), original.git, place / ".git"
    git.run("init", "--template=", f"--object-format={original.hash_name}")
    (own / "objects/info/alternates").write_text(quoted(original.path("objects")) + "\n")
    (own / "info").mkdir(exist_ok=True)
    for name in ("shallow", "info/exclude", "info/attributes"):
        if (path := original.path(name)).is_file():
            shutil.copyfile(path, own / name)
    for setting in theirs.names("config", "-z", "--get-regexp", _SETTINGS, ok=(0, 1)):
        key, has_value, value = os.fsdecode(setting).partition("\n")
        git.run("config", "--", key, value if has_value else "true")

    listing = ("for-each-ref", "--format=create %(refname) %(objectname)")
    refs = theirs.run(*listing, "refs/heads", "refs/tags", "refs/remotes")
    git.run("update-ref", "--stdin", feed=refs)
    if branch := theirs.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)):
        git.run("symbolic-ref", "HEAD", branch)
    else:
        git.run("update-ref", "--no-deref", "HEAD", original.head)

    rows = (b"%s %s %s\t%s" % row[:4] for row in original.index)
    git.run("update-index", "-z", "--index-info", feed=joined(rows))
    if sparse := joined(row.name for row in original.index if row.sparse):
        git.run("update-index", "-z", "--skip-worktree", "--stdin", feed=sparse)
    for row in original.index:
        if row.mode == GITLINK and at(original.root, row.name).is_dir():
            at(place, row.name).mkdir(parents=True, exist_ok=True)
