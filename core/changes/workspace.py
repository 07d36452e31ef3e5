"""One line of writing work: what its turns changed, and what became of that."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from routedeck.core.changes import diffs, edits, snapshots, worktree
from routedeck.core.changes.diffs import Change, Report
from routedeck.core.changes.edits import Steps, Turn
from routedeck.core.changes.git import at, git_variables, required_root
from routedeck.core.changes.listing import Repository, parents
from routedeck.core.changes.objects import Entry, Objects, Unwritten
from routedeck.core.changes.snapshots import HELD_LIMIT, READ_LIMIT, Snapshot
from routedeck.core.changes.stamps import differing, file_digest, stamp, stamped
from routedeck.core.changes.store import Fate, State, Store
from routedeck.core.changes.writing import Writer, refusal
from routedeck.core.problems import BadInput, Refusal
from routedeck.core.umask import umask_in


class Workspace:
    def __init__(self, store: Path, env: Mapping[str, str] | None = None) -> None:
        self._store = Store(store)
        self._given = env
        self._ending: tuple[Snapshot, Unwritten] | None = None

    @property
    def begun(self) -> bool:
        return bool(self._state().root)

    @property
    def fate(self) -> Fate | None:
        return self._state().fate

    @property
    def worktree(self) -> Path | None:
        """Its top folder, while it exists."""
        return self._store.worktree if self._store.worktree.is_dir() else None

    def begin(self, folder: Path) -> None:
        """Starts a turn. One that was never ended goes on."""
        with self._store.locked():
            state = self._state()
            root = (
                self._next_place(state) if state.root else required_root(folder, self._env(state))
            )
            here = folder.resolve()
            if not here.is_relative_to(root) or (
                here.is_relative_to(self._store.folder) and root != self.worktree
            ):
                raise Refusal(
                    "WRONG_FOLDER", f"This work goes on in {root}.", "Start a new run for others."
                )
            if state.turn_open:
                return
            self._roll_back(state)
            top = self._adopt(state, root)
            if state.fate in ("undone", "discarded"):
                state.first = len(state.turns)
            if state.fate:
                state.isolated, state.fate = False, None
            self._store.save("snapshot", self._opening(state, top, folder))
            state.turn_open = True
            self._store.save("state", state)

    def end(self) -> None:
        """Records the open turn, and rolls back an apply or undo that was cut short."""
        state = self._state()
        if state.turn_open or state.writing:
            with self._between_turns():
                pass

    def hold_ending(self) -> None:
        """After `end` has failed: writes nothing, and has a later `end` see the files as now."""
        state = self._state()
        if state.turn_open:
            held = Unwritten(self._objects(state))
            before = self._store.load("snapshot", Snapshot)
            self._ending = self._closing(state, before, held, HELD_LIMIT), held

    def change(self, since: str | None = None) -> Change:
        """What the ended turns changed: all of them, or those after an earlier change's mark."""
        state = self._state()
        first = state.first
        if since is not None:
            counts = reversed(range(len(state.turns) + 1))
            first = next((n for n in counts if state.mark(n) == since), -1)
            if first < 0:
                raise BadInput("UNKNOWN_MARK", f"{since!r} is no mark of this work.")
        report = Report(state.home)
        if state.turns[first:]:
            with self._objects(state).scratch() as scratch:
                report.include(edits.total(state.turns[first:], scratch), scratch)
        return report.change(state.mark())

    def patch(self) -> bytes:
        """For `git apply` at the top of the repository."""
        state = self._state()
        if not state.turns:
            return b""
        with self._objects(state).scratch() as scratch:
            whole = edits.ends(edits.total(state.standing, scratch))
            if lost := [name for name, edit in whole.items() if not edit.kept]:
                message = "A patch would be incomplete, because no copy was kept of {}."
                raise refusal("CONTENT_NOT_KEPT", message, "Read the diff.", state.home, lost)
            return diffs.patch(whole, scratch)

    def stamp(self) -> dict[str, str]:
        state = self._state()
        if not state.turns:
            return {}
        with self._objects(state).scratch() as scratch:
            names = edits.total(state.standing, scratch)
        return stamp(at(self._place(state), name) for name in names)

    def changed_since(self, stamp: Mapping[str, str]) -> list[str]:
        """Follows files from the worktree to the user's folder. Runs no git."""
        state = self._state()
        digests = []
        for path, was in stamped(stamp):
            if path.is_relative_to(self._store.worktree):
                name = bytes(path.relative_to(self._store.worktree))
                applied, landed = state.merged.get(name, ("", ""))
                path, was = at(self._place(state), name), landed if was == applied else was
            digests.append((path, was))
        return differing(digests)

    def undo(self) -> None:
        with self._between_turns() as state:
            steps = edits.total(state.landed, self._objects(state))
            if not steps:
                hint = "Discard the worktree instead." if self.worktree else None
                raise Refusal("NOTHING_TO_UNDO", "None of this work is in your files.", hint)
            back = {name: [edit.reverse() for edit in made[::-1]] for name, made in steps.items()}
            self._write(state, back)
            state.landed, state.fate = [], "undone"
            self._store.save("state", state)

    def make_worktree(self, folder: Path) -> Path:
        with self._store.locked():
            state = self._state()
            env = self._env(state)
            root = required_root(folder, env)
            place = self._store.worktree / folder.resolve().relative_to(root)
            if not state.root:
                top = self._adopt(state, root)
                worktree.remove(self._store.worktree)
                files = self._opening(state, top, folder)
                known = worktree.copy(top, files, self._store.worktree, env)
                state.isolated = True
                start = snapshots.take(self._top(state), self._objects(state), known, files.files)
                self._store.save("start", start)
                self._store.save("snapshot", start)
                self._store.save("state", state)
            elif not (state.isolated and not state.fate and root == state.home):
                raise Refusal(
                    "ALREADY_BEGUN", "This work has begun elsewhere.", "Start a new run for it."
                )
            place.mkdir(parents=True, exist_ok=True)
            return place

    def apply(self) -> list[str]:
        """Removes the worktree too, unless it holds unrecorded work: those files are returned."""
        with self._between_turns() as state:
            _need_worktree(state)
            steps = edits.total(state.turns, self._objects(state))
            stray = self._unrecorded(state)
            if state.fate != "applied":
                state.landed = [self._write(state, steps)]
                source, objects = self._store.worktree, self._objects(state)
                whole = edits.ends(steps)
                there = Writer(source, objects, ()).present(whole)
                state.merged |= {
                    name: (file_digest(at(source, name)), file_digest(at(state.home, name)))
                    for name, edit in whole.items()
                    if there.get(name) == edit.after and name not in stray
                }
                state.fate = "applied"
                self._store.save("state", state)
            if not stray:
                self._retire(state)
            return [str(at(self._store.worktree, name)) for name in stray]

    def discard(self, *, force: bool = False) -> None:
        """Removes the worktree with its ignored files. Only `force` removes unrecorded work."""
        with self._between_turns() as state:
            if not self.worktree:
                _need_worktree(state)
            if not force and (stray := self._unrecorded(state)):
                raise refusal(
                    "UNRECORDED_WORK",
                    "The worktree holds edits that no turn made, in {}.",
                    f"Save what you need from {self.worktree}, then discard it with --force.",
                    self._store.worktree,
                    stray,
                )
            if state.isolated and not state.fate:
                state.fate = "discarded"
                self._store.save("state", state)
            self._retire(state)

    def _state(self) -> State:
        return self._store.load("state", State)

    def _env(self, state: State) -> dict[str, str]:
        if state.variables and "PATH" not in (self._given or ()):
            return {os.fsdecode(key): os.fsdecode(text) for key, text in state.variables.items()}
        return git_variables(self._given)

    def _objects(self, state: State) -> Objects:
        return Objects(self._store.objects, self._env(state), state.hash_name)

    def _place(self, state: State) -> Path:
        """Where the changed files are now."""
        away = state.isolated and state.fate in (None, "discarded")
        return self._store.worktree if away else state.home

    def _next_place(self, state: State) -> Path:
        return state.home if state.fate else self._place(state)

    def _top(self, state: State) -> Repository:
        return Repository(self._next_place(state), self._env(state))

    def _adopt(self, state: State, root: Path) -> Repository:
        env = self._env(state)
        top = Repository(root, env)
        state.variables = {os.fsencode(key): os.fsencode(text) for key, text in env.items()}
        if not state.root:
            state.root, state.hash_name = bytes(root), top.hash_name
        self._objects(state).create()
        return top

    def _opening(self, state: State, top: Repository, folder: Path) -> Snapshot:
        objects = self._objects(state)
        known = self._store.load("snapshot", Snapshot)
        if not state.isolated:
            known = snapshots.known(top, objects, known)
        snapshot = snapshots.take(top, objects, known, state.touched)
        inside = bytes(folder.resolve().relative_to(top.root))
        folders = {inside, *parents(inside)}
        for member in top.family():
            ignored = member.ignored()
            snapshot.ignored.update(member.prefix + name for name in ignored)
            folders.update(member.prefix + name for name in member.untracked_folders(ignored))
        if not state.isolated:
            made = {parent for turn in state.landed for name in turn for parent in parents(name)}
            state.folders |= folders - made
        return snapshot

    @contextmanager
    def _between_turns(self) -> Iterator[State]:
        with self._store.locked():
            state = self._state()
            self._roll_back(state)
            if state.turn_open:
                self._close_turn(state)
            yield state

    def _closing(self, state: State, before: Snapshot, objects: Objects, budget: int) -> Snapshot:
        top = self._top(state)
        if not top.root.is_dir():
            return before
        # Whether a file counts is settled when the turn begins, whatever the child ignores.
        return snapshots.take(top, objects, before, before.files, before.ignored, budget)

    def _close_turn(self, state: State) -> None:
        objects, before = self._objects(state), self._store.load("snapshot", Snapshot)
        if self._ending:
            after, held = self._ending
            with objects.adding() as add:
                for content in held.contents:
                    add(content)
        else:
            after = self._closing(state, before, objects, READ_LIMIT)
        if turn := edits.secured(edits.between(before.files, after.files), before, objects):
            state.turns.append(turn)
            if not state.isolated:
                state.landed.append(turn)
        state.turn_open = False
        self._store.save("state", state)
        self._ending = None
        self._store.save("snapshot", after)

    def _write(self, state: State, steps: Steps) -> Turn:
        umask = umask_in(self._given or {})
        writer = Writer(state.home, self._objects(state), state.folders, self.worktree, umask)
        plan = state.writing = writer.plan(steps)
        self._store.save("state", state)
        writer.write(plan)
        state.writing = {}
        return plan

    def _roll_back(self, state: State) -> None:
        if state.writing:
            Writer(state.home, self._objects(state), state.folders).roll_back(state.writing)
            state.writing = {}
            self._store.save("state", state)

    def _unrecorded(self, state: State) -> list[bytes]:
        """The files of the worktree whose content the turns do not account for."""
        if not self.worktree:
            return []
        start = self._store.load("start", Snapshot).files
        expected: dict[bytes, Entry | None] = dict(start)
        for turn in state.turns:
            for name, edit in turn.items():
                if expected.get(name) == edit.before:
                    expected[name] = edit.after
        top = Repository(self.worktree, self._env(state))
        known = self._store.load("snapshot", Snapshot)
        now = snapshots.take(top, self._objects(state), known, expected).files
        return sorted(name for name, entry in now.items() if entry != expected.get(name))

    def _retire(self, state: State) -> None:
        if self.worktree:
            worktree.retire(Repository(self.worktree, self._env(state)), self._store.archive)


def _need_worktree(state: State) -> None:
    if not state.isolated:
        raise Refusal(
            "NO_WORKTREE", "This work has no worktree.", "Its changes are in your files already."
        )
