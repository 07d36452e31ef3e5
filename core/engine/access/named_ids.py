"""Completes the ids that a request names, before any rule looks at them."""

from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from routedeck.core.engine.access.caller import Caller
from routedeck.core.journal.ids import full_id, visible_to_agent
from routedeck.core.journal.reader import JournalReader
from routedeck.core.model import requests

_Request = TypeVar("_Request", bound=requests.Request)
_NAME_OLD_WORK = ("source", "subject", "review", "against", "finding", "resume", "supersedes")
# In the others, `id` is that of the new work. `Revoke` takes a route too, and completes its own.
_NAMES_OLD_WORK_BY_ID = (
    requests.Answer,
    requests.Send,
    requests.Attach,
    requests.Detach,
    requests.Resume,
    requests.Clarify,
    requests.AdaptPlan,
    requests.CompletePlan,
    requests.RunPlan,
    requests.DecideStage,
    requests.Dispose,
    requests.Refresh,
    requests.Compare,
    requests.Reconcile,
    requests.Wait,
    requests.Cancel,
    requests.Forget,
)


def with_full_ids(request: _Request, caller: Caller, journal: JournalReader) -> _Request:
    complete = partial(full_id, journal)
    if not caller.is_operator:
        folder = caller.origin.folder if caller.origin else None
        is_visible = visible_to_agent(journal, folder, caller.check_reading)
        complete = partial(complete, is_visible=is_visible)
    if isinstance(request, requests.Land):
        terms = request.terms
        messages = {complete(name): text for name, text in terms.messages.items()}
        ids = tuple(map(complete, terms.ids))
        return replace(request, terms=replace(terms, ids=ids, messages=messages))
    if isinstance(request, requests.Clean):
        return replace(request, unapplied=tuple(map(complete, request.unapplied)))
    fields = [*_NAME_OLD_WORK, *["id"] * isinstance(request, _NAMES_OLD_WORK_BY_ID)]
    given = {field: getattr(request, field, None) for field in fields}
    changed = {field: complete(name) for field, name in given.items() if isinstance(name, str)}
    return replace(request, **changed) if changed else request
