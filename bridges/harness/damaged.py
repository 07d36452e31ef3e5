"""The one row that stands for a run whose record cannot be read."""

from routedeck.bridges.harness.files import FAULTS
from routedeck.core.views.listing import place
from routedeck.core.views.rows import RunRow


def damaged_run(
    run_id: str, key: str, kind: str, fault: str, at: int | None, owner: str | None = None
) -> RunRow:
    return RunRow(
        id=run_id,
        source="harness",
        key=key,
        place=place(at, key, active=False),
        owner=owner,
        warnings=(FAULTS[fault],),
        kind=kind,
        state="UNREADABLE",
        status="damaged",
        known_by=FAULTS[fault],
        reason=fault,
        created_at=at,
    )
