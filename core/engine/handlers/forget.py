"""Deletes a record's text from the disk. Who ran what, and on which evidence, stays."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem
from routedeck.core.base.home import Home
from routedeck.core.changes.files.mirror import remove
from routedeck.core.changes.prune import remove_work
from routedeck.core.changes.space import has_unique_files
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.access.dismissals import withdraw
from routedeck.core.engine.common.questions import close_questions
from routedeck.core.engine.jobs.job import JobServices
from routedeck.core.engine.runs.turn_end import hold_unstarted
from routedeck.core.journal.forget_scope import ForgetScope, check_forgettable, forget_scope_of
from routedeck.core.model.records.decisions import Dismissal
from routedeck.core.model.records.routes import Evidence
from routedeck.core.model.requests import Forget
from routedeck.core.rules.turn_outcome import CANCELLED
from routedeck.core.text.free_text import free_fields

_READER_WAIT_SECONDS = 5


async def forget(services: JobServices, request: Forget, caller: Caller) -> dict[str, Any]:
    if caller.is_child:
        caller.check_operator("forget anything")
    if (request.id is None) == (request.qualifications is None):
        raise BadInput("SPECIFY_EXACTLY_ONE_TARGET", "Name one record, or the qualifications.")
    if request.id is None:
        caller.check_operator("forget evidence")
        evidence = services.journal.all(Evidence, skip=free_fields(Evidence))
        if request.qualifications == "expired":
            evidence = [item for item in evidence if item.expires_at <= now()]
        evidence = [item for item in evidence if not item.forgotten]
        with services.journal.transaction():
            for item in evidence:
                services.journal.forget(Evidence, item.id)
        await _scrub(services)
        return {"forgotten": [item.id for item in evidence], "copies": []}

    scope = forget_scope_of(services.journal, request.id)
    _check_created(scope, caller)
    if any(has_unique_files(services.home.changes_folder(name)) for name in scope.work):
        caller.check_operator("forget files or commits that may exist nowhere else")
    check_forgettable(scope, services.home, force=request.force)
    # Once files are removed, the record must follow even if the request is cancelled.
    with contextlib.ExitStack() as held:
        for name in scope.work:
            held.enter_context(services.runs.reserved(name))
        erasing = asyncio.create_task(_erase(services, scope, held.pop_all()))
    await asyncio.shield(erasing)
    return {"forgotten": list(scope.work), "copies": scope.copies}


def _check_created(scope: ForgetScope, caller: Caller) -> None:
    for work in scope.work.values():
        # What its own children asked for is the caller's too.
        if not work.forgotten and work.parent not in scope.work:
            caller.check_creator(work.origin, "forget")
    if any(run.changed_files and not run.fate for run in scope.runs):
        caller.check_operator("forget changes that the operator may yet want to read or undo")


async def _erase(services: JobServices, scope: ForgetScope, reserved: contextlib.ExitStack) -> None:
    """Removes the files and then the text, so that an interrupted request can be repeated."""
    journal = services.journal
    with reserved:
        await asyncio.gather(*map(services.runs.release, scope.runs))
        await asyncio.to_thread(_remove_folders, services.home, list(scope.work))
        # A plan can be adapted or run while this waits.
        before, scope = scope, forget_scope_of(journal, next(iter(scope.work)))
        if scope.work.keys() != before.work.keys() or any(w.active for w in scope.work.values()):
            raise Problem(
                "FORGET_INCOMPLETE", "More work was added to it meanwhile.", "Forget it again."
            )
        with journal.transaction():
            for run in scope.runs:
                if run.state == "PLANNED":
                    hold_unstarted(journal, services.runs.find(run.id), CANCELLED)
            for record in (*scope.work.values(), *scope.parts):
                close_questions(journal, record.id, None)
                if isinstance(record, Dismissal):
                    withdraw(journal, journal.require(Dismissal, record.id))
                journal.forget(type(record), record.id)
    await _scrub(services)


def _remove_folders(home: Home, names: Sequence[str]) -> None:
    try:
        for name in names:
            remove(home.child_folder(name))
            remove(home.image_folder(name))
        remove_work(home.changes_folder(""), names)
    except OSError as error:
        message = f"Not all its files could be removed: {error}."
        raise Problem("FORGET_INCOMPLETE", message, "Fix that, and forget it again.") from None


async def _scrub(services: JobServices) -> None:
    # A logged error may quote the text.
    with contextlib.suppress(FileNotFoundError):
        os.truncate(services.home.log, 0)
    services.journal.rewrite()
    given_up_at = now() + _READER_WAIT_SECONDS * 1000
    while not services.journal.empty_log():
        if now() > given_up_at:
            raise Problem(
                "FORGET_INCOMPLETE",
                "It is forgotten, but its text stays on disk while another program is reading.",
                "Close that program, such as a list open in a pager, and forget it again.",
            )
        await asyncio.sleep(0.05)
