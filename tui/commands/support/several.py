"""Runs a command for each of several ids."""

from collections.abc import Callable, Sequence

from routedeck.core.base.errors import Problem
from routedeck.tui.commands.support.command import INTERRUPTED
from routedeck.tui.terminal import output


def for_each(
    names: Sequence[str],
    act: Callable[[str], int | None],
    *,
    as_json: bool,
) -> int:
    """Act on each in order, whatever became of the one before. Returns the highest exit status."""
    if len(names) == 1:
        return act(names[0]) or 0
    status = 0
    with output.json_array(enabled=as_json):
        for name in dict.fromkeys(names):
            try:
                status = max(status, act(name) or 0)
            except Problem as problem:
                status = max(status, problem.exit_status)
                if as_json:
                    output.print_json({"id": name, **problem.as_dict()})
                else:
                    message = f"{name}: {problem.message}" * (name not in problem.message)
                    named = Problem(problem.reason, message or problem.message, problem.advice)
                    output.print_problem(named)
            if status == INTERRUPTED:
                break
    return status
