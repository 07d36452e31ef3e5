"""Every attestation on record, whatever became of it."""

from collections.abc import Sequence

from msgspec import Struct

from routedeck.core.journal.reader import JournalReader
from routedeck.core.model.records import Attestation, Route
from routedeck.core.text.free_text import Free


class AttestationRow(Struct, frozen=True, kw_only=True):
    id: str
    route: str
    state: str
    applies_to: tuple[str, ...]
    """The routes that it vouches for now: none once their endpoint or model has changed."""
    data_classes: tuple[str, ...]
    domain: bool
    by: str
    basis: Free[str] = ""
    created_at: int


def attestation_rows(journal: JournalReader, routes: Sequence[Route]) -> list[AttestationRow]:
    return [
        AttestationRow(
            id=one.id,
            route=one.route,
            state=one.state,
            applies_to=tuple(
                route.id
                for route in routes
                if route.identity == one.identity and one.state == "attested"
            ),
            data_classes=one.data_classes,
            domain=one.domain,
            by=one.by,
            basis=one.basis,
            created_at=one.created_at,
        )
        for one in journal.select(Attestation, "1 ORDER BY rowid DESC")
    ]
