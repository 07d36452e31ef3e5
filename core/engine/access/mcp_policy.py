"""Which requests an outside agent may make, and about whose work. What is not listed is refused.

The scope and the data class of new work are checked where they become known, through `Caller`.
"""

from pathlib import Path

from routedeck.core.base.home import Home
from routedeck.core.config.project_file import checkout_top
from routedeck.core.engine.access.caller import Caller
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model import requests
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run, Scope
from routedeck.core.model.records.work import Work
from routedeck.core.model.tasks import strictest


def admit(request: requests.AnyRequest, caller: Caller, journal: JournalReader, home: Home) -> None:
    if caller.origin is None:
        return  # It is no MCP client.

    def check_created(name: str, act: str) -> None:
        if isinstance(record := journal.find(name, skip=BULKY_FIELDS), Work):
            caller.check_creator(record.origin, act)

    def check_readable(name: str) -> None:
        """Refuses unless the caller may read the thread's latest run, which holds its past."""
        if run := journal.get(Run, journal.changes_named(name), skip=BULKY_FIELDS):
            latest = journal.get(Run, journal.latest_of_thread(run), skip=BULKY_FIELDS)
            caller.check_reading(latest or run)
            check_folder(run.scope)

    def check_folder(scope: Scope) -> None:
        """Refuses a folder that exposes the home, if that holds data above the caller's class."""
        # A child of ours gives its own children no folder that it could not read itself.
        if scope.has_tools and not caller.is_child and Path(scope.cwd).is_dir():
            folder = Path(scope.cwd).resolve()
            if home.folder.is_relative_to(folder) or folder.is_relative_to(home.folder):
                held = strictest("public", *journal.data_classes_held())
                work = f"{scope.cwd} gives access to routedeck's own record, some of which"
                caller.reach(caller.catalog()).check_class(held, work)

    match request:
        case requests.Send(id=name) | requests.Resume(id=name):
            check_created(name, "steer")
            check_readable(name)
        case requests.Land():
            for name in request.terms.ids:
                check_readable(name)
        case requests.Compare():
            check_readable(request.id)
            check_readable(request.against)
        case requests.Cancel(id=name):
            check_created(name, "cancel")
        case requests.Fork(source=name) | requests.StartReview(subject=name, cycles=1):
            check_readable(name)
        case requests.StartReview(subject=name):
            check_readable(name)
            check_created(name, "order revisions of")
        case requests.FixFindings(review=name):
            review = journal.get(Review, name)
            subject = review.final_subject if review else name
            check_readable(subject)
            check_created(subject, "order revisions of")
        case requests.Dismiss():
            pass  # It only files a request, about work that the caller may read.
        case requests.Delegate():
            check_folder(request.scope)
        case requests.ReviewChanges(index_file=None):
            # The diff covers the whole repository, whatever folder is named.
            top = checkout_top(Path(request.cwd).resolve()) if Path(request.cwd).is_dir() else None
            caller.check_scope(whole := Scope(cwd=str(top or request.cwd)))
            check_folder(whole)
        case requests.StartBatch():
            check_folder(Scope(cwd=request.cwd))
        case requests.StartTrial():
            pass  # It becomes a request that waits for the operator.
        case requests.Qualify() | requests.Attest() | requests.TrustProject():
            pass  # The last two become requests that wait for the operator.
        case requests.CreatePlan() | requests.AdaptPlan() | requests.CompletePlan():
            pass  # `versions.py` checks whose plan it is.
        case requests.Forget():
            pass  # The handler checks all that would be forgotten.
        case requests.Wait() | requests.AskReach() | requests.Status():
            pass
        case _:
            caller.check_operator(f"make a {type(request).__name__} request")
