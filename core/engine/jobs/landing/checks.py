"""Chooses the checks of a landing: each run's own, and those of runs that landed before it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.base.structs import replace
from routedeck.core.changes.git.command import Git
from routedeck.core.changes.snapshots.state import StateStore
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.uninterrupted import in_thread
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.landing.entry import Entry
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.model.records.runs import Run

_MAX_COMMITS = 200


def read_commands(services: JobServices, entry: Entry, caller: Caller) -> None:
    """Gives the entry its run's checks, or else its project's."""
    run = entry.run
    project = services.dispatcher.project_of(run.scope, caller)
    if run.check_commands is None:
        entry.checks = project.commands("check")
    else:
        entry.checks = services.runs.checks.commands_of(run, "check_commands", caller)
    entry.setup = project.commands("setup") if entry.checks else ()


async def landed_since(
    services: JobServices, entries: Sequence[Entry], git: Git, tip: str, caller: Caller
) -> list[Entry]:
    """The runs that have landed since these began, and whose checks they have not met."""

    def unseen_commits() -> list[str]:
        commits: list[str] = []
        for base in {services.workspace(entry.run, caller).base_commit for entry in entries} - {
            tip
        }:
            listing = ("rev-list", f"--max-count={_MAX_COMMITS}", "--ignore-missing", tip)
            commits += git.line(*listing, *([f"^{base}"] if base else [])).split()
        return commits

    if not (tip and (commits := await in_thread(unseen_commits))):
        return []
    journal, earlier = services.journal, []
    clause = "json_extract(facts, '$.commit') IN (SELECT value FROM json_each(?))"
    for run in list(journal.select(Run, clause, [json.dumps(commits)], skip=BULKY_FIELDS)):
        if journal.latest_of_thread(run) == run.id and not run.forgotten:
            with suppress(Problem):  # A masked command's original may be gone.
                read_commands(services, entry := Entry(run.thread_id, run, ""), caller)
                entry.run = await in_thread(_in_checkout, services, run, git.folder)
                earlier.append(entry)
    return earlier


def _in_checkout(services: JobServices, run: Run, root: Path) -> Run:
    """The run with its folder under `root`. It may have landed from another git worktree."""
    own = StateStore(services.home.changes_folder(run.thread_id), None).state.repo_root
    cwd = Path(run.scope.cwd).resolve()
    top = next((one for one in (own, root) if cwd.is_relative_to(one)), cwd)
    return replace(run, scope=replace(run.scope, cwd=str(root / cwd.relative_to(top))))
