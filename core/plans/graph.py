"""Computes the dependencies between a plan's stages."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from routedeck.core.plans.spec import Stage

Needs = Mapping[str, Sequence[str]]


def needs_of(stages: Sequence[Stage]) -> dict[str, tuple[str, ...]]:
    """Return each stage's dependencies, with the default filled in and unknown names left out.

    By default a branch follows its router, and any other stage the one before it. If that one is
    a branch, the stage follows all its siblings, since any of them may be the one that runs.
    """
    names = {stage.name for stage in stages}
    routers = {branch: stage for stage in stages for branch in stage.branches or ()}
    needs: dict[str, tuple[str, ...]] = {}
    before: tuple[str, ...] = ()
    for stage in stages:
        router = routers.get(stage.name)
        named = stage.depends_on
        if named is None:
            named = (router.name,) if router else before
        needs[stage.name] = tuple(name for name in dict.fromkeys(named) if name in names)
        before = (router and router.branches) or (stage.name,)
    return needs


def cycles_in(needs: Needs) -> list[list[str]]:
    """Return disjoint cycles. Each name depends on the next, and the last repeats the first."""
    left, cycles = dict(needs), []
    while True:
        try:
            TopologicalSorter(left).prepare()
        except CycleError as error:
            cycles.append(error.args[1][::-1])
            left = {name: after for name, after in left.items() if name not in cycles[-1]}
        else:
            return cycles


def in_order(needs: Needs) -> list[str]:
    """Return the stages as written, but each after its dependencies. A cycle is cut."""
    ordered: dict[str, None] = {}
    entered: set[str] = set()
    stack = [(name, False) for name in reversed(list(needs))]
    while stack:
        name, ready = stack.pop()
        if ready:
            ordered[name] = None
        elif name not in entered:
            entered.add(name)
            stack += [(name, True), *((need, False) for need in reversed(needs[name]))]
    return list(ordered)
