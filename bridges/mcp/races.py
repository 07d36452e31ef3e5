"""The tool that gives one task to several routes, and the result of a race."""

from typing import Annotated

from msgspec import Meta

from routedeck.bridges.mcp import results
from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import scope_for
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.model.requests import Compare, Delegate, ReviewTerms
from routedeck.core.model.tasks import DataClass, Task
from routedeck.core.model.usage import Budget
from routedeck.core.rules.race_terms import as_race
from routedeck.core.views.rows import AttemptRow, RaceRow

tools = Tools()


class RaceArguments(Arguments, frozen=True, kw_only=True):
    run_id: str
    prompt: str
    routes: tuple[str, ...] = ()
    size: int | None = None
    role: str | None = None
    data_class: DataClass = "public"
    allowed_tools: tuple[str, ...] | None = None
    review: bool = False
    first: bool = False
    budget_usd: Annotated[float, Meta(gt=0, le=1e9)] | None = None


@tools.add()
def orchestrator_race(call: ToolCall, given: RaceArguments) -> Json:
    """Give one task to `routes`, or to `size` routes, and rank them. With `first`, the first to
    pass stops the rest."""
    request = Delegate(
        id=given.run_id,
        prompt=given.prompt,
        scope=scope_for(call, given.allowed_tools, None),
        review=ReviewTerms() if given.review else None,
        budget=Budget(usd=given.budget_usd),
        role=given.role,
        task=Task(data_class=given.data_class),
    )
    if not call.start(given.run_id, as_race(request, given.routes, given.size, first=given.first)):
        return results.starting(given.run_id)
    return race(call, call.find(given.run_id, RaceRow))


def race(call: ToolCall, row: RaceRow) -> Json:
    """Waits for a race, and returns its ranking with the start of each answer."""
    for attempt in row.attempts:
        call.readable(attempt.id)
    row = call.awaited(row)
    room = results.PAGE // len(row.attempts)
    return {
        "run_id": row.id,
        "state": row.state,
        "best": row.best,
        "tied": row.tied or None,
        "chosen": row.chosen,
        "why": row.why,
        "message": row.message,
        "attempts": [_attempt(call, attempt, room) for attempt in row.attempts],
        "usage": row.usage,
        "next": None if row.finished_at else results.next_read(row.id),
    }


def difference(call: ToolCall, name: str, against: str, offset: int) -> Json:
    """Returns a page of the diff from one attempt to another."""
    diff = call.request(Compare(id=name, against=against))["diff"]
    text, rest = results.page_of(diff, offset)
    more = results.next_call(
        "orchestrator_delegate_read", run_id=name, against=against, offset=rest
    )
    return {"run_id": name, "against": against, "diff": text, "next": more if rest else None}


def _attempt(call: ToolCall, attempt: AttemptRow, room: int) -> Json:
    run = call.readable(attempt.run.id, skip=("prompt", "diff"))
    answer = results.answer_of(run)
    return {
        "run_id": attempt.id,
        "state": run.state,
        "rank": attempt.rank,
        "passed": attempt.passed,
        "why": attempt.why,
        **results.route_of(run),
        **results.status_details(run, attempt.run),
        "text": answer[:room],
        "usage": attempt.usage,
        "next": results.next_read(run.id, room) if answer[room:] else None,
    }
