"""The caps and the folders, with no engine around them."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from routedeck.core.base.errors import Refusal
from routedeck.core.engine.limits.scheduler import Scheduler

FOLDERS = [None, Path("/a"), Path("/a/x"), Path("/a/y"), Path("/ab")]


@dataclass(eq=False)
class Work:
    slots: Scheduler
    name: str
    backend: str = "one"
    folder: Path | None = None
    ancestors: tuple[str, ...] = ()
    awaited: "Work | None" = None
    _claim: ExitStack = field(default_factory=ExitStack)
    _offer: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self):
        claim = self.slots.claim(self.name, self.backend, self.ancestors, self.folder)
        self._granted = self._claim.enter_context(claim)

    @property
    def holds(self):
        return self._granted.is_set()

    def child(self, name, backend="one"):
        return Work(self.slots, name, backend, self.folder, (self.name, *self.ancestors))

    def wait_for(self, child):
        self.awaited = child
        self._offer.enter_context(self.slots.lend(self.name, to=child.name))

    def go_on(self):
        self.awaited = None
        self._offer.close()

    def end(self):
        self.go_on()
        self._claim.close()


def slots_with(total, **per_backend):
    slots = Scheduler()
    slots.set_caps(total, per_backend)
    return slots


backends = st.sampled_from(["one", "two"])
steps = st.tuples(
    st.sampled_from(["start", "start", "child", "awaited child", "end", "cancel"]),
    st.integers(0, 7),
    backends,
    st.sampled_from(FOLDERS),
)


@settings(max_examples=200)
@given(st.integers(1, 4), st.sampled_from([None, 1, 2]), st.lists(steps, min_size=10, max_size=40))
def test_caps_and_folders_hold_and_all_work_gets_its_turn(total, cap, script):
    slots, live = slots_with(total, one=cap, two=cap), []

    def working():
        return [one for one in live if one.holds and not one.awaited]

    def end(work):
        live.remove(work)
        work.end()
        for parent in live:
            if parent.awaited is work:
                parent.go_on()

    def check():
        assert len(working()) <= total
        if cap and not any(one.ancestors for one in started):
            assert all(sum(a.backend == b.backend for a in working()) <= cap for b in working())
        folders = [one.folder for one in working() if one.folder]
        assert not any(one.is_relative_to(other) for one, other in permutations(folders, 2))
        assert working() or not live, "nothing can go on"

    started = []
    for number, (step, at, backend, folder) in enumerate(script):
        queued = [one for one in live if not one.holds]
        if step == "start" or not live:
            started.append(Work(slots, str(number), backend, folder))
            live.append(started[-1])
        elif step == "cancel" and queued:
            end(queued[at % len(queued)])
        elif step in ("end", "cancel"):
            end(working()[at % len(working())])
        else:
            parent = working()[at % len(working())]
            started.append(child := parent.child(str(number), backend))
            live.append(child)
            if step == "awaited child":
                parent.wait_for(child)
        check()
    while live:
        end(working()[0])
        check()


def test_writers_in_subfolders_do_not_starve_one_that_wants_the_whole():
    slots = slots_with(8)
    left = Work(slots, "left", folder=Path("/a/x"))
    whole = Work(slots, "whole", folder=Path("/a"))
    right = Work(slots, "right", folder=Path("/a/y"))
    elsewhere = Work(slots, "elsewhere", folder=Path("/ab"))
    assert [one.holds for one in (whole, right, elsewhere)] == [False, False, True]
    left.end()
    assert (whole.holds, right.holds) == (True, False)


def test_a_folder_is_lent_only_to_the_child_that_is_waited_for():
    parent = Work(slots_with(8), "parent", folder=Path("/a"))
    other, awaited = parent.child("other"), parent.child("awaited")
    parent.wait_for(awaited)
    assert (other.holds, awaited.holds) == (False, True)
    awaited.end()
    assert not other.holds


def test_two_runs_may_each_wait_for_a_child_on_the_backend_of_the_other():
    slots = slots_with(8, one=1, two=1)
    first, second = Work(slots, "first", "one"), Work(slots, "second", "two")
    children = first.child("a", "two"), second.child("b", "one")
    first.wait_for(children[0])
    second.wait_for(children[1])
    assert all(child.holds for child in children)


def test_the_operator_is_refused_a_busy_folder_and_keeps_writers_out_of_a_free_one():
    slots = slots_with(1)
    writer = Work(slots, "writer", folder=Path("/a/x"))
    with pytest.raises(Refusal, match="writer is writing"), slots.lock_now("undo", Path("/a")):
        pass
    writer.end()
    with slots.lock_now("undo", Path("/a")):
        later, reader = Work(slots, "later", folder=Path("/a")), Work(slots, "reader")
        assert (later.holds, reader.holds) == (False, True)
