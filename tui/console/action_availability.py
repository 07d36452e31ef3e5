"""Which of an operator's actions are worth offering for a row. The engine has the last word."""

from routedeck.core.config.backend_settings import AcpSettings, ApiSettings, PtySettings
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.model.records.status import ACTIVE
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.core.views.views import Views


def is_open_to(action: str, row: Row | None, views: Views, catalog: RouteCatalog | None) -> bool:
    if views.host and action != "export" and not views.can_act_on(views.host.name):
        return False
    match action:
        case "delegate" | "probe_all" | "attest" | "review_changes" | "batch" | "trial":
            return bool(views.host or (catalog and catalog.routes))
        case "new_plan" | "setup" | "configure" | "preferences" | "trust" | "clean" | "hook":
            return True
        case "stop_engine":
            return views.engine_alive()
        case "export":
            return isinstance(row, RunRow | ReviewRow)
        case "review" if isinstance(row, RunRow) and row.source != "local":
            return row.kind != "batch" and row.status in ("done", "partial")
    if row is None or row.source != "local":
        return False
    match action:
        case "probe":
            return isinstance(row, RouteRow)
        case "revoke":
            return isinstance(row, RouteRow) and bool(row.attested_by)
        case "cancel" if isinstance(row, RunRow) and row.landing:
            return True
        case "cancel":
            return isinstance(row, RunRow | ReviewRow | WorkflowRow) and row.status in ACTIVE
        case "forget":
            return getattr(row, "status", "working") not in ACTIVE and not row.forgotten
        case "launch" | "edit" | "complete":
            is_open = isinstance(row, WorkflowRow) and row.state == "active" and not row.forgotten
            return is_open and (action == "edit" or not getattr(row, "running", False))
        case "fix" | "dismiss":
            review = views.review_of(row)
            subject = review and action == "fix" and views.latest_work(review.subject)
            if subject and subject.kind == "imported":
                return False
            return bool(review and review.open_findings and review.status not in ACTIVE)
        case "apply" | "discard" | "undo" | "land":
            work = views.changes_of(row)
            return bool(work and action in work.actions)
    if not (isinstance(row, RunRow) and action in row.actions):
        return False
    if action == "handover":
        return bool(views.host or (catalog and catalog.routes.keys() - {row.route}))
    return action != "attach" or _has_own_interface(row, catalog)


def _has_own_interface(row: RunRow, catalog: RouteCatalog | None) -> bool:
    backend = catalog and catalog.backends.get(row.backend or "")
    if isinstance(backend, AcpSettings):
        return any(mode.attach_args for mode in backend.modes.values())
    return not isinstance(backend, ApiSettings | PtySettings)
