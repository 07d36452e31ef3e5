"""Dismisses a finding. From a child or an MCP client it is a request that waits."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.changes.git.command import repository_root
from routedeck.core.engine.access.caller import Caller
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.project_settings import users_folder
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.journal.review_findings import dismissals_of, find_finding
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.decisions import Dismissal
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Dismiss


async def dismiss(
    journal: JournalWriter, home: Home, request: Dismiss, caller: Caller
) -> Dismissal:
    if not request.reason.strip():
        raise BadInput("INVALID_INPUT", "A dismissal needs a reason. Later reviewers read it.")
    review, _ = find_finding(journal, request.finding)
    subject = journal.require(Run, review.subject, skip=BULKY_FIELDS)
    if caller.origin:
        caller.check_reading(subject)
    repository = await repository_of(journal, home, subject, caller.env)
    # It may have been dismissed or forgotten meanwhile.
    review, finding = find_finding(journal, request.finding)
    if not finding.is_open:
        raise Refusal("FINDING_NOT_OPEN", f"{finding.id} is {finding.status} already.")
    state: Literal["dismissed", "requested"] = "dismissed" if caller.is_operator else "requested"
    dismissal = Dismissal(
        id=new_id(journal, "dismissal"),
        finding=finding.id,
        review=review.id,
        repository=str(repository),
        data_class=subject.task.data_class,
        state=state,
        created_at=now(),
        about=finding,
        reason=request.reason.strip(),
        requested_by=caller.run and caller.run.id,
        origin=caller.origin,
    )
    with journal.transaction():
        for waiting in dismissals_of(journal, [finding.id]):
            withdraw(journal, waiting)
        return journal.add(f"dismissal.{state}", dismissal)


def answer(journal: JournalWriter, waiting: Dismissal, *, allow: bool) -> Dismissal:
    decided = replace(waiting, state="dismissed" if allow else "denied")
    return journal.change(f"dismissal.{decided.state}", waiting, decided)


def withdraw(journal: JournalWriter, dismissal: Dismissal) -> None:
    """Ends the request, if it is one that waits."""
    if dismissal.state == "requested":
        journal.change("dismissal.withdrawn", dismissal, replace(dismissal, state="withdrawn"))


async def repository_of(
    journal: JournalReader, home: Home, run: Run, env: Mapping[str, str]
) -> Path:
    """The top of the user's repository that a run is about. Outside one, the run's folder."""
    folder = users_folder(home, journal, Path(run.scope.cwd))
    return await asyncio.to_thread(top_of, folder, env)


def top_of(folder: Path, env: Mapping[str, str]) -> Path:
    with suppress(Problem):
        return repository_root(folder, env) or folder
    return folder
