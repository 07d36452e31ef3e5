"""Routes, their evidence and their attestations."""

from typing import Any, Literal

from msgspec import to_builtins

from routedeck.core.base.digests import digest
from routedeck.core.base.fixes import Fix
from routedeck.core.base.structs import replace
from routedeck.core.model.records.base import Origin, Record
from routedeck.core.model.tasks import DataClass, Pool
from routedeck.core.model.usage import Price, Usage
from routedeck.core.text.free_text import Free


class Route(Record, frozen=True, kw_only=True):
    backend: str
    fingerprint: str
    """A digest of all that a probe's result depends on. Evidence is stored under it."""
    identity: str
    """Endpoint, provider and model. Attestations are kept under it."""
    account: str = ""
    """A digest of the endpoint and its login or key variable. Quotas are kept under it."""
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    pools: dict[Pool, int] = {}
    """Its priority in each pool, from 0."""
    price: Price | None = None
    stand_in: bool = False
    removed: bool = False


class Evidence(Record, frozen=True, kw_only=True):
    """What one round of probes showed. The id is a digest of everything else, as it is stored."""

    route: str
    fingerprint: str
    issued_at: int
    expires_at: int
    duration_ms: int
    probes: dict[str, bool]
    reason: str | None = None
    why: Free[str | None] = None
    hint: Free[str | None] = None
    fix: Free[tuple[Fix, ...]] = ()
    usage: Usage | None = None
    altered: bool = False
    """Set on reading, never stored: the stored JSON does not match the id."""

    @property
    def available(self) -> bool:
        return bool(self.probes.get("tools") or self.probes.get("text"))

    def sealed(self) -> "Evidence":
        """Gives new evidence its id. Stored evidence may have had other fields: see `altered`."""
        return replace(self, id=evidence_id(to_builtins(self)))


def evidence_id(stored: dict[str, Any]) -> str:
    return f"e{digest(stored | {'id': ''})[:31]}"


class Attestation(Record, frozen=True, kw_only=True):
    route: str
    identity: str
    state: Literal["requested", "attested", "denied", "revoked"]
    created_at: int
    data_classes: tuple[DataClass, ...] = ()
    domain: bool = False
    by: Free[str] = ""
    basis: Free[str] = ""
    requested_by: str | None = None
    """The run that asked, if it was one."""
    origin: Origin | None = None
