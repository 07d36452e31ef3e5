"""Turns every attestation on record into a row, whatever its state."""

from collections.abc import Sequence

from msgspec import Struct

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records.routes import Attestation, Route
from routedeck.core.text.free_text import Free


class AttestationRow(Struct, frozen=True, kw_only=True):
    id: str
    route: str
    state: str
    applies_to: tuple[str, ...]
    """The routes that it applies to now: none once their endpoint or model has changed."""
    data_classes: tuple[str, ...]
    domain: bool
    by: str
    basis: Free[str] = ""
    created_at: int


def attestation_rows(journal: JournalReader, routes: Sequence[Route]) -> list[AttestationRow]:
    return [
        AttestationRow(
            id=record.id,
            route=record.route,
            state=record.state,
            applies_to=tuple(
                route.id
                for route in routes
                if route.identity == record.identity and record.state == "attested"
            ),
            data_classes=record.data_classes,
            domain=record.domain,
            by=record.by,
            basis=record.basis,
            created_at=record.created_at,
        )
        for record in journal.select(Attestation, "1 ORDER BY rowid DESC")
    ]
