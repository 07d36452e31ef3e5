"""Merges the changes of a plan's stages into the plan's worktree, and takes them out again.

A stage's worktree is first brought up to the plan's files. Its checks then run on the merged
result, and the plan gets exactly those files. Every method blocks, and can be repeated after an
interruption.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from routedeck.core.base.errors import Refusal
from routedeck.core.base.umask import umask_in
from routedeck.core.changes import apply, record_turn
from routedeck.core.changes.landing.merge import OURS_LABEL, change_of, merge_onto, with_markers
from routedeck.core.changes.snapshots.edits import FileEdit, TurnEdits, combine, net_edits
from routedeck.core.changes.snapshots.file_applier import FileApplier, refusal
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.changes.tracker import ChangeTracker

_MARKER = f"<<<<<<< {OURS_LABEL}".encode()


class CaughtUp(NamedTuple):
    base: int
    """Identifies the plan's files that the stage now builds on."""
    conflicts: list[str]
    """The files that did not merge with those. After further edits, only the marked ones."""
    marked: list[str]
    """The files that hold conflict markers now."""


class PlanWork:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        """`folder` is that of the plan's `ChangeTracker`. Stages are named by their thread ids."""
        self._folder, self._env = folder.resolve(), env

    @property
    def stages(self) -> list[str]:
        """The stages whose changes it holds, in the order of their merges."""
        return list(StateStore(self._folder, self._env).state.merged_stages)

    def has_other_edits(self) -> bool:
        """Whether it holds more than its stages' changes, such as edits by hand."""
        store = StateStore(self._folder, self._env)
        stages = [store.state.turns[turn] for turn in store.state.merged_stages.values()]
        with store.objects.scratch() as scratch:
            whole = net_edits(combine(store.state.active_turns, scratch))
            return whole != net_edits(combine(stages, scratch))

    def catch_up(self, name: str) -> CaughtUp:
        """Moves a stage's change onto the plan's current files, with markers where it conflicts."""
        with self._opened(name) as stage, self._opened(self._folder.name) as plan:
            state = stage.state
            # Markers must go first, or another merge would nest them.
            if state.plan_turns != len(plan.state.turns) and not _marked(stage):
                _rebase(stage, plan)
            marked, is_untouched = _shown(_marked(stage)), len(state.active_turns) == 1
            conflicts = _shown(state.conflicts) if is_untouched else marked
            return CaughtUp(state.plan_turns, conflicts, marked)

    def add(self, name: str, snapshot: str | None) -> bool:
        """Writes a stage's change. False unless it is still this snapshot, and caught up."""
        with self._opened(name) as stage, self._opened(self._folder.name) as plan:
            turns = len(plan.state.turns)
            if (stage.state.plan_turns, stage.state.snapshot_id()) != (turns, snapshot):
                return False
            writer = _writer(plan, stage)
            edits = writer.plan(change_of(stage, plan.objects))
            _write(plan, writer, edits)
            plan.state.merged_stages[name] = turns
            _record(plan, edits, edits)
            return True

    def release(self, name: str) -> list[str]:
        """Removes the worktree of a stage that was added. Returns the files moved to `kept`."""
        with self._opened(name) as stage:
            return apply.mark_merged(stage)

    def take_out(self, name: str) -> str | None:
        """Reverts a stage's change, or returns a later stage that must be taken out first."""
        with self._opened(self._folder.name) as plan:
            state, writer = plan.state, _writer(plan)
            turn = state.merged_stages[name]
            back = {file: [edit.reverse()] for file, edit in state.turns[turn].items()}
            edits, conflicts = merge_onto(back, writer)
            if conflicts:
                for later, its_turn in reversed(state.merged_stages.items()):
                    if its_turn > turn and state.turns[its_turn].keys() & conflicts:
                        return later
                message = "Edits by hand in the plan's worktree build on an outdated stage, in {}."
                raise refusal("CONFLICT", message, None, plan.worktree, conflicts)
            _write(plan, writer, edits)
            del state.merged_stages[name]
            _record(plan, edits, edits)
            return None

    @contextmanager
    def _opened(self, name: str) -> Iterator[StateStore]:
        with ChangeTracker(self._folder.with_name(name), self._env).between_turns() as store:
            if store.state.in_worktree and not store.worktree.is_dir():
                raise Refusal("WORKTREE_GONE", f"The worktree of {name} is gone.")
            record_turn.record_manual_edits(store)
            yield store


def _rebase(stage: StateStore, plan: StateStore) -> None:
    steps = change_of(stage, plan.objects)
    own = net_edits(steps)
    since = plan.state.turns[stage.state.plan_turns :]
    touched = {name: edit for turn in since for name, edit in turn.items()} | own
    source, writer = _writer(plan, stage), _writer(stage, plan)
    edits, conflicts = merge_onto(steps, source)
    base, now = source.present(touched), writer.present(touched)
    leaving = {name for name, edit in edits.items() if not edit.after}
    for name in conflicts:
        if not source.is_blocked(name, leaving):
            edits[name] = with_markers(own[name], base.get(name), plan.objects)
    wanted = {name: edits[name].after if name in edits else base.get(name) for name in touched}
    changes = {n: FileEdit(now.get(n), new) for n, new in wanted.items() if new != now.get(n)}
    _write(stage, writer, changes)
    state = stage.state
    state.first, state.plan_turns = len(state.turns), len(plan.state.turns)
    state.conflicts = conflicts
    _record(stage, edits, changes)


def _marked(stage: StateStore) -> list[bytes]:
    whole = net_edits(change_of(stage, stage.objects)) if stage.state.conflicts else {}
    versions = ((name, whole[name].after) for name in stage.state.conflicts if name in whole)
    return [
        name
        for name, version in versions
        if version and version.oid and _MARKER in stage.objects.content(version.oid).splitlines()
    ]


def _writer(store: StateStore, *others: StateStore) -> FileApplier:
    sources, umask = [other.worktree for other in others], umask_in(store.given_env)
    return FileApplier(store.worktree, store.objects, (), store.large, sources, umask)


def _write(store: StateStore, writer: FileApplier, edits: TurnEdits) -> None:
    """Writes in the worktree. It is rolled back unless `_record` follows."""
    store.state.merging = edits
    store.save()
    writer.write(edits)


def _record(store: StateStore, turn: TurnEdits, written: Collection[bytes]) -> None:
    coverage = store.snapshot.coverage
    coverage.counted |= {*turn, *written}
    coverage.ignored -= coverage.counted
    store.snapshotter().refresh_files(store.snapshot, written)
    store.state.turns.append(turn)
    store.state.merging = {}
    store.save()


def _shown(names: list[bytes]) -> list[str]:
    return [name.decode(errors="replace") for name in names]
