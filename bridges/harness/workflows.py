"""The workflows of one home, with statuses inferred from their sessions."""

from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import ERROR_TEXTS
from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.json_file import JsonFile
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.plan_ledger import LedgerReader, Workflow
from routedeck.bridges.harness.sessions.sessions import Session, Sessions
from routedeck.core.model.records.status import ACTIVE, Status
from routedeck.core.model.sort_key import sort_key
from routedeck.core.views.by_kind.workflows import OUTCOMES, with_diffs
from routedeck.core.views.rows import Detail, PlanVersion, WorkflowRow

_FILE = "meta_orchestrator.json"


class Workflows:
    def __init__(self, home: str, redactor: Redactor) -> None:
        self._home, self._redactor = home, redactor
        self._ledger = JsonFile(f"{home}/storages/{_FILE}", LedgerReader())
        self.rows: list[WorkflowRow] = []
        self._recorded: dict[str, tuple[Workflow, WorkflowRow]] = {}

    def update(self, sessions: Sessions, now: int, *, reload: bool, sessions_changed: bool) -> bool:
        """Updates the rows, and returns whether they may have changed."""
        if (reload or self._ledger.retry_until is not None) and self._ledger.reload(now):
            self._load_rows()
        elif not sessions_changed:
            return False
        self.rows = [
            _with_status(workflow, row, sessions.at_home.get((self._home, row.owner or "")))
            for workflow, row in self._recorded.values()
        ]
        return True

    def detail(self, key: str) -> Detail | None:
        if (found := self._recorded.get(key)) is None:
            return None
        workflow, row = found
        versions = with_diffs(
            PlanVersion(
                version=mutation.spec.version,
                at=mutation.spec.updated_at,
                reason=self._redactor.json(mutation.reason),
                spec=self._redactor.json(whole),
            )
            for mutation, whole in workflow.versions
        )
        supersedes = workflow.versions[0][0].supersedes if workflow.versions else None
        facts = {"session": row.owner, "supersedes": supersedes, "file": self._ledger.path}
        return Detail(facts=self._redactor.json(facts), versions=versions)

    def _load_rows(self) -> None:
        error_code, before = self._ledger.error_code, self._recorded
        recorded = {}
        for workflow in (
            [Workflow(_FILE, "", error_code=error_code)] if error_code else self._ledger.value or ()
        ):
            key = key_for(f"{self._ledger.path}\0{workflow.session}\0{workflow.id}")
            same = key in before and before[key][0] is workflow
            recorded[key] = before[key] if same else (workflow, self._row(workflow, key))
        self._recorded = recorded

    def _row(self, workflow: Workflow, key: str) -> WorkflowRow:
        redactor, error_code = self._redactor, ERROR_TEXTS[workflow.error_code or "MALFORMED"]
        row = WorkflowRow(
            id=redactor.name(workflow.id),
            source="harness",
            key=key,
            place=sort_key(workflow.session_created_at, key, active=False),
            owner=redactor.name(workflow.session) or None,
            warnings=(error_code,),
            state="damaged",
            status="damaged",
            known_by=error_code,
        )
        if workflow.error_code:
            return row
        spec, closing = workflow.versions[-1][0].spec, workflow.closing
        row = replace(
            row,
            place=sort_key(spec.created_at, key, active=False),
            warnings=(),
            state="active",
            status="unknown",
            known_by="It was never closed, and its session's log has not been found.",
            version=spec.version,
            pattern=redactor.name(spec.pattern),
            stages=len(spec.stages),
            excerpt=redactor.start(spec.analysis),
            created_at=spec.created_at,
            updated_at=spec.updated_at,
        )
        if closing:
            return replace(
                row,
                state="completed",
                status=OUTCOMES.get(closing.disposition or "", "unknown"),
                known_by="The model declared this outcome. Nothing checked it.",
                outcome=redactor.maybe(closing.disposition),
                outcome_text=redactor.json(closing.outcome),
            )
        if workflow.superseded_by:
            return replace(
                row,
                state="superseded",
                status="cancelled",
                known_by="A later plan of the same session replaced it.",
                superseded_by=redactor.name(workflow.superseded_by),
            )
        return row


def _with_status(workflow: Workflow, row: WorkflowRow, session: Session | None) -> WorkflowRow:
    if session is None or row.state in ("damaged", "superseded"):
        return row
    if session.row.created_at not in (None, workflow.session_created_at):
        warning = "It belongs to an earlier session of the same id, and the plugin ignores it."
        known_by = warning if row.state == "active" else row.known_by
        return replace(row, warnings=(warning,), known_by=known_by)
    if row.state == "completed":
        # Only the log has the time of completion.
        closed_at = session.log.summary.totals.workflows_closed.get(workflow.id)
        return replace(row, updated_at=closed_at or row.updated_at)
    status, known_by = _inferred_status(session)
    where = sort_key(row.created_at, row.key, active=status in ACTIVE)
    return replace(row, status=status, known_by=f"It has not been closed. {known_by}", place=where)


def _inferred_status(session: Session) -> tuple[Status, str]:
    own = session.row
    family = [row for row in session.tree if row.place.startswith(own.place)]
    if own.status in ACTIVE | {"crashed"}:
        return own.status, f"Its session is {own.status}."
    if any(row.status in ACTIVE for row in family):
        return "working", "A child of its session is still at work."
    turn_began = session.log.summary.totals.began_at or 0
    if any(row.status == "crashed" and (row.heard_at or 0) >= turn_began for row in family):
        return "crashed", "A child crashed, and its session has not begun a turn since."
    if own.status in ("unknown", "damaged"):
        return "unknown", "What its session is doing is not known."
    return "idle", "Its session's last turn is over."
