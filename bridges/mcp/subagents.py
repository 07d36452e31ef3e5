"""The seven `subagent` tools. A subagent is a run, and no model relays its answer."""

from pathlib import Path
from typing import Literal

from routedeck.bridges.mcp import results
from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import Offset, label
from routedeck.bridges.mcp.records import runs_in_folder
from routedeck.bridges.mcp.results import next_call
from routedeck.bridges.mcp.tool import Arguments, Tools, unsupported
from routedeck.core.base.errors import BadInput
from routedeck.core.config.backend_settings import ApiSettings, type_of
from routedeck.core.journal.ids import new_id
from routedeck.core.model.permissions import READING_TOOLS, WRITING_TOOLS, Permission, tools_for
from routedeck.core.model.records.runs import RouteOverride, Run, Scope
from routedeck.core.model.requests import Delegate, Fork, Send
from routedeck.core.model.usage import OnLimit
from routedeck.core.roles.library import RoleLibrary, with_role
from routedeck.core.roles.plugin_format import ToolFilter, backend_kind, tool_named
from routedeck.core.views.lookups import last_prompt, tool_call_count
from routedeck.core.views.rows import RunRow

tools = Tools()
_Mode = Literal["readonly", "default", "ask", "edit", "full"]
_EXCERPT_CHARS = 300
_SPAWNING = "it names a way in which the harness starts a child; choose with backend and model"
_INHERITED = dict.fromkeys(
    ("model", "persona", "toolFilter", "cwd", "provider"), "a fork keeps that of its source"
)


class StartArguments(Arguments, frozen=True, kw_only=True):
    description: str
    prompt: str
    permission_mode: _Mode | None = None

    @property
    def permission(self) -> Permission | None:
        return "ask" if self.permission_mode == "default" else self.permission_mode


class SubagentArguments(
    StartArguments, frozen=True, kw_only=True, rename={"tool_filter": "toolFilter"}
):
    role: str = "general"
    backend: str | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    persona: str | None = None
    tool_filter: ToolFilter | None = None
    cwd: str = "."
    run_in_background: bool = True


class ForkArguments(StartArguments, frozen=True, kw_only=True):
    old_ids = ("subagent_id",)
    subagent_id: str
    run_in_background: bool = False
    allow_masked: bool = False


class SubagentId(Arguments, frozen=True, kw_only=True):
    old_ids = ("subagent_id",)
    subagent_id: str


class SubmitArguments(SubagentId, frozen=True, kw_only=True):
    task: str
    at: str | None = None
    now: bool = False
    allow_masked: bool = False
    route: str | None = None
    on_limit: OnLimit | None = None


class WaitArguments(SubagentId, frozen=True, kw_only=True):
    timeout_ms: Offset | None = None
    offset: Offset = 0


@tools.add(refused={"provider": _SPAWNING})
def subagent(call: ToolCall, given: SubagentArguments) -> Json:
    """Start a child agent, by default read-only and in the background."""
    if (given.persona or "").startswith("@preset:"):
        raise unsupported("persona", "routedeck cannot read the harness's presets; give the text")
    name = new_id(call.journal, "run")
    fields: Json = {
        "id": name,
        "prompt": given.prompt,
        "intent": label(given.description),
        "role": given.role,
        "persona": given.persona,
        "pin": _pin(call, given),
    }
    cwd = str(Path(call.origin.folder, given.cwd))
    # The role may supply the permission, on which the tools that a filter leaves depend.
    draft = Delegate(
        scope=Scope(cwd=cwd, permission=given.permission or "readonly"),
        permission_from_role=given.permission is None,
        **fields,
    )
    permission = with_role(draft, call.connection.home)[0].scope.permission
    scope = Scope(cwd=cwd, permission=permission, tools=_filtered(given.tool_filter, permission))
    return _started(call, name, Delegate(scope=scope, **fields), given.run_in_background)


@tools.add(refused=_INHERITED)
def subagent_fork(call: ToolCall, given: ForkArguments) -> Json:
    """Start a child that knows the finished turns of the child `subagent_id`."""
    name = new_id(call.journal, "run")
    request = Fork(
        id=name,
        source=given.subagent_id,
        prompt=given.prompt,
        intent=label(given.description),
        permission=given.permission,
        allow_masked=given.allow_masked,
    )
    return _started(call, name, request, given.run_in_background)


@tools.add()
def subagent_submit(call: ToolCall, given: SubmitArguments) -> Json:
    """Send a child a follow-up, and return the answer. `at` is FILE:LINE. `now` steers its turn.
    `route` hands it over; at a limit, `on_limit` wait continues at the reset."""
    name = given.subagent_id
    request = Send(
        id=name,
        prompt=given.task,
        at=given.at,
        now=given.now,
        route=given.route,
        on_limit=given.on_limit,
        allow_masked=given.allow_masked,
    )
    call.start(name, request)
    return subagent_wait(call, WaitArguments(subagent_id=name))


@tools.add(reads_only=True)
def subagent_progress(call: ToolCall, given: SubagentId) -> Json:
    """Say at once what a child is doing."""
    call.limit_wait(0)
    if not call.accepted(given.subagent_id):
        return {"status": "running", "state": "STARTING"}
    row = _latest(call, given.subagent_id)
    run = call.readable(row.id, skip=("diff",))
    return {
        **_child(run, row),
        **results.status_details(run, row),
        "turns": run.turns,
        "stepCount": tool_call_count(call.journal, run.id),
        "tool": row.tool,
        "retrying": row.retrying,
        "lastTask": last_prompt(call.journal, run.id, _EXCERPT_CHARS)
        or run.prompt[:_EXCERPT_CHARS],
        "lastAnswer": run.output[:_EXCERPT_CHARS] or None,
        "tokenUsage": run.usage,
    }


@tools.add(reads_only=True)
def subagent_wait(call: ToolCall, given: WaitArguments) -> Json:
    """Wait for a child, and return its answer. After a timeout it continues."""
    name = given.subagent_id
    if given.timeout_ms is not None:
        call.limit_wait(given.timeout_ms / 1000)
    again = next_call("subagent_wait", subagent_id=name)
    if not call.accepted(name):
        return {"status": "timeout", "state": "STARTING", "next": again}
    run, row = call.answered(_latest(call, name))
    state = {"state": run.state, **results.status_details(run, row)}
    if run.failovers or run.handovers:
        state |= results.route_of(run)
    if run.active:
        return {"status": "timeout", **state, "next": again}
    answer = results.answer_of(run)
    text, rest = results.page_of(answer, given.offset)
    stop = {"done": "completed", "partial": "max-tokens", "failed": "error"}.get(row.status)
    return {
        "status": "completed" if stop else "aborted",
        "stopReason": stop or "aborted",
        **state,
        "answer": text,
        "total_chars": len(answer) if rest or given.offset else None,
        "next": next_call("subagent_wait", subagent_id=name, offset=rest) if rest else None,
    }


@tools.add(reads_only=True)
def subagent_roles(call: ToolCall, given: Arguments) -> Json:
    """List the roles."""
    roles = [
        {
            "id": role["id"],
            "description": role.get("description") or role.get("error"),
            "backend": role.get("backend"),
            "permissionMode": role.get("permission") or "readonly",
            "allowDelegation": role.get("levels") != 0,
        }
        for role in RoleLibrary(call.connection.home).listing()
    ]
    return {"roles": roles}


@tools.add(reads_only=True)
def subagent_agents(call: ToolCall, given: Arguments) -> Json:
    """List the backends, and the newest children started from this folder."""
    routes = call.catalog.routes.values()
    availability = {
        name: {
            "type": type_of(backend),
            "installed": None
            if isinstance(backend, ApiSettings)
            else Path(backend.command[0]).is_absolute() and Path(backend.command[0]).exists(),
            "permissions": backend.permissions,
            "models": [route.model for route in routes if route.backend == name and route.model],
        }
        for name, backend in call.catalog.backends.items()
    }
    children = [_child(run, call.find(run.id, RunRow)) for run in runs_in_folder(call)]
    return {"availability": availability, "children": children}


def _started(call: ToolCall, name: str, request: Delegate | Fork, background: bool) -> Json:
    handle = {"kind": "continuable", "child_id": name}
    wait = next_call("subagent_wait", subagent_id=name)
    if not call.start(name, request):
        return {**handle, "state": "STARTING", "next": wait}
    if not background:
        ended = subagent_wait(call, WaitArguments(subagent_id=name))
        if (status := ended.pop("status")) != "timeout":
            answer = {"output": ended.pop("answer"), "stop_reason": ended.pop("stopReason")}
            return {"kind": "foreground", "run_id": name, "status": status, **answer, **ended}
    run = call.readable(name)
    terms = {
        "backend": run.route.backend,
        "role": run.role,
        "permission_mode": run.scope.permission,
    }
    return {**handle, **terms, **results.route_of(run), "next": wait}


def _latest(call: ToolCall, name: str) -> RunRow:
    """The row of a run's latest revision, which has its session and takes follow-ups."""
    run = call.readable(call.find(name, RunRow).id)
    row: RunRow = call.find(call.journal.latest_of_thread(run), RunRow)
    return row


def _child(run: Run, row: RunRow) -> Json:
    resting = "inactive" if row.session == "warm" else "stored"
    return {
        "subagent_id": run.id,
        "label": run.intent,
        "status": "unknown" if row.status == "lost" else "running" if run.active else resting,
        "state": run.state,
        **results.readiness(row),
        "backend": run.route.backend,
        "model": run.route.model,
        "permission_mode": run.scope.permission,
    }


def _pin(call: ToolCall, given: SubagentArguments) -> RouteOverride:
    backend, model, catalog = given.backend, given.model, call.catalog
    if backend and backend not in catalog.backends:
        backend = backend_kind(backend)
    routes = catalog.routes.values()
    # The plugin also takes provider/model, and a model's own name may hold a slash.
    if not any(route.model == model for route in routes):
        for route in routes:
            if model == f"{route.provider}/{route.model}":
                return RouteOverride(route=route.id, backend=backend, effort=given.reasoning_effort)
    return RouteOverride(backend=backend, model=model, effort=given.reasoning_effort)


def _filtered(wanted: ToolFilter | None, permission: Permission) -> frozenset[str] | None:
    if wanted is None:
        return None
    known = READING_TOOLS + WRITING_TOOLS
    if any(tool_named(name) not in known for name in (*(wanted.allow or ()), *wanted.deny)):
        raise BadInput("INVALID_TOOL_FILTER", f"A filter can name only {', '.join(known)}.")
    offered = frozenset(tools_for(permission))
    # What is allowed by name stays in, so that the engine refuses a tool beyond the permission.
    left = wanted.tools & offered if wanted.allow is None else wanted.tools
    return None if left == offered else left
