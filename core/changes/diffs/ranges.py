"""Resolves a commit or range as the user typed it. Refuses one that lacks the needed history."""

import re
from typing import NamedTuple

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Hint, HintLike, option
from routedeck.core.changes.git.command import Git

LOG_LIMIT = 200
_HINTS = {
    "commits": "Give a commit or a range, such as HEAD, main..HEAD or main...topic.",
    "branch": "Give the branch that this one started from, such as main.",
}
_UNSHALLOW = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
_BRANCH = re.compile(r"[\w][\w./-]*")


class Range(NamedTuple):
    base: str
    """The commit that the tip is compared with. Empty for a repository's first commit."""
    tip: str
    commits: int
    subjects: tuple[str, ...]
    """Oldest first."""
    growing: str
    """A range that covers these commits and any that are added later."""
    warning: str | None


def resolve_range(git: Git, revisions: str) -> Range:
    # A search such as `:/wait...` names one commit, even if it contains dots.
    sides = (
        [revisions] if revisions.startswith(":/") else re.split(r"\.\.\.?", revisions, maxsplit=1)
    )
    names = [side or "HEAD" for side in sides] if sides[1:] else sides
    # A range that starts at the empty tree, as in `git diff`, holds the whole history.
    whole = bool(names[1:]) and names[0] == empty_tree(git)
    *starts, tip = (_commit(git, name, names) for name in names[whole:])
    if whole:
        base, commits = "", tip
    elif starts:
        base, commits = _merge_base(git, starts[0], tip, revisions), f"{starts[0]}..{tip}"
    else:
        base, commits = _first_parent(git, tip), f"{tip}^!"
    listed = git.run("rev-list", "--encoding=UTF-8", "--format=>%s", f"-{LOG_LIMIT + 1}", commits)
    subjects = re.findall(r"(?m)^>(.*)", listed.decode(errors="replace"))
    if len(subjects) > LOG_LIMIT:
        subjects[-1] = "[Earlier commits are not listed.]"
    return Range(
        base,
        tip,
        _count(git, commits),
        tuple(reversed(subjects)),
        _growing_range(git, names, names[0] if whole else base[:12], tip) or revisions,
        _behind_upstream(git, *names, tip=tip) if starts else None,
    )


def branch_range(git: Git, base: str) -> str:
    """The range of this branch since it left `base`, or the default branch if that is empty."""
    base = base or _default_branch(git)
    _commit(git, base, [base], given_as="branch")
    return f"{base}..HEAD"


def pushed_range(git: Git, tip: str, replaced: str) -> str | None:
    """The range of the commits up to `tip` that no remote has. None if there are none.

    `replaced` is what the remote's ref points at now, which this clone may lack.
    """
    known = filter(None, [lookup(git, replaced)])
    listed = git.line("rev-list", "--boundary", tip, "--not", "--remotes", *known, "--").split()
    if not listed:
        return None
    # After a merge there are several; the nearest adds the fewest commits that were pushed before.
    bases = [name[1:] for name in listed if name.startswith("-")]
    nearest = min(bases, key=lambda base: _count(git, f"{base}..{tip}"), default="")
    return f"{nearest[:12] or empty_tree(git)}..{tip[:12]}"


def empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", "--stdin")


def require_content(git: Git, base: str, tip: str) -> None:
    """Refuses a range whose files a partial clone lacks, since routedeck never fetches."""
    partial = git.run("config", "--get-regexp", r"^remote\..*\.promisor$", ok=(0, 1))
    if partial and git.call("diff-tree", "-r", "--shortstat", base, tip, "--", ok=(0, 128))[0]:
        raise BadInput(
            "UNKNOWN_REVISION",
            "This partial clone lacks some of the files that the range changes.",
            f"Run `git diff --stat {base[:12]} {tip[:12]}`, which fetches them.",
        )


def _default_branch(git: Git) -> str:
    """The remote's default branch, else main or master. A remote's comes before a local one."""
    remotes = sorted(git.line("remote").split(), key=lambda remote: remote != "origin")
    heads = (
        git.line("symbolic-ref", "--quiet", "--short", f"refs/remotes/{remote}/HEAD", ok=(0, 1))
        for remote in remotes
    )
    places = [*(f"{remote}/" for remote in remotes), ""]
    for name in (*heads, *(place + name for place in places for name in ("main", "master"))):
        if lookup(git, name):
            return name
    fetch = f"{_UNSHALLOW} Or name it: " if _shallow_ends(git) else "Name it: "
    raise BadInput(
        "UNKNOWN_REVISION",
        "The base is not known: there is no default branch of a remote here, nor main or master.",
        Hint.of(fetch, option("branch", None)),
    )


def _commit(git: Git, name: str, names: list[str], given_as: str = "commits") -> str:
    if found := lookup(git, name):
        return found
    message = f"{name!r} names no commit in {git.folder}."
    raise BadInput("UNKNOWN_REVISION", message, _how_to_get(git, name, names, given_as))


def lookup(git: Git, name: str) -> str | None:
    """The id of the commit that a name stands for, if any."""
    for suffix in ("", "^{commit}"):
        if not name or name.startswith(("-", "^")) or "\0" in name:
            return None
        status, output = git.call("rev-parse", "--verify", "--quiet", name + suffix, ok=(0, 1, 128))
        if status:
            return None
        name = output.decode().strip()
    return name


def _how_to_get(git: Git, name: str, names: list[str], given_as: str) -> HintLike:
    """The hint for an unknown revision. A CI checkout often has `main` only as `origin/main`."""
    remotes, shallow = git.line("remote").split(), bool(_shallow_ends(git))
    if not (remotes and _BRANCH.fullmatch(name)) or re.fullmatch("[0-9a-f]{7,}", name):
        return _UNSHALLOW if shallow else _HINTS[given_as]
    remote, _, branch = name.partition("/")
    if remote not in remotes:
        holders = [remote for remote in remotes if lookup(git, f"{remote}/{name}")]
        choices = holders or remotes
        remote, branch = "origin" if "origin" in choices else choices[0], name
    theirs = f"{remote}/{branch}"
    commits = option(given_as, "..".join(theirs if side == name else side for side in names))
    if lookup(git, theirs):
        return Hint.of(f"It is here as {theirs}: give ", commits)
    fetch = f"git fetch{' --unshallow' if shallow else ''} {remote} {branch}:refs/remotes/{theirs}"
    return Hint.of(f"If {remote} has such a branch, run `{fetch}`, then give ", commits)


def _merge_base(git: Git, start: str, tip: str, revisions: str) -> str:
    # If either side's history is cut off before they meet, the real merge base may be missing.
    ends = _shallow_ends(git)
    if ends and not ends.isdisjoint(git.line("rev-list", f"{start}...{tip}").split()):
        message = f"This shallow clone lacks the history that {revisions} needs."
        raise BadInput("UNKNOWN_REVISION", message, _UNSHALLOW)
    if base := git.line("merge-base", start, tip, ok=(0, 1)):
        return base
    raise BadInput(
        "UNKNOWN_REVISION",
        f"The two sides of {revisions} have no commit in common.",
        "Start the range at a commit that the branch is based on.",
    )


def _shallow_ends(git: Git) -> set[str]:
    """The commits whose parents a shallow clone hides."""
    listing = git.folder / git.line("rev-parse", "--git-path", "shallow")
    return set(listing.read_text().split()) if listing.exists() else set()


def _first_parent(git: Git, commit: str) -> str:
    # Read the object itself: in a shallow clone, git shows the oldest commit without parents.
    header = git.run("cat-file", "commit", commit).split(b"\n", 2)[1].decode(errors="replace")
    if not header.startswith("parent "):
        return ""
    parent = header.removeprefix("parent ")
    if git.call("cat-file", "-e", parent, ok=(0, 1, 128))[0]:
        raise BadInput(
            "UNKNOWN_REVISION",
            f"The parent of {commit[:12]} is not in this shallow clone.",
            "Run `git fetch --deepen 1`.",
        )
    return parent


def _growing_range(git: Git, names: list[str], base: str, tip: str) -> str | None:
    """A range that will still include these commits after new ones. None if the typed one will."""
    start, end = names[0] if names[1:] else None, names[-1]
    if not _full_name(git, end).startswith(("HEAD", "refs/heads/", "refs/remotes/")):
        if tip != lookup(git, "HEAD"):
            return None
        end = "HEAD"
    if start and start != "HEAD" and _full_name(git, start):
        return None if end == names[-1] else f"{start}..{end}"
    return f"{base}..{end}" if base else None


def _full_name(git: Git, name: str) -> str:
    """The full ref name of a branch, a tag or HEAD. Empty for anything else."""
    return git.line(
        "rev-parse", "--verify", "--quiet", "--symbolic-full-name", name, ok=(0, 1, 128)
    )


def _behind_upstream(git: Git, start: str, end: str, *, tip: str) -> str | None:
    branch = _full_name(git, start)
    if not branch.startswith("refs/heads/") or branch == _full_name(git, end):
        return None
    upstream = git.line("for-each-ref", "--format=%(upstream:short)", branch)
    if not (lookup(git, upstream) and (behind := _count(git, f"{branch}..{upstream}"))):
        return None
    message = f"{start} is {behind} commit{'' if behind == 1 else 's'} behind {upstream}."
    if theirs := _count(git, tip, f"^{branch}") - _count(git, tip, f"^{branch}", f"^{upstream}"):
        message += f" This range holds {theirs} of them; {upstream}..{end} holds none."
    return message


def _count(git: Git, *commits: str) -> int:
    return int(git.line("rev-list", "--count", *commits, "--"))
