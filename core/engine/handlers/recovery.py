"""Closes the work that a dead engine left unfinished."""

import contextlib

from routedeck.core.base.errors import Problem
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.jobs.batch import close_batch
from routedeck.core.engine.jobs.plan.decisions import close_execution
from routedeck.core.engine.jobs.race.job import close_race
from routedeck.core.engine.jobs.review.loop import close_review
from routedeck.core.engine.runs.diff_recorder import end_turn, with_change
from routedeck.core.engine.runs.turn_end import close_checks, close_turn, hold_unstarted
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.plan_records import Workflow
from routedeck.core.model.race_records import Race
from routedeck.core.model.records import Approval, Batch, Review, Run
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
    for batch in journal.unfinished(Batch):
        close_batch(journal, batch, cut_off=True)
    for workflow in journal.unfinished(Workflow):
        close_execution(journal, workflow, ENGINE_LOST.reason, ENGINE_LOST)
    for approval in journal.unfinished(Approval):
        journal.change("approval.withdrawn", approval, replace(approval, state="withdrawn"))
    journal.replace_runtime_rows("probing", [])
    journal.replace_runtime_rows("warm", [])
