"""Tools about routes, their evidence and their usage."""

from functools import cache

from routedeck.bridges.mcp.call import ToolCall
from routedeck.bridges.mcp.connection import Json
from routedeck.bridges.mcp.plugin_arguments import probes_for
from routedeck.bridges.mcp.results import model_of
from routedeck.bridges.mcp.tool import Arguments, Tools
from routedeck.core.base.times import parse_time
from routedeck.core.model.records.routes import Route
from routedeck.core.model.records.runs import Scope
from routedeck.core.model.requests import Attest, Qualify
from routedeck.core.model.tasks import DataClass
from routedeck.core.routing.route_query import capacity
from routedeck.core.routing.scores import scores_in
from routedeck.core.views.rows import RouteRow
from routedeck.core.views.spending import journal_spending
from routedeck.core.views.usage_report import Grouping, starts_for, usage_report

tools = Tools()


class Statement(Arguments, frozen=True, kw_only=True, rename="camel"):
    attested_by: str
    basis: str
    data_classes: tuple[DataClass, ...] = ()
    domain_evidence: bool = False


class QualifyArguments(Arguments, frozen=True, kw_only=True):
    route_id: str
    effort: str | None = None
    capabilities: tuple[str, ...] = ()
    attestation: Statement | None = None


class UsageArguments(Arguments, frozen=True, kw_only=True):
    since: str | None = None
    by: Grouping = "route"


@tools.add(reads_only=True)
def orchestrator_inventory(call: ToolCall, given: Arguments) -> Json:
    """List the routes, their evidence, and this caller's limits."""
    routes = [
        {
            "id": row.id,
            **model_of(row),
            "pools": row.pools,
            "reserve": not row.pools,
            "state": row.state,
            "quota": row.windows or None,
            "limited_until": row.limit and row.limit.until,
        }
        for row in _rows(call)
    ]
    return {"routes": routes, "qualifications": qualifications(call), "limits": call.limits}


@tools.add()
def orchestrator_qualify(call: ToolCall, given: QualifyArguments) -> Json:
    """Probe a route again; work probes what it needs by itself. An attestation only becomes a
    request to the operator."""
    route = call.catalog.route(given.route_id, effort=given.effort)
    request = Qualify(
        routes=(route.id,), effort=given.effort, probes=probes_for(given.capabilities)
    )
    name, asked = f"the probe of {route.id} {route.effort or ''}".strip(), None
    if statement := given.attestation:
        attest = Attest(
            route=route.id,
            by=statement.attested_by,
            basis=statement.basis,
            data_classes=statement.data_classes,
            domain=statement.domain_evidence,
        )
        asked = call.request(attest)
    if not call.start(name, request):
        return {"status": "PROBING", "attestation": asked, "next": "Make the same call again."}
    (row,) = _rows(call, route)
    return _qualification(row) | {"attestation": asked}


@tools.add(reads_only=True)
def orchestrator_capacity(call: ToolCall, given: Arguments) -> Json:
    """Say which routes of each pool can take work now, without a probe."""
    pools = {
        pool["pool"]: {
            "dispatchable": len(usable := pool["usable"]),
            "total": len(usable) + len(pool["reasons"]),
            "selects": usable[0] if usable else None,
            "failoverAvailable": len(usable) > 1,
            "independentReviewPossible": pool["independent_review"],
            "routes": [{"route_id": name, "dispatchable": True} for name in usable]
            + [
                {"route_id": rejection.route, "dispatchable": False, "reason": rejection.reason}
                for rejection in pool["reasons"]
            ],
        }
        for pool in capacity(call.catalog, call.journal)
    }
    reserve = [route.id for route in call.catalog.routes.values() if not route.pools]
    return {"pools": pools, "reserveRoutes": reserve}


@tools.add(reads_only=True)
def orchestrator_scores(call: ToolCall, given: Arguments) -> Json:
    """Say how well each route has written and reviewed in this repository, with 95% intervals.
    Only a comparison's `result` names a winner."""
    catalog, folder = call.catalog, call.origin.folder
    call.limits.check_scope(Scope(cwd=folder))
    routes = list(catalog.routes.values())
    return {"scores": scores_in(folder, catalog.config, catalog.home, call.journal, routes)}


@tools.add(reads_only=True)
def orchestrator_usage(call: ToolCall, given: UsageArguments) -> Json:
    """Total tokens and cost in your folders. `since`: a date, or an age like 2h."""
    since, holds = parse_time(given.since), cache(call.limits.holds)
    starts = starts_for(given.by, since)
    shares = [
        share
        for share in journal_spending(call.journal, starts)
        if share.folder is None or holds(share.folder)
    ]
    return usage_report(given.by, since, starts, {None: shares}).as_json()


def qualifications(call: ToolCall) -> list[Json]:
    return [_qualification(row) for row in _rows(call) if row.evidence_id]


def _rows(call: ToolCall, *routes: Route) -> list[RouteRow]:
    return call.source.routes(routes or list(call.catalog.routes.values()))


def _qualification(row: RouteRow) -> Json:
    return {
        "id": row.id,
        **model_of(row),
        "evidenceId": row.evidence_id,
        "available": bool(row.probes.get("tools") or row.probes.get("text")),
        "issuedAt": row.issued_at,
        "expiresAt": row.expires_at,
        "expired": row.state == "expired",
        "caseResults": [{"name": name, "passed": passed} for name, passed in row.probes.items()],
        "allowedDataClasses": row.data_classes,
        "domainEvidence": row.domain,
        "reason": row.reason,
        "message": row.why,
    }
