"""Reviews: the loop of `orchestrator_iterate`, and the single one of `orchestrator_delegate`."""

from typing import Literal

from msgspec import to_builtins

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import Count, Objective, PluginTask, objective_fields
from routedeck.bridges.mcp.results import next_read, page_of_items, starting, verdict_of
from routedeck.bridges.mcp.tool import Arguments, Tools, unsupported
from routedeck.core.model.permissions import tools_for
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import (
    DEFAULT_CYCLES,
    Dismiss,
    FixFindings,
    Request,
    ReviewChanges,
    ReviewTerms,
    StartReview,
)
from routedeck.core.model.tasks import Task, choose_pool, strictest
from routedeck.core.roles.library import RoleLibrary
from routedeck.core.roles.plugin_format import tool_named
from routedeck.core.views.rows import ReviewRow, RunRow

tools = Tools()


class IterateArguments(Arguments, frozen=True, kw_only=True):
    old_ids = ("reviews",)
    run_id: str
    reviews: str
    task: PluginTask | None = None
    review_prompt: str | None = None
    revise_prompt: str | None = None
    objective: str | Objective | None = None
    max_cycles: int = DEFAULT_CYCLES
    compact: bool = False
    allowed_tools: tuple[str, ...] | None = None
    max_tokens: Count | None = None
    panel: tuple[str, ...] = ()
    allow_masked: bool = False


@tools.add()
def orchestrator_iterate(call: ToolCall, given: IterateArguments) -> Json:
    """Have another provider review the finished run `reviews`, and its author revise it, until it
    is verified or the cycles run out. `run_id` names the loop. `panel` is the reviewers' routes."""
    subject = subject_of(call, given.reviews, given.task)
    own = (
        tools_for(subject.scope.permission) if subject.scope.tools is None else subject.scope.tools
    )
    if given.allowed_tools is not None and {*map(tool_named, given.allowed_tools)} != {*own}:
        why = f"the author revises with the tools that it had ({', '.join(sorted(own)) or 'none'})"
        raise unsupported("allowed_tools", why)
    request = StartReview(
        id=given.run_id,
        subject=given.reviews,
        cycles=given.max_cycles,
        compact=given.compact,
        max_tokens=given.max_tokens,
        panel=given.panel,
        allow_masked=given.allow_masked,
        to_reviewer=given.review_prompt,
        to_reviser=given.revise_prompt,
        **objective_fields(given.objective),
    )
    return run_review(call, given.run_id, request)


class FixArguments(Arguments, frozen=True, kw_only=True):
    run_id: str
    review: str
    max_cycles: int = DEFAULT_CYCLES


class DismissArguments(Arguments, frozen=True, kw_only=True):
    finding: str
    reason: str


@tools.add()
def orchestrator_fix(call: ToolCall, given: FixArguments) -> Json:
    """Fix `review`'s findings; review again."""
    request = FixFindings(review=given.review, id=given.run_id, cycles=given.max_cycles)
    return run_review(call, given.run_id, request)


@tools.add()
def orchestrator_dismiss(call: ToolCall, given: DismissArguments) -> Json:
    """Ask the operator to dismiss it."""
    return call.request(Dismiss(finding=given.finding, reason=given.reason))


class ChangesArguments(Arguments, frozen=True, kw_only=True):
    run_id: str
    changes: Literal["uncommitted", "staged", "branch"] = "uncommitted"
    base: str | None = None
    author: str | None = None
    panel: tuple[str, ...] = ()


@tools.add()
def orchestrator_review(call: ToolCall, given: ChangesArguments) -> Json:
    """Have this repository's changes reviewed. `base` is a branch's; `author` is your provider."""
    if given.base and given.changes != "branch":
        raise unsupported("base", "only a branch has one")
    request = ReviewChanges(
        cwd=call.origin.folder,
        staged=given.changes == "staged",
        branch=(given.base or "") if given.changes == "branch" else None,
        author=given.author,
        terms=ReviewTerms(id=given.run_id, panel=given.panel),
    )
    return run_review(call, given.run_id, request)


def subject_of(call: ToolCall, name: str, task: PluginTask | None) -> Run:
    """Returns the run to review. That run routes the review, so `task` must agree with it."""
    subject = call.readable(call.find(name, RunRow).id)
    if task is None:
        return subject
    asked, original = task.fields()["task"], subject.task
    role = RoleLibrary(call.connection.home).get(task.role or "standard").role
    pool_fields = {
        name: getattr(asked, name) for name in ("risk", "complexity", "escalate", "pool")
    }
    pool = choose_pool(Task(role=role, data_class=asked.data_class, **pool_fields)).pool
    if pool not in (choose_pool(original).pool, "advanced"):
        why = f"the advanced pool reviews and the author revises, so nothing runs in {pool}"
        raise unsupported("task", why)
    if strictest(asked.data_class, original.data_class, "internal") != strictest(
        original.data_class, "internal"
    ):
        raise unsupported("task", f"a review has its subject's data class, {original.data_class}")
    if {*asked.capabilities} - {*original.capabilities} or role in {"vision", "domain"} - {
        original.role
    }:
        raise unsupported("task", "a review needs no more of a route than its subject did")
    return subject


def run_review(call: ToolCall, name: str, request: Request) -> Json:
    if not call.start(name, request):
        return starting(name)
    return review(call, call.find(name, ReviewRow))


def review(call: ToolCall, row: ReviewRow) -> Json:
    call.readable(row.final_subject or "")
    row = call.awaited(row)
    # The folder's data class may have risen between two steps.
    for step in row.steps:
        call.readable(step)
    cycles = [
        {
            "cycle": cycle.cycle,
            "review": cycle.review,
            "reviewedBy": cycle.reviewed_by,
            "independent": cycle.independent,
            "panel": to_builtins(cycle.panel) or None,
            "verdict": cycle.verdict and cycle.verdict.verdict,
            "onObjective": cycle.verdict and cycle.verdict.on_objective,
            "reviewState": cycle.review_state,
            "decision": cycle.decision,
            "revise": cycle.revise,
            "revisedBy": cycle.revised_by,
            "revisionState": cycle.revision_state,
            "compaction": cycle.compaction,
        }
        for cycle in row.cycles
    ]
    return {
        "run_id": row.id,
        "state": "ENDED" if row.stop else "RUNNING",
        "stopped": row.stop,
        "reason": row.reason,
        "message": row.message,
        "independent": row.independent,
        "stale": row.stale or None,
        "verdict": verdict_of(row.cycles[-1].verdict) if row.stop and row.cycles else None,
        "otherFindings": (row.cycles and row.cycles[-1].other_findings) or None,
        "commits": row.commits,
        "changedFiles": row.changed_files,
        "leftOut": page_of_items(map(to_builtins, row.left_out)) or None,
        "leftOutCount": len(row.left_out) or None,
        "cycles": cycles,
        "maxCycles": row.max_cycles,
        "finalSubject": row.final_subject,
        "next": None if row.stop else next_read(row.id),
    }
