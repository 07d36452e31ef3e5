"""The tools of a batch: read-only tasks side by side."""

from routedeck.bridges.mcp import results
from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import Count, Offset, PluginTask
from routedeck.bridges.mcp.results import next_call
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.model.requests import BatchItem, StartBatch
from routedeck.core.views.rows import BatchItemRow, BatchRow

tools = Tools()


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
    old_ids = ("batch_id",)
    batch_id: str
    details: bool = False
    offset: Offset = 0


@tools.add()
def orchestrator_batch(call: ToolCall, given: BatchArguments) -> Json:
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
def orchestrator_batch_read(call: ToolCall, given: BatchReadArguments) -> Json:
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


def _item(call: ToolCall, item: BatchItemRow, *, details: bool) -> Json:
    if item.run:
        call.readable(item.run)
    return {
        "id": item.id,
        "run_id": item.run,
        "state": item.state,
        "route_id": item.route,
        "reason": item.why,
        "summary": item.result and item.result.summary,
        "result": item.result if details else None,
    }
