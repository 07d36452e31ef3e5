"""The branch that commits land on, and where it is checked out."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.changes.git.command import Git
from routedeck.core.changes.git.repository import Repository

HEADS = "refs/heads/"
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class Target(Struct, frozen=True):
    name: str
    base: str | None = None
    """For a new branch, the branch that it starts from, if any."""
    start: str = ""
    """For a new branch, the commit that it starts from."""

    @property
    def ref(self) -> str:
        return HEADS + self.name


def choose_target(git: Git, onto: str | None, new: str | None) -> Target:
    """The branch named `new`, which starts from `onto`. Without it, `onto` or the current one."""
    for name in (onto, new):
        if name is not None and not _is_branch_name(git, name):
            raise BadInput("INVALID_INPUT", f'"{name}" cannot be the name of a branch.')
    current = current_branch(git)
    if onto and onto != current and not tip_of(git, HEADS + onto):
        hint = Hint.of("To make it, give ", option("branch", onto), " instead.")
        raise Refusal("UNKNOWN_BRANCH", f"There is no branch {onto}.", hint)
    base = onto or current
    if new:
        if new == current or tip_of(git, HEADS + new):
            hint = Hint.of("To add to it, give ", option("onto", new), " instead.")
            raise Refusal("BRANCH_EXISTS", f"The branch {new} exists already.", hint)
        return Target(new, base, tip_of(git, HEADS + base if base else "HEAD"))
    if base is None:
        _check_no_operation(Repository(git.folder, git.env))
        hint = Hint.of("Give ", option("onto", None), " or ", option("branch", None), ".")
        raise Refusal("DETACHED_HEAD", "No branch is checked out.", hint)
    return Target(base)


def current_branch(git: Git) -> str | None:
    return git.line("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix(HEADS) or None


def tip_of(git: Git, ref: str) -> str:
    """The commit of a ref. Empty if it has none."""
    return git.line("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}", ok=(0, 1))


def is_on_branch(folder: Path, env: Mapping[str, str], commit: str, branch: str) -> bool:
    asking = ("merge-base", "--is-ancestor", commit, HEADS + branch)
    return not Git(folder, env).call(*asking, ok=(0, 1, 128))[0]


def checkout_of(git: Git, target: Target) -> Path | None:
    """The folder that has the branch checked out. Refuses during a merge or a rebase of it."""
    found = None
    for entry in git.run("worktree", "list", "--porcelain").split(b"\n\n")[:-1]:
        first, *lines = os.fsdecode(entry).split("\n")
        folder = Path(first.removeprefix("worktree ")).resolve()
        if not (folder / ".git").exists():
            continue
        repository = Repository(folder, git.env)
        if f"branch {target.ref}" in lines or (
            "detached" in lines and _rebases(repository, target)
        ):
            _check_no_operation(repository)
            found = found or folder
    if not found and current_branch(git) == target.name:
        # git lists a submodule's checkout under its git folder.
        _check_no_operation(Repository(git.folder, git.env))
        return git.folder
    return found


def _rebases(repository: Repository, target: Target) -> bool:
    names = (repository.path(f"{kind}/head-name") for kind in ("rebase-merge", "rebase-apply"))
    return any(p.is_file() and os.fsdecode(p.read_bytes()).strip() == target.ref for p in names)


def _check_no_operation(repository: Repository) -> None:
    own = Path(repository.git.line("rev-parse", "--absolute-git-dir"))
    for marker, operation in _OPERATIONS.items():
        if (own / marker).exists():
            message = f"A {operation} is under way in {repository.root}."
            raise Refusal("GIT_BUSY", message, "Finish it or abort it, then land again.")


def _is_branch_name(git: Git, name: str) -> bool:
    if name.startswith("-") or name in ("HEAD", "@") or "\0" in name:
        return False
    return not git.call("check-ref-format", HEADS + name, ok=(0, 1))[0]
