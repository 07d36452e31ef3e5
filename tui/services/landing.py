"""Reads what the operator is offered at a landing: the message, and other runs to queue."""

from pathlib import Path

from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Fix
from routedeck.core.changes.git.command import Git, required_root
from routedeck.core.changes.git.environment import git_variables
from routedeck.core.changes.landing.branch import choose_target
from routedeck.core.config.project_file import checkout_top
from routedeck.core.journal.repairs import first_run_to_land
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.commit_message import default_message
from routedeck.core.views.hosts.calls import on_its_host
from routedeck.core.views.rows import RunRow
from routedeck.tui.services.context import OperatorContext


@on_its_host("previews")
def proposed_message(context: OperatorContext, name: str) -> str:
    context.views.version()
    if run := context.journal.get(Run, context.journal.changes_named(name)):
        return default_message(first_run_to_land(context.journal, run))
    raise BadInput("UNKNOWN_ASSIGNMENT", f'routedeck has started no run "{name}".', Fix("runs"))


@on_its_host("previews")
def other_ready_runs(context: OperatorContext, run: RunRow) -> list[RunRow]:
    """The runs that wait in a worktree of the same repository and can land, oldest first."""
    journal, top = context.journal, checkout_top(Path(run.cwd or ""))
    own = first_run_to_land(journal, journal.require(Run, run.id)).id
    ready = {}
    for worktree in context.home.changes_folder("").glob("*/worktree"):
        row = context.views.latest_work(worktree.parent.name)
        if not (row and row.status == "done" and "land" in row.actions):
            continue
        if not (row.not_ready or row.held_back) and checkout_top(Path(row.cwd or "")) == top:
            first = first_run_to_land(journal, journal.require(Run, row.id))
            # Of a race's attempts only one can land, and the operator chooses it.
            if first.id != own and not first.race:
                ready[first.created_at, first.id] = row
    return [ready[key] for key in sorted(ready)]


@on_its_host("previews")
def target_branch(context: OperatorContext, folder: str, onto: str | None, new: str | None) -> str:
    env = git_variables(context.env)
    return choose_target(Git(required_root(Path(folder), env), env), onto, new).name
