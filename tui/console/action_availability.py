"""Which of an operator's actions are worth offering for a row. The engine has the last word."""

from routedeck.core.config.backend_settings import AcpSettings, ApiSettings, PtySettings
from routedeck.core.config.catalog import RouteCatalog
from routedeck.core.model.status import ACTIVE
from routedeck.core.views.rows import ReviewRow, RouteRow, Row, RunRow, WorkflowRow
from routedeck.core.views.views import Views


def is_open_to(action: str, row: Row | None, views: Views, catalog: RouteCatalog | None) -> bool:
    match action:
        case "delegate" | "probe_all" | "attest" | "review_changes" | "batch":
            return bool(catalog and catalog.routes)
        case "new_plan" | "setup" | "configure" | "preferences" | "trust" | "clean":
            return True
        case "stop_engine":
            return views.local.engine_alive()
        case "export":
            return isinstance(row, RunRow | ReviewRow)
    if row is None or row.source != "local":
        return False
    match action:
        case "probe":
            return isinstance(row, RouteRow)
        case "revoke":
            return isinstance(row, RouteRow) and bool(row.attested_by)
        case "cancel":
            return isinstance(row, RunRow | ReviewRow | WorkflowRow) and row.status in ACTIVE
        case "forget":
            return getattr(row, "status", "working") not in ACTIVE and not row.forgotten
        case "launch" | "edit" | "complete":
            is_open = isinstance(row, WorkflowRow) and row.state == "active" and not row.forgotten
            return is_open and (action == "edit" or not getattr(row, "running", False))
        case "apply" | "discard" | "undo":
            from routedeck.tui.display.changes import disposals

            work = views.changes_of(row)
            return bool(work and action in disposals(work))
    return isinstance(row, RunRow) and not row.forgotten and _run_is_open_to(action, row, catalog)


def _run_is_open_to(action: str, row: RunRow, catalog: RouteCatalog | None) -> bool:
    is_work = row.kind not in ("review", "compact")
    worktree_gone = row.fate in ("applied", "discarded")
    goes_on = is_work and row.kind != "changes" and not (row.batch or worktree_gone)
    match action:
        case "review":
            return is_work and row.status not in ACTIVE
        case "send":
            return goes_on and row.state != "PLANNED"
        case "resume":
            return row.state == "PLANNED"
        case "fork":
            return row.turns > (row.state == "RUNNING")
    assert action == "attach"
    backend = catalog and catalog.backends.get(row.backend or "")
    at_rest = row.status not in ACTIVE and row.session in ("warm", "released")
    if isinstance(backend, AcpSettings):
        at_rest &= any(mode.attach_args for mode in backend.modes.values())
    return at_rest and goes_on and not isinstance(backend, ApiSettings | PtySettings)
