"""Closes the work that a dead engine left unfinished."""

import contextlib
import dataclasses
from functools import cache
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.base.system import real_path
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.config.backend_settings import ApiSettings
from routedeck.core.config.project_file import checkout_top, repository_of
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.originals import pending_prompts
from routedeck.core.engine.jobs.batch import close_batch
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.jobs.plan.decisions import close_execution
from routedeck.core.engine.jobs.race.job import close_race
from routedeck.core.engine.jobs.review.loop import close_review
from routedeck.core.engine.jobs.trial.job import close_trial
from routedeck.core.engine.jobs.trial.judge import remove_judging_copies
from routedeck.core.engine.runs.diff_recorder import end_turn, with_change
from routedeck.core.engine.runs.limit_handler import as_waiting
from routedeck.core.engine.runs.turn_end import (
    close_checks,
    close_turn,
    hold_unstarted,
)
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval
from routedeck.core.model.records.plans import Workflow
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.at_limit import awaits_engine
from routedeck.core.rules.turn_outcome import ENGINE_LOST


def recover_lost_work(journal: JournalWriter, home: Home) -> None:
    for run in journal.unfinished(Run):
        if run.state == "QUEUED":
            hold_unstarted(journal, run, Problem(ENGINE_LOST.reason, "The engine died."))
        elif run.check_state == "running":
            close_checks(journal, run, ENGINE_LOST)
        else:
            if run.scope.writes and home.changes_folder(run.thread_id).exists():
                change = None
                with contextlib.suppress(Problem, OSError):
                    change = end_turn(ChangeTracker(home.changes_folder(run.thread_id)))
                run = journal.change("run.changed", run, with_change(run, change))
            said = "".join(journal.texts(run.id, "text", run.turns))
            run = close_turn(journal, run, ENGINE_LOST, said, sent=True, used_tools=True)
            # The answer came from the transcript, so its masks are real.
            literal = tuple(name for name in run.literal_masks if name != "output")
            journal.change("run.changed", run, replace(run, literal_masks=literal))
    for review in journal.unfinished(Review):
        close_review(journal, review, "INTERRUPTED_UNKNOWN", ENGINE_LOST)
    for race in journal.unfinished(Race):
        close_race(journal, home, race, ENGINE_LOST)
    for trial in journal.unfinished(Trial):
        close_trial(journal, trial, ENGINE_LOST)
    remove_judging_copies(home)
    for batch in journal.unfinished(Batch):
        close_batch(journal, batch, cut_off=True)
    for workflow in journal.unfinished(Workflow):
        close_execution(journal, workflow, ENGINE_LOST.reason, ENGINE_LOST)
    for approval in journal.unfinished(Approval):
        journal.change("approval.withdrawn", approval, replace(approval, state="withdrawn"))
    journal.replace_runtime_rows("probing", [])
    journal.replace_runtime_rows("warm", [])


def waits_cut_off(journal: JournalWriter) -> list[str]:
    """The runs that were waiting for a limit's end when an earlier engine ended."""
    query = (
        "SELECT id FROM records WHERE kind = 'run' AND instr(facts, '\"limit\":{') ORDER BY rowid"
    )
    return journal.column(query)


def resume_waits(
    services: JobServices, names: list[str], operator: Caller, *, but: str | None
) -> list[str]:
    """Lets those runs wait again, in the operator's environment, since keys are never stored.

    Returns the one that is left out, and those that this environment cannot serve. The variables
    of a shell in another repository may be that project's own, so they serve none.
    """
    repository = cache(_repository_at)
    here = repository(operator.env.get("PWD"))
    journal, runs, catalog, left = services.journal, services.runs, None, []
    for name in names:
        if name == but:
            left.append(name)
            continue
        try:
            if name in runs.workers or not awaits_engine(run := runs.get_available(name)):
                continue
            if here not in (None, repository(run.scope.cwd)):
                left.append(name)
                continue
            choice = RouteQuery.of_run(catalog := catalog or operator.catalog(), run)
            backend = catalog.backends[choice.routes[0].backend]
            key = backend.api_key_env if isinstance(backend, ApiSettings) else None
            if key and not operator.env.get(key):
                raise Problem("KEY_MISSING", f"The variable {key} is not set.")
            pending_prompts(journal, run)
            services.dispatcher.check_originals(run)
        except Problem:
            left.append(name)
            continue
        caller = dataclasses.replace(operator, origin=run.origin, notify=lambda _notice: None)
        with journal.transaction():
            worker = runs.create_worker(run, caller, choice)
            # It had chosen to wait, if only as a step of a job that is gone now.
            asks = (run.on_limit or catalog.limits.on_limit) == "ask"
            run = replace(run, on_limit="wait" if asks else run.on_limit)
            assert run.limit
            worker.change("run.continued", as_waiting(run, run.limit))
        worker.work()
    return left


def _repository_at(folder: str | None) -> Path | None:
    top = checkout_top(real_path(Path(folder))) if folder else None
    return top and repository_of(top)
