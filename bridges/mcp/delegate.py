"""The tools that start a child with tools, and read its answer."""

from routedeck.bridges.mcp import races, results, review
from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import (
    Count,
    Objective,
    Offset,
    PluginTask,
    objective_fields,
    scope_for,
)
from routedeck.bridges.mcp.tool import Arguments, Tools, unsupported
from routedeck.core.base.structs import replace
from routedeck.core.model.permissions import READING_TOOLS
from routedeck.core.model.requests import Delegate, StartReview
from routedeck.core.model.tasks import ROLE_ALIASES, choose_pool
from routedeck.core.model.usage import OnLimit
from routedeck.core.rules.prompts import with_verdict
from routedeck.core.views.rows import RaceRow, ReviewRow, RunRow
from routedeck.core.views.sarif import sarif_of

tools = Tools()


class DelegateArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("reviews",)
    run_id: str
    prompt: str
    task: PluginTask | None = None
    allowed_tools: tuple[str, ...] | None = None
    max_rounds: int | None = None
    max_tokens: Count | None = None
    reviews: str | None = None
    objective: str | Objective | None = None
    expect_verdict: bool | None = None
    spread: bool = False
    failover: bool = False
    on_limit: OnLimit | None = None
    avoid_provider: str | None = None


class ReadArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("run_id", "against")
    run_id: str
    offset: Offset = 0
    sarif: bool = False
    against: str | None = None


@tools.add()
def orchestrator_delegate(call: ToolCall, given: DelegateArguments) -> Json:
    """Run a child agent on the route that suits `task`, and return its answer. It may read, glob
    and grep; `allowed_tools` can add write, edit and shell. With `reviews`, it judges that run."""
    if given.reviews is not None:
        return {"delegation": _review_once(call, given, given.reviews)}
    wants_verdict = given.expect_verdict and given.prompt.strip()
    request = Delegate(
        id=given.run_id,
        prompt=with_verdict(given.prompt) if wants_verdict else given.prompt,
        scope=scope_for(call, given.allowed_tools, given.max_tokens),
        max_rounds=3 if given.max_rounds is None else given.max_rounds,
        spread=given.spread,
        failover=given.failover,
        on_limit=given.on_limit,
        avoid_provider=given.avoid_provider or _reviewed_provider(call, given.task),
        **(given.task or PluginTask()).fields(),
        **objective_fields(given.objective),
    )
    if not call.start(given.run_id, request):
        return {"delegation": results.starting(given.run_id)}
    run, row = call.answered(call.find(given.run_id, RunRow))
    return {"selection": results.selection(run), "delegation": results.delegation(run, row)}


@tools.add(reads_only=True)
def orchestrator_delegate_read(call: ToolCall, given: ReadArguments) -> Json:
    """Wait for a run, a review or a race, and read its result. With `against`, read how it
    differs from that attempt of its race."""
    if not call.accepted(given.run_id):
        return results.starting(given.run_id)
    row = call.find(given.run_id, RunRow | ReviewRow | RaceRow)
    if given.sarif and not isinstance(row, ReviewRow):
        raise unsupported("sarif", "it holds a review's findings, and this is no review")
    if given.against is not None:
        return races.difference(call, row.id, given.against, given.offset)
    if isinstance(row, RunRow):
        return results.delegation(*call.answered(row), given.offset)
    if given.offset:
        raise unsupported("offset", "this has no pages; its steps are runs, which do")
    if isinstance(row, RaceRow):
        return races.race(call, row)
    result = review.review(call, row)
    if given.sarif and result["stopped"]:
        result["sarif"] = sarif_of(call.find(row.id, ReviewRow))
    return result


def _reviewed_provider(call: ToolCall, task: PluginTask | None) -> str | None:
    """For a review that names no subject: the provider that leads its pool, as in the plugin."""
    if not (task and task.role and ROLE_ALIASES.get(task.role, task.role) == "review"):
        return None
    pool = choose_pool(replace(task.fields()["task"], role="review")).pool
    members = [route for route in call.catalog.routes.values() if pool in route.pools]
    return min(members, key=lambda route: route.pools[pool]).provider if members else None


def _review_once(call: ToolCall, given: DelegateArguments, subject: str) -> Json:
    role = given.task and given.task.role
    if role and ROLE_ALIASES.get(role, role) != "review":
        raise unsupported("reviews", "it takes the role review; orchestrator_iterate also revises")
    unsupported_given = {
        "allowed_tools": {*(given.allowed_tools or READING_TOOLS)} != {*READING_TOOLS},
        "expect_verdict": given.expect_verdict is False,
        **{
            name: getattr(given, name)
            for name in ("spread", "failover", "on_limit", "avoid_provider")
        },
    }
    for name in filter(unsupported_given.get, unsupported_given):
        raise unsupported(name, "a reviewer reads, gives one verdict, and is chosen by its subject")
    review.subject_of(call, subject, given.task)
    request = StartReview(
        id=given.run_id,
        subject=subject,
        cycles=1,
        max_rounds=3 if given.max_rounds is None else given.max_rounds,
        max_tokens=given.max_tokens,
        to_reviewer=given.prompt,
        **objective_fields(given.objective),
    )
    return review.run_review(call, given.run_id, request)
