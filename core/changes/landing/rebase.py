"""Moves a run's worktree onto a newer commit, so that its author can fix what clashes there."""

from routedeck.core.changes import record_turn
from routedeck.core.changes.copies import git_folder
from routedeck.core.changes.git.command import Git
from routedeck.core.changes.git.ignore_rules import matched
from routedeck.core.changes.git.repository import Repository
from routedeck.core.changes.landing.merge import change_of, merge_onto, with_markers
from routedeck.core.changes.snapshots.edits import FileEdit, net_edits
from routedeck.core.changes.snapshots.file_applier import FileApplier, back_up_large
from routedeck.core.changes.snapshots.state import StateStore


def rebase_worktree(store: StateStore, commit: str) -> list[bytes]:
    """Starts the run's diff anew from this commit. Returns the files with conflicts."""
    whole = net_edits(change_of(store, store.objects))
    back_up_large(store.worktree, {name: edit.after for name, edit in whole.items()}, store.large)
    store.state.rebasing_onto = commit
    store.save()
    return finish_rebase(store)


def take_over(store: StateStore, work: StateStore, commit: str) -> list[bytes]:
    """Gives a new worktree the change of another work, on this commit. Returns the conflicts."""
    steps = change_of(work, store.objects)
    store.state.first = len(store.state.turns)
    for step in range(max(map(len, steps.values()), default=0)):
        store.state.turns.append({n: edits[step] for n, edits in steps.items() if edits[step:]})
    last = {name: edit.after for name, edit in net_edits(steps).items()}
    back_up_large(work.work_root, last, store.large)
    return rebase_worktree(store, commit)


def finish_rebase(store: StateStore) -> list[bytes]:
    """Does the rebase that the state names, if any. It can be repeated after an interruption."""
    state, snapshot = store.state, store.snapshot
    if not (commit := state.rebasing_onto):
        return []
    steps = change_of(store, store.objects)
    whole = net_edits(steps)
    writer = FileApplier(store.worktree, store.objects, (), store.large)
    git = Git.at_root(store.worktree, store.env)
    git = git.with_settings(git_folder.lfs_settings(Repository(state.repo_root, store.env)))
    ignored = matched(git, [name for name, edit in whole.items() if edit.after])
    # An ignored file gets its old version back, since the commit has none to merge with.
    writer.write({n: FileEdit(None, whole[n].before if n in ignored else None) for n in whole})
    # A git that was killed with the engine leaves this behind.
    (store.worktree / ".git/index.lock").unlink(missing_ok=True)
    git.run("checkout", "--quiet", "--force", "--no-recurse-submodules", "--detach", commit)
    store.snapshotter().refresh_all(snapshot)
    snapshot.context.head = commit

    edits, conflicts = merge_onto(steps, writer)
    present = writer.present({name: whole[name] for name in conflicts})
    leaving = {name for name, edit in edits.items() if not edit.after}
    for name in conflicts:
        if not writer.is_blocked(name, leaving):
            edits[name] = with_markers(whole[name], present.get(name), store.objects)
    writer.write(edits)
    state.first, state.rebasing_onto = len(state.turns), ""
    record_turn.close_turn(store, store.snapshotter().refresh_files(snapshot, edits))
    return conflicts
