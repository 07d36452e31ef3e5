"""Random edits by user and child, between undo, apply and discard, never lose the user's work."""

import contextlib
import itertools
import tempfile

from hypothesis import example, given, settings
from hypothesis import strategies as st

from routedeck.core.base.errors import Refusal
from routedeck.core.changes.prune import prune_all
from routedeck.core.changes.snapshots.state import StateStore
from tests.core.changes.repos import Repo, on_disk, write

TRACKED, UNTRACKED, IGNORED = ["t1", "src/t2"], ["u1", "new/u2"], [".env", "build/i2"]
NAMES = st.sampled_from([*TRACKED, *UNTRACKED, *IGNORED])
EDITS = st.dictionaries(NAMES, st.sampled_from(["write", "write", "delete"]), max_size=2)
IN_A_TURN = st.one_of(
    st.tuples(st.sampled_from(["user", "tool"]), EDITS, st.just({})),
    st.tuples(st.just("command"), EDITS, EDITS),
)
STEPS = st.one_of(
    st.tuples(st.just("turn"), st.lists(IN_A_TURN, min_size=1, max_size=4)),
    st.tuples(st.sampled_from(["user", "by hand"]), EDITS),
    st.tuples(st.sampled_from(["undo", "apply", "discard"]), st.none()),
)


class Scene:
    def __init__(self, base, isolated):
        self.repo = repo = Repo(base)
        self._numbers = itertools.count()
        self.owed = {}
        """By path, what the user wrote there and has not replaced or deleted since."""
        self.users_alone = set()
        """The names that nothing of the child's can have touched since the user wrote them."""
        self.childs = set()
        self.user(dict.fromkeys([*TRACKED, UNTRACKED[0], *IGNORED], "write"))
        write(repo.root, {".gitignore": ".env\nbuild/\n"})
        repo.git("add", ".gitignore", *TRACKED)
        repo.git("commit", "-m", "Start")
        if isolated:
            repo.work.make_worktree(repo.root)

    @property
    def place(self):
        return self.repo.work.worktree or self.repo.root

    def edit(self, root, edits, who):
        for name, action in edits.items():
            if action == "write":
                write(root, {name: f"{who} {next(self._numbers)}\n"})
            else:
                (root / name).unlink(missing_ok=True)

    def user(self, edits, root=None):
        root = root or self.repo.root
        for name in edits:
            path = root / name
            if path.exists():
                self.owed.get(path, set()).discard(path.read_bytes())
        self.edit(root, edits, "user")
        for name in edits:
            if (root / name).exists():
                self.owed.setdefault(root / name, set()).add((root / name).read_bytes())
                if root == self.repo.root and name not in self.childs:
                    self.users_alone.add(name)

    def child(self, edits):
        self.edit(self.place, edits, "child")
        self.childs |= edits.keys()
        self.users_alone -= edits.keys()

    def by_hand(self, edits):
        if place := self.repo.work.worktree:
            self.user(edits, place)
            self.childs |= edits.keys()
            self.users_alone -= edits.keys()

    def turn(self, steps):
        work = self.repo.work
        work.begin(self.place, observed=True)
        for kind, edits, meanwhile in steps:
            if kind == "user":
                self.user(edits)
            elif kind == "tool":
                paths = [self.place / name for name in edits]
                work.before_write(paths)
                self.child(edits)
                work.wrote(paths)
            else:
                work.commands_started()
                self.child(edits)
                self.user(meanwhile)
                self.childs |= meanwhile.keys()
                self.users_alone -= meanwhile.keys()
                work.commands_ended()
        work.end()

    def dispose(self, how):
        repo = self.repo
        before = on_disk(repo.root)
        try:
            {"undo": repo.work.undo, "apply": repo.work.apply}.get(how, self._discard)()
        except Refusal:
            assert on_disk(repo.root) == before
            return
        after = on_disk(repo.root)
        assert all(after.get(name) == before.get(name) for name in self.users_alone)
        if how == "discard":
            assert after == before
        if how == "undo":
            repo.work.apply()
            assert on_disk(repo.root) == before
            with contextlib.suppress(Refusal):
                repo.work.undo()
            assert on_disk(repo.root) == after

    def _discard(self):
        self.repo.work.discard(force=True)

    def lost(self):
        """What is neither in a file, nor in the store after all that is unused has left it."""
        repo = self.repo
        in_files = {content for _, content, _ in on_disk(repo.root).values()}
        wanted = set().union(*self.owed.values()) - in_files
        if wanted and repo.store.exists():
            prune_all(repo.store.parent)
            wanted -= {content for _, content, _ in on_disk(repo.store).values()}
            objects = StateStore(repo.store, repo.env).objects
            wanted = {text for text in wanted if objects.content(objects.id_of(text)) != text}
        return wanted


@settings(max_examples=max(25, settings().max_examples // 4))
@example(True, [], [("by hand", {"t1": "write"}), ("turn", [("command", {"t1": "write"}, {})])])
@given(st.booleans(), st.lists(IN_A_TURN, min_size=1, max_size=4), st.lists(STEPS, max_size=6))
def test_no_content_of_the_users_is_beyond_recovery(isolated, first_turn, steps):
    with tempfile.TemporaryDirectory() as base:
        scene = Scene(base, isolated)
        for kind, argument in [("turn", first_turn), *steps]:
            if kind in ("undo", "apply", "discard"):
                scene.dispose(kind)
            else:
                {"turn": scene.turn, "user": scene.user, "by hand": scene.by_hand}[kind](argument)
            assert not scene.lost()
