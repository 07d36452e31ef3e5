"""Turns requests that wait for a person into rows."""

from pathlib import Path

from routedeck.core.base.structs import replace
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.decisions import Approval, Dismissal, Question, Trust
from routedeck.core.model.records.routes import Attestation
from routedeck.core.model.records.runs import Run
from routedeck.core.views.rows import RequestRow


def attestation_request(attestation: Attestation) -> RequestRow:
    return replace(
        _row(attestation),
        route=attestation.route,
        requested_by=attestation.requested_by,
        via=str(attestation.origin) if attestation.origin else None,
        data_classes=attestation.data_classes,
        domain=attestation.domain,
        by=attestation.by,
        basis=attestation.basis,
    )


def trust_request(trust: Trust) -> RequestRow:
    return replace(
        _row(trust),
        kind="trust",
        requested_by=trust.requested_by,
        via=str(trust.origin) if trust.origin else None,
        cwd=str(Path(trust.path).parent),
        detail=trust.settings,
    )


def dismissal_request(dismissal: Dismissal) -> RequestRow:
    finding = dismissal.about
    about = f"{finding.severity} {finding.place}\n{finding.detail}" if finding else ""
    return replace(
        _row(dismissal),
        kind="dismissal",
        requested_by=dismissal.requested_by,
        via=str(dismissal.origin) if dismissal.origin else None,
        cwd=dismissal.repository,
        detail=f"{dismissal.finding} {about}\nReason: {dismissal.reason}",
    )


def approval_row(approval: Approval, journal: JournalReader) -> RequestRow:
    run = journal.require(Run, approval.run, skip=BULKY_FIELDS)
    return replace(
        _row(approval),
        kind=approval.kind,
        route=run.route.id,
        requested_by=run.id,
        intent=run.intent,
        cwd=run.folder,
        tool=approval.tool,
        detail=approval.detail,
        covers=approval.covers,
        patterns=approval.patterns,
    )


def question_row(question: Question) -> RequestRow:
    return replace(
        _row(question),
        kind=question.kind,
        requested_by=question.about,
        detail=question.text,
    )


def _row(asked: Attestation | Dismissal | Approval | Question | Trust) -> RequestRow:
    return RequestRow(
        id=asked.id,
        source="local",
        key=f"request/{asked.id}",
        place=f"{asked.created_at:013d}{asked.id}",
        created_at=asked.created_at,
        route="",
    )
