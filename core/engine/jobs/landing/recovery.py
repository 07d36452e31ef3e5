"""Makes the record and the checkout agree with the branch, after an engine died while landing."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from routedeck.core.base.errors import Problem
from routedeck.core.base.files import replace_file
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.landing.branch import is_on_branch
from routedeck.core.changes.landing.move import recover
from routedeck.core.changes.landing.stage import Stage
from routedeck.core.changes.snapshots.state import LANDING_SUFFIX, StateStore
from routedeck.core.changes.tracker import ChangeTracker
from routedeck.core.engine.jobs.race.choice import record_choice
from routedeck.core.engine.runs.turn_end import hold_unstarted
from routedeck.core.journal.repairs import unprepared_repairs
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.runs import Run
from routedeck.core.rules.turn_outcome import CANCELLED


def stage_folder(home: Home, landing_id: str) -> Path:
    return home.changes_folder(landing_id + LANDING_SUFFIX)


def note_threads(folder: Path, threads: Sequence[str]) -> None:
    """Lists a landing's runs in its folder, so that recovery need not search the journal."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(folder / "threads", "\n".join(threads).encode())


def recover_landings(journal: JournalWriter, home: Home) -> None:
    for folder in list(home.changes_folder("").glob(f"*{LANDING_SUFFIX}")):
        # What fails here, as under the lock of another git, is tried again by the next engine.
        with suppress(Problem, OSError):
            recover(folder)
            listed = folder / "threads"
            for thread in listed.read_text().split() if listed.exists() else ():
                _settle(journal, home, thread)
                for repair in unprepared_repairs(journal, thread):
                    _discard(journal, home, repair)
            Stage(folder, {}).release()


def _discard(journal: JournalWriter, home: Home, repair: Run) -> None:
    ChangeTracker(home.changes_folder(repair.id)).discard(force=True)
    with journal.transaction():
        repair = hold_unstarted(journal, repair, CANCELLED)
        journal.change("run.disposed", repair, replace(repair, fate="discarded"))


def _settle(journal: JournalWriter, home: Home, thread: str) -> None:
    first = journal.get(Run, thread)
    if not (first and first.landing):
        return
    work = home.changes_folder(thread)
    store, tracker = StateStore(work, None), ChangeTracker(work)
    commit, branch = first.commit, first.branch
    landed = commit and branch and is_on_branch(store.state.repo_root, store.env, commit, branch)
    if landed:
        tracker.mark_landed()
        record_choice(journal, first)
    with journal.transaction():
        for member in journal.family_of(thread):
            if member.thread_id == thread:
                run = journal.require(Run, member.id)
                ended = (
                    replace(run, fate="landed")
                    if landed
                    else replace(run, commit=None, branch=None)
                )
                event = "run.landed" if landed else "run.held"
                journal.change(event, run, replace(ended, landing=False))
