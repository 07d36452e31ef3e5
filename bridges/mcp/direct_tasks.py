"""The tools of a task for one model without tools, which is planned first and then run."""

from typing import ClassVar

from routedeck.bridges.mcp import results
from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import Count, Offset, PluginTask
from routedeck.bridges.mcp.results import PAGE, next_call
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Delegate, Resume
from routedeck.core.views.rows import RunRow

tools = Tools()


class TaskId(Arguments, frozen=True, kw_only=True):
    old_ids: ClassVar[tuple[str, ...]] = ("task_id",)
    task_id: str


class PlanArguments(TaskId, frozen=True, kw_only=True):
    old_ids = ()
    prompt: str
    task: PluginTask = PluginTask()
    max_rounds: int = 3
    max_tokens: Count | None = None


class ResumeArguments(TaskId, frozen=True, kw_only=True):
    allow_masked: bool = False


class PageArguments(TaskId, frozen=True, kw_only=True):
    page: Offset = 0


@tools.add(refused={"context_chars": "the only limit on a task's context is its model's"})
def orchestrator_plan(call: ToolCall, given: PlanArguments) -> Json:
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
    chosen = results.selection(call.readable(given.task_id))
    return {"selection": chosen, "task": _task(call, given.task_id)}


@tools.add()
def orchestrator_run(call: ToolCall, given: TaskId) -> Json:
    """Run a planned task, and return its answer."""
    call.start(given.task_id, Resume(id=given.task_id))
    return _task(call, given.task_id)


@tools.add()
def orchestrator_resume(call: ToolCall, given: ResumeArguments) -> Json:
    """Start work that was accepted and never sent. Nothing uncertain is repeated."""
    call.start(given.task_id, Resume(id=given.task_id, allow_masked=given.allow_masked))
    return _task(call, given.task_id)


@tools.add(reads_only=True)
def orchestrator_read(call: ToolCall, given: PageArguments) -> Json:
    """Wait for a task, and read a page of its answer."""
    return _task(call, given.task_id, given.page)


def _task(call: ToolCall, name: str, page: int = 0) -> Json:
    if not call.accepted(name):
        wait = next_call("orchestrator_read", task_id=name)
        return {"task_id": name, "status": "STARTING", "next": wait}
    run, row = call.answered(call.find(name, RunRow))
    answer = results.answer_of(run)
    text, rest = results.page_of(answer, page * PAGE)
    following = next_call("orchestrator_read", task_id=name, page=page + bool(rest))
    if planned := run.state == "PLANNED":
        following = next_call("orchestrator_run", task_id=name)
    return {
        "task_id": name,
        "status": run.state,
        "route": results.route_of(run),
        **(results.status_details(run, row) if run.reason or not planned else {}),
        "resumable": planned,
        "page": page,
        "text": text,
        "totalChars": len(answer),
        "nextPage": page + 1 if rest else None,
        "usage": run.usage,
        "costUnknown": results.cost_unknown(run),
        "next": following if planned or run.active or rest else None,
    }
