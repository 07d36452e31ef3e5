"""Reads a child's task and answer as they were written, for a reviewer of ours."""

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.journal import assignments, tasks
from routedeck.bridges.harness.journal.owner import OwnerRecords
from routedeck.bridges.harness.sessions.events import FROM_ABOVE, EventPicker, Message
from routedeck.bridges.harness.sessions.log import SessionLog
from routedeck.bridges.harness.sessions.log_reader import LogLines, Rewritten
from routedeck.bridges.harness.sessions.rows import is_relay
from routedeck.bridges.harness.sessions.sessions import Sessions
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix
from routedeck.core.model.external import ExternalAnswer
from routedeck.core.model.providers import maker_of_model
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import RunRow


def answer_of(row: RunRow, owner: OwnerRecords | None, sessions: Sessions) -> ExternalAnswer:
    """Refuses work that is unfinished or has no answer."""
    if row.status in ACTIVE:
        message = f"{row.id} has not finished."
        raise Refusal("REVIEW_SUBJECT_UNFINISHED", message, Fix("wait", row.id))
    found = None
    try:
        if row.kind != "batch" and row.status != "damaged":
            found = _of_record(row, owner, sessions) if owner else _of_child(row, sessions)
    except (Unreadable, Rewritten, FileNotFoundError):
        found = None
    if not (found and found.output.strip()):
        message = f"{row.id} has no answer to review."
        raise Refusal("REVIEW_SUBJECT_EMPTY", message, Fix("show", row.id))
    return found


def _of_record(row: RunRow, owner: OwnerRecords, sessions: Sessions) -> ExternalAnswer | None:
    _, store, record = owner.runs[row.key]
    if store is owner.batches:
        return None  # an item that never got an assignment
    session = sessions.row_of(row.owner or "")
    found = ExternalAnswer(name=row.id, cwd=row.cwd or (session.cwd if session else None))
    raw, at = store.bytes_of(record, record.revision)
    if store is owner.tasks:
        prompt, output = tasks.task_text(raw, at)
        return replace(found, prompt=prompt, output=output, authors=(row.provider,))
    found = assignments.with_answer(found, raw, at)
    # A revision builds on the work before it, so those providers are authors too.
    works = {one.id: (one, kept.value) for one, _, kept in owner.runs.values()}
    earlier: list[str | None] = []
    _, work = works.pop(row.id)
    while work and work.step and work.row.kind == "revise":
        subject, work = works.pop(work.step.subject or "", (None, None))
        earlier.append(subject.provider if subject else None)
    return replace(found, authors=tuple(dict.fromkeys((*found.authors, *earlier))))


def _of_child(row: RunRow, sessions: Sessions) -> ExternalAnswer | None:
    # A bridge's name says whose CLI it is only for the known makers.
    of_cli = maker_of_model(row.model) or maker_of_model(row.backend)
    found = ExternalAnswer(name=row.excerpt or row.id, cwd=row.cwd, authors=(of_cli,))
    if call := sessions.call_at(row.key):
        output = call.answer if call.state == "answered" else ""
        return replace(found, prompt=call.prompt, output=output)
    if (session := sessions.session_at(row.key)) is None:
        return None
    log = session.log.unabridged()
    totals, found = log.summary.totals, replace(found, prompt=_requests(log))
    if is_relay(totals) and totals.forwarded is not None:
        return replace(found, output=totals.submit_result if totals.forwarded else "")
    author = maker_of_model(totals.model) or totals.provider
    return replace(found, output=totals.answer, authors=(author,))


def _requests(log: SessionLog) -> str:
    """The first prompt and every follow-up."""
    lines, picker, found = LogLines(log.path), EventPicker({"user/message": Message}), []
    while not lines.caught_up:
        for event, message in filter(None, picker.pick(lines.read())):
            if event.number >= (log.summary.own_from or 0) and message.kind in FROM_ABOVE:
                found.append(message.text())
    return "\n\n".join(found)
