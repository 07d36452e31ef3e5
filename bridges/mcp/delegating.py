"""Tools that start work: a child with tools, a direct task without, and a batch."""

from routedeck.bridges.mcp import results, reviewing
from routedeck.bridges.mcp.connection import Call, Json
from routedeck.bridges.mcp.results import PAGE, next_call
from routedeck.bridges.mcp.tool import Arguments, Tools, unsupported
from routedeck.bridges.mcp.vocabulary import Count, Objective, Offset, PluginTask, aims, scope_for
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.records import Scope
from routedeck.core.requests import BatchItem, Delegate, Resume, StartBatch, StartReview
from routedeck.core.rules.briefs import with_verdict
from routedeck.core.rules.permissions import READING_TOOLS
from routedeck.core.rules.tasks import ROLE_ALIASES
from routedeck.core.views.rows import BatchItemRow, BatchRow, ReviewRow, RunRow

tools = Tools()


class DelegateArguments(Arguments, frozen=True, kw_only=True):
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
    avoid_provider: str | None = None


class ReadArguments(Arguments, frozen=True, kw_only=True):
    run_id: str
    offset: Offset = 0


class TaskId(Arguments, frozen=True, kw_only=True):
    task_id: str


class PlanArguments(TaskId, frozen=True, kw_only=True):
    prompt: str
    task: PluginTask = PluginTask()
    max_rounds: int = 3
    max_tokens: Count | None = None


class PageArguments(TaskId, frozen=True, kw_only=True):
    page: Offset = 0


class Item(Arguments, frozen=True, kw_only=True):
    id: str
    prompt: str
    scope: str = ""
    task: PluginTask = PluginTask()


class BatchArguments(Arguments, frozen=True, kw_only=True):
    batch_id: str
    tasks: tuple[Item, ...]
    brief: str = ""
    max_tokens: Count | None = None
    deadline_ms: Count | None = None
    spread: bool = False


class BatchReadArguments(Arguments, frozen=True, kw_only=True):
    batch_id: str
    details: bool = False
    offset: Offset = 0


@tools.add()
def orchestrator_delegate(call: Call, given: DelegateArguments) -> Json:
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
        avoid_provider=given.avoid_provider,
        **(given.task or PluginTask()).fields(),
        **aims(given.objective),
    )
    if not call.start(given.run_id, request):
        return {"delegation": results.starting(given.run_id)}
    row = call.awaited(call.find(given.run_id, RunRow))
    chosen = results.selection(call.readable(row.id, skip=BULKY_FIELDS))
    return {"selection": chosen, "delegation": results.delegation(call, row)}


@tools.add(reads_only=True)
def orchestrator_delegate_read(call: Call, given: ReadArguments) -> Json:
    """Wait for a run or a review, and read its result."""
    if not call.accepted(given.run_id):
        return results.starting(given.run_id)
    row = call.find(given.run_id, RunRow | ReviewRow)
    if isinstance(row, RunRow):
        call.readable(row.id, skip=BULKY_FIELDS)
        return results.delegation(call, call.awaited(row), given.offset)
    if given.offset:
        raise unsupported("offset", "a review has no pages; its steps are runs, which do")
    return reviewing.review(call, row)


@tools.add(refused={"context_chars": "the only limit on a task's context is its model's"})
def orchestrator_plan(call: Call, given: PlanArguments) -> Json:
    """Record a task for one model without tools, and choose its route. Runs nothing."""
    request = Delegate(
        id=given.task_id,
        prompt=given.prompt,
        scope=Scope(cwd=call.origin.folder, tools=frozenset(), max_tokens=given.max_tokens),
        max_rounds=given.max_rounds,
        plan_only=True,
        **given.task.fields(has_tools=False),
    )
    if not call.start(given.task_id, request):
        return {"task": _task(call, given.task_id)}
    chosen = results.selection(call.readable(given.task_id, skip=BULKY_FIELDS))
    return {"selection": chosen, "task": _task(call, given.task_id)}


@tools.add()
def orchestrator_run(call: Call, given: TaskId) -> Json:
    """Run a planned task, and return its answer."""
    call.start(given.task_id, Resume(id=given.task_id))
    return _task(call, given.task_id)


@tools.add()
def orchestrator_resume(call: Call, given: TaskId) -> Json:
    """Start work that was accepted and never sent. Nothing uncertain is repeated."""
    return orchestrator_run(call, given)


@tools.add(reads_only=True)
def orchestrator_read(call: Call, given: PageArguments) -> Json:
    """Wait for a task, and read a page of its answer."""
    return _task(call, given.task_id, given.page)


@tools.add()
def orchestrator_batch(call: Call, given: BatchArguments) -> Json:
    """Run independent read-only tasks side by side. Each gives a short result."""
    items = (
        BatchItem(id=item.id, prompt=item.prompt, scope=item.scope, **item.task.fields())
        for item in given.tasks
    )
    request = StartBatch(
        id=given.batch_id,
        cwd=call.origin.folder,
        brief=given.brief,
        tasks=tuple(items),
        spread=given.spread,
        max_tokens=given.max_tokens,
        deadline_seconds=given.deadline_ms and given.deadline_ms / 1000,
    )
    call.request(request)
    return orchestrator_batch_read(call, BatchReadArguments(batch_id=given.batch_id))


@tools.add(reads_only=True)
def orchestrator_batch_read(call: Call, given: BatchReadArguments) -> Json:
    """Wait for a batch, and read its summaries, or with `details` its findings."""
    row = call.awaited(call.find(given.batch_id, BatchRow))
    items = results.page_of_items(
        _item(call, item, details=given.details) for item in row.tasks[given.offset :]
    )
    end = given.offset + len(items)
    more = bool(row.finished_at) and end < len(row.tasks)
    again = {"details": given.details, "offset": end if more else given.offset}
    return {
        "batch_id": row.id,
        "state": row.state,
        "task_count": len(row.tasks),
        "tasks": items,
        "next": next_call("orchestrator_batch_read", batch_id=row.id, **again)
        if more or not row.finished_at
        else None,
    }


def _review_once(call: Call, given: DelegateArguments, subject: str) -> Json:
    role = given.task and given.task.role
    if role and ROLE_ALIASES.get(role, role) != "review":
        raise unsupported("reviews", "it takes the role review; orchestrator_iterate also revises")
    unusual = {
        "allowed_tools": {*(given.allowed_tools or READING_TOOLS)} != {*READING_TOOLS},
        "max_rounds": given.max_rounds not in (None, 1),
        "expect_verdict": given.expect_verdict is False,
        **{
            name: getattr(given, name)
            for name in ("max_tokens", "spread", "failover", "avoid_provider")
        },
    }
    for name in filter(unusual.get, unusual):
        raise unsupported(name, "a reviewer reads, gives one verdict, and is chosen by its subject")
    reviewing.subject_of(call, subject, given.task)
    request = StartReview(
        id=given.run_id,
        subject=subject,
        cycles=1,
        to_reviewer=given.prompt,
        **aims(given.objective),
    )
    return reviewing.run_review(call, given.run_id, request)


def _task(call: Call, name: str, page: int = 0) -> Json:
    if not call.accepted(name):
        wait = next_call("orchestrator_read", task_id=name)
        return {"task_id": name, "status": "STARTING", "next": wait}
    call.readable((row := call.find(name, RunRow)).id, skip=BULKY_FIELDS)
    row = call.awaited(row)
    run = call.readable(name, skip=("prompt", "diff"))
    answer = results.answer_of(run)
    text, rest = results.page_of(answer, page * PAGE)
    following = next_call("orchestrator_read", task_id=name, page=page + bool(rest))
    if planned := run.state == "PLANNED":
        following = next_call("orchestrator_run", task_id=name)
    return {
        "task_id": name,
        "status": run.state,
        "route": results.route_of(run),
        **(results.circumstances(run, row) if run.reason or not planned else {}),
        "resumable": planned,
        "page": page,
        "text": text,
        "totalChars": len(answer),
        "nextPage": page + 1 if rest else None,
        "usage": run.usage,
        "costUnknown": not run.usage or run.usage.cost_usd is None,
        "next": following if planned or run.active or rest else None,
    }


def _item(call: Call, item: BatchItemRow, *, details: bool) -> Json:
    if item.run:
        call.readable(item.run, skip=BULKY_FIELDS)
    return {
        "id": item.id,
        "run_id": item.run,
        "state": item.state,
        "route_id": item.route,
        "reason": item.why,
        "summary": item.result and item.result.summary,
        "result": item.result if details else None,
    }
