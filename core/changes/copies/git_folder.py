"""Gives a copy its own repository, which reads the user's objects but cannot change them."""

import os
import re
import shutil
from pathlib import Path

from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.git.command import quoted
from routedeck.core.changes.git.repository import Repository

# The settings for file handling and authorship. No remote is copied, so nothing can be pushed.
_SETTINGS = (
    r"^((user|filter|diff|merge|alias|i18n|index|status)\..*|submodule\..*\.(active|ignore)"
    r"|core\.(autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|precomposeunicode|whitespace"
    r"|excludesfile|attributesfile|sparsecheckout|sparsecheckoutcone))$"
)
# What `git commit` and its hooks do not get: the repository's layout, and ways to reach a remote.
_NOT_FOR_COMMITS = re.compile(
    rb"(extensions|include|includeif|remote|branch|url|credential|http|submodule|gc|maintenance)\."
    rb"|core\.(repositoryformatversion|bare|worktree|fsmonitor|untrackedcache|splitindex)\b"
)
_FILES = ("shallow", "info/exclude", "info/attributes", "info/sparse-checkout")
_FILTER_KEYS = ("git-crypt", "crypt")
"""The folders in which git-crypt and transcrypt keep their keys."""
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")


def create(original: Repository, place: Path) -> None:
    """Creates the repository by writing its files, several times faster than with git commands."""
    own, git = _create_empty(original, place), original.git
    (own / "objects/info/alternates").write_bytes(_alternate(original.path("objects")) + b"\n")
    branch = git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    (own / "HEAD").write_bytes(os.fsencode(f"ref: {branch}\n" if branch else f"{original.head}\n"))
    refs = git.run("for-each-ref", "--format=%(objectname) %(refname)", *_REFS)
    (own / "packed-refs").write_bytes(refs)

    index = original.path("index")
    shared_indexes = (path.name for path in index.parent.glob("sharedindex.*"))
    for name in ("index", *shared_indexes, *_FILES):
        if (path := original.path(name)).is_file():
            shutil.copy2(path, own / name)


def create_shallow(original: Repository, place: Path, commit: str) -> None:
    """Creates a repository at this commit, without history, objects or a link to the original."""
    own = _create_empty(original, place)
    for name in ("HEAD", "shallow"):
        (own / name).write_text(f"{commit}\n")
    for name in ("info/exclude", "info/attributes"):
        if (path := original.path(name)).is_file():
            shutil.copy(path, own / name)


def _create_empty(original: Repository, place: Path) -> Path:
    remove(own := place / ".git")
    for folder in ("objects/info", "objects/pack", "refs", "info"):
        (own / folder).mkdir(parents=True)
    settings = original.git.names("config", "-z", "--get-regexp", _SETTINGS, ok=(0, 1))
    (own / "config").write_bytes(_config(original, settings))
    common = original.path("objects").parent
    for name in _FILTER_KEYS:
        if (common / name).is_dir():
            shutil.copytree(common / name, own / name, dirs_exist_ok=True)
    return own


def configure_for_commits(original: Repository, place: Path) -> None:
    """Gives a copy the user's hooks, and the settings as they resolve in the user's folder."""
    settings = original.git.with_users_hooks().names("config", "-z", "--list")
    wanted = [setting for setting in settings if not _NOT_FOR_COMMITS.match(setting)]
    hooks = original.git.with_users_hooks().line("rev-parse", "--git-path", "hooks")
    own = {"core.hooksPath": str(original.root / hooks), **lfs_settings(original)}
    own |= {"gc.auto": "0", "maintenance.auto": "false"}
    wanted += [os.fsencode(f"{key}\n{value}") for key, value in own.items()]
    (place / ".git/config").write_bytes(_config(original, wanted))


def lfs_settings(original: Repository) -> dict[str, str]:
    """Makes git-lfs in a copy use the user's store, since a commit holds only pointers."""
    storage = original.git.line("config", "lfs.storage", ok=(0, 1)) or "lfs"
    return {"lfs.storage": str(original.path("objects").parent / storage)}


def archive(place: Path, target: Path) -> None:
    """Removes the copy's repository, or moves it to `target` if it has commits or stashes."""
    own = place / ".git"
    if own.is_symlink() or not own.is_dir():
        own.unlink(missing_ok=True)
    elif any(own.glob("objects/??/*")) or any(own.glob("objects/pack/*")):
        for name in _FILTER_KEYS:
            remove(own / name)
        (own / "index").unlink(missing_ok=True)
        remove(target / ".git")
        target.mkdir(parents=True, exist_ok=True)
        own.rename(target / ".git")
    else:
        remove(own)


def _alternate(objects: Path) -> bytes:
    """A line of the alternates file. Quoted only if needed: opencode cannot read quotes."""
    return quoted(objects).encode() if b"\n" in bytes(objects) else bytes(objects)


def _config(original: Repository, copied: list[bytes]) -> bytes:
    settings = [(b"core.repositoryformatversion", b"0")]
    if original.hash_name != "sha1":
        settings = [(b"core.repositoryformatversion", b"1")]
        settings.append((b"extensions.objectformat", original.hash_name.encode()))
    for setting in copied:
        key, has_value, value = setting.partition(b"\n")
        settings.append((key, value if has_value else b"true"))
    # Copying preserves only size and mtime, so the copied index must compare only those.
    settings += [(b"core.checkstat", b"minimal"), (b"core.trustctime", b"false")]
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(b".")
        subsection, dot, name = rest.rpartition(b".")
        head = section + b" " + _in_quotes(subsection) if dot else section
        lines.append(b"[%s]\n\t%s = %s\n" % (head, name, _in_quotes(value)))
    return b"".join(lines)


def _in_quotes(text: bytes) -> bytes:
    return b'"%s"' % text.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
