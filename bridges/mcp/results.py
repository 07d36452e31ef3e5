"""Builds the results of tools: a run's answer in pages, and never its transcript."""

from collections.abc import Iterable

import msgspec

from routedeck.bridges.mcp.connection import Json
from routedeck.core.base.errors import BadInput
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Run
from routedeck.core.model.verdicts import Verdict, read_verdict
from routedeck.core.views.rows import RouteRow, RunRow

PAGE = 12_000


def next_call(tool: str, **arguments: object) -> str:
    return f"{tool} {msgspec.json.encode(arguments).decode()}"


def page_of(text: str, offset: int) -> tuple[str, int | None]:
    """Returns the page at this offset, and the offset of the next page if there is one."""
    if offset > len(text):
        raise BadInput("INVALID_OFFSET", f"The answer has only {len(text)} characters.")
    end = offset + PAGE
    return text[offset:end], end if end < len(text) else None


def page_of_items(items: Iterable[Json]) -> list[Json]:
    """Returns as many items as fit on a page, and at least one."""
    page: list[Json] = []
    room = PAGE
    for item in items:
        room -= len(msgspec.json.encode(item))
        if page and room < 0:
            break
        page.append(item)
    return page


def answer_of(run: Run) -> str:
    """The answer of the latest turn. An active run's `output` is that of the turn before."""
    return "" if run.active or run.state in ("PLANNED", "NOT_STARTED") else run.output


def cost_unknown(run: Run) -> bool:
    return not run.usage or run.usage.cost_usd is None


def route_of(run: Run) -> Json:
    return {"route_id": run.route.id, **model_of(run.route)}


def model_of(route: Route | RouteRow) -> Json:
    return {
        "provider": route.provider,
        "model": route.model,
        "effort": route.effort,
        "stand_in": route.stand_in or None,
    }


def status_details(run: Run, row: RunRow) -> Json:
    """The fields that explain a run's state."""
    needs_explanation = row.status not in ("done", "working")
    return {
        "reason": run.reason,
        "message": run.message or (row.known_by if needs_explanation else None),
        "limited_until": row.limit and row.limit.until,
        "earlier_routes": row.earlier_routes or None,
        "forgotten": run.forgotten or None,
        "changed_files": run.changed_files,
        "ignored_files": run.ignored or None,
        "worktree": row.worktree if run.scope.writes else None,
        **readiness(row),
    }


def readiness(row: RunRow) -> Json:
    """The state of a run's checks and review, so that failed work does not look complete."""
    refusal = row.not_ready
    return {
        "check_state": row.check_state,
        "review_state": row.review_state,
        "last_review": row.last_review,
        "not_ready": refusal.message if refusal and row.finished_at else None,
    }


def selection(run: Run) -> Json:
    routing = run.routing
    return {
        "status": "SELECTED",
        "route": run.route.id,
        "pool": routing.pool,
        "reason": routing.reason,
        "grounds": routing.grounds,
        "standby": routing.standby,
    }


def verdict_of(verdict: Verdict | None) -> Json | None:
    if verdict is None:
        return None
    result: Json = {
        key: value for key, value in msgspec.to_builtins(verdict).items() if value != ()
    }
    result["onObjective"] = result.pop("on_objective")
    return result


def delegation(run: Run, row: RunRow, offset: int = 0) -> Json:
    answer = answer_of(run)
    text, rest = page_of(answer, offset)
    verdict = run.verdict if run.kind == "review" else read_verdict(answer, [run.prompt])
    avoided = run.routing.avoid
    independence = {"independent": run.avoided_provider, "avoidedProvider": avoided}
    return {
        "run_id": run.id,
        "state": run.state,
        **route_of(run),
        **status_details(run, row),
        "text": text,
        "total_chars": len(answer),
        "next_offset": rest,
        "verdict": None if offset else verdict_of(verdict),
        "independence": independence if avoided else None,
        "failovers": run.failovers or None,
        "evidence_id": run.evidence_id,
        "usage": run.usage,
        "cost_unknown": cost_unknown(run),
        "next": next_read(run.id, rest) if run.active or rest else None,
    }


def starting(run_id: str) -> Json:
    return {"run_id": run_id, "state": "STARTING", "next": next_read(run_id)}


def next_read(run_id: str, offset: int | None = None) -> str:
    position = {"offset": offset} if offset else {}
    return next_call("orchestrator_delegate_read", run_id=run_id, **position)
