"""Which requests an outside agent may make, and about whose work. What is not listed is refused.

The scope and the data class of new work are checked where they become known, through `Caller`.
"""

from routedeck.core import requests
from routedeck.core.engine.callers import Caller
from routedeck.core.journal.reader import BULKY_FIELDS, Reader
from routedeck.core.records import Batch, Review, Run, Workflow


def admit(request: requests.AnyRequest, caller: Caller, journal: Reader) -> None:
    if caller.origin is None:
        return

    def check_created(name: str, act: str) -> None:
        job = journal.get(Review, name) or journal.get(Batch, name) or journal.get(Workflow, name)
        if record := job or journal.get(Run, name, skip=BULKY_FIELDS):
            caller.check_creator(record.origin, act)

    def check_readable(name: str) -> None:
        """A request acts on the latest run of a thread, which holds all that went before."""
        if run := journal.get(Run, name, skip=BULKY_FIELDS):
            latest = journal.get(Run, journal.latest_of_thread(run), skip=BULKY_FIELDS)
            caller.check_reading(latest or run)

    match request:
        case requests.Send(id=name) | requests.Resume(id=name):
            check_created(name, "steer")
        case requests.Cancel(id=name):
            check_created(name, "cancel")
        case requests.Fork(source=name) | requests.StartReview(subject=name, cycles=1):
            check_readable(name)
        case requests.StartReview(subject=name):
            check_readable(name)
            check_created(name, "order revisions of")
        case requests.Qualify() | requests.Attest() | requests.Delegate() | requests.StartBatch():
            pass
        case requests.CreatePlan() | requests.AdaptPlan() | requests.CompletePlan():
            pass  # The ledger checks whose plan it is.
        case requests.Forget():
            pass  # All that it would take along is checked, once that is known.
        case requests.Wait() | requests.AskReach() | requests.Status():
            pass
        case _:
            caller.check_operator(f"make a {type(request).__name__} request")
