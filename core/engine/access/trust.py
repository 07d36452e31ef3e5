"""Records trust in a .routedeck.toml. From a child or an MCP client it is a request that waits."""

from pathlib import Path
from typing import Any, Literal

from routedeck.core.base.clock import now
from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.home import Home
from routedeck.core.base.structs import replace
from routedeck.core.config.project_file import ProjectFile, project_file_path, read_project_file
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.common.validation import checked_scope
from routedeck.core.journal.ids import new_id
from routedeck.core.journal.project_settings import (
    UntrustedFile,
    is_trusted,
    settings_text,
    users_folder,
)
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.decisions import Trust
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import TrustProject


def trust(
    journal: JournalWriter, home: Home, request: TrustProject, caller: Caller
) -> dict[str, Any]:
    scope = checked_scope(Scope(cwd=request.cwd))
    caller.check_scope(scope)
    file = _current_file(users_folder(home, journal, Path(scope.cwd)), request.digest)
    result = {"file": str(file.path), "settings": journal.masker.mask(settings_text(file.settings))}
    if is_trusted(journal, file):
        return {**result, "id": None, "state": "trusted"}
    record = _record(journal, file, caller)
    return {**result, "id": record.id, "state": record.state}


def answer(journal: JournalWriter, waiting: Trust, caller: Caller, *, allow: bool) -> Trust:
    if not allow:
        return journal.change("trust.denied", waiting, replace(waiting, state="denied"))
    return _record(journal, _current_file(Path(waiting.path).parent, waiting.digest), caller)


def ask_operator(journal: JournalWriter, refusal: UntrustedFile, caller: Caller) -> Refusal:
    """File a request for a caller that cannot trust the file, and give the refusal to tell it."""
    request = _record(journal, refusal.file, caller)
    hint = f"The operator was asked to trust it, in {request.id}. Try again after that."
    return Refusal(refusal.reason, refusal.message, hint)


def _current_file(folder: Path, shown_digest: str | None) -> ProjectFile:
    file = read_project_file(folder)
    if file is None:
        raise Refusal("NO_PROJECT_FILE", f"There is no {project_file_path(folder)} to trust.")
    if shown_digest not in (None, file.digest):
        message = f"{file.path} has changed since it was shown."
        hint = Hint.of("Read it, then run `", Fix("trust"), "` there.")
        raise Refusal("PROJECT_FILE_CHANGED", message, hint)
    return file


def _record(journal: JournalWriter, file: ProjectFile, caller: Caller) -> Trust:
    """Trust the file, or ask to. At most one request waits for each path."""
    state: Literal["trusted", "requested"] = "trusted" if caller.is_operator else "requested"
    with journal.transaction():
        for waiting in journal.open_tagged(Trust, str(file.path)):
            if waiting.digest == file.digest:
                return journal.change(f"trust.{state}", waiting, replace(waiting, state=state))
            journal.change("trust.withdrawn", waiting, replace(waiting, state="withdrawn"))
        record = Trust(
            id=new_id(journal, "trust"),
            path=str(file.path),
            digest=file.digest,
            state=state,
            created_at=now(),
            settings=settings_text(file.settings),
            requested_by=caller.run and caller.run.id,
            origin=caller.origin,
        )
        return journal.add(f"trust.{state}", record)
