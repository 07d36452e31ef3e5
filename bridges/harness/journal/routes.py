"""The plugin's routes, and its evidence for them."""

from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal

from msgspec import Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from routedeck.bridges.harness.io.errors import ERROR_TEXTS, Unreadable
from routedeck.bridges.harness.io.files import key_for
from routedeck.bridges.harness.io.js_json import Time
from routedeck.bridges.harness.io.redactor import Redactor
from routedeck.bridges.harness.journal.envelopes import (
    Address,
    BridgedEnvelope,
    folder_of,
    open_bridged,
)
from routedeck.bridges.harness.journal.record_folder import Record, RecordFolder
from routedeck.core.model.sort_key import sort_key
from routedeck.core.text.terminal_safe import encodable
from routedeck.core.views.rows import Detail, RouteRow

Link = Literal["sound", "superseded", "missing"]
Claim = tuple[str | None, str | None, str | None, str | None]
"""An evidence id, with the provider, model and effort that a run claims it for."""

_BUILD = "portable-multi-agent-1"
_ROUTE_IDS = {
    ("codex", "gpt-5.6-luna"): "codex-luna",
    ("codex", "gpt-5.6-terra"): "codex-terra",
    ("codex", "gpt-5.6-sol"): "codex-sol",
    ("codex", "gpt-6-astra"): "codex-astra",
    ("claude", "claude-sonnet-5"): "claude-sonnet",
    ("claude", "claude-opus-5"): "claude-opus",
    ("claude", "claude-fable-5-1"): "claude-fable",
    ("deepseek-official", "deepseek-v4-flash"): "deepseek-v4-flash",
    ("deepseek-official", "deepseek-flash"): "deepseek-v41-flash",
    ("deepseek-official", "deepseek-v4-pro"): "deepseek-v4-pro",
    ("moonshotai", "kimi-k2.6"): "kimi-k3-256k",
    ("moonshotai", "kimi-k3"): "kimi-k3",
    ("moonshotai", "kimi-k2.7-code"): "kimi-coding",
    ("moonshotai", "kimi-k2.7-code-highspeed"): "kimi-highspeed",
    ("kimi-coding", "k3"): "kimi-k3",
}
_POOLS = {
    "economy": "codex-luna:medium deepseek-v4-flash:high kimi-k3-256k:high claude-sonnet:medium",
    "balanced": "codex-terra:medium claude-sonnet:medium deepseek-v41-flash:high",
    "advanced": "codex-sol:high claude-opus:high kimi-k3:high",
    "long-horizon": "claude-fable:xhigh codex-astra:xhigh kimi-k3:max",
}
_RANKED = [(pool, member) for pool, members in _POOLS.items() for member in members.split()]


class _Case(Struct):
    name: str
    passed: bool


class _Attestation(Struct, rename="camel"):
    attested_by: str | None = None
    basis: str | None = None


class _Qualification(Struct, rename="camel"):
    schema_version: Literal[1]
    provider: str
    model: str
    effort: str
    issued_at: Time
    expires_at: Time
    available: bool
    issuer: dict[str, Any]
    runtime_build_id: str
    adapter_fingerprint: str
    case_results: list[_Case] = []
    allowed_data_classes: list[str] = []
    domain_evidence: bool = False
    attestation: _Attestation | None = None


_TYPED = Decoder(BridgedEnvelope[_Qualification])
_LOOSE = Decoder(BridgedEnvelope[dict[str, Any]])


def route_id(provider: str, model: str) -> str:
    return _ROUTE_IDS.get((provider, model)) or f"{provider}/{model}"


def evidence_id(record: Any) -> str | None:
    """The id that the plugin derives from a qualification, and does not store with it."""
    if not isinstance(record, dict) or not isinstance(issuer := record.get("issuer"), dict):
        return None
    issued_at, runtime = record.get("issuedAt"), issuer.get("runtimeId")
    if not (isinstance(issued_at, int | float) and not isinstance(issued_at, bool)):
        return None
    if not (abs(issued_at) < 2**53 and issued_at == int(issued_at) and runtime):
        return None
    parts: list[Any] = [record.get(key) for key in ("provider", "model", "effort")]
    parts += str(int(issued_at)), runtime
    if not all(isinstance(part, str) for part in parts):
        return None
    return "e" + sha256(encodable("\0".join(parts)).encode()).hexdigest()[:31]


def read_route(redactor: Redactor, raw: bytes, at: Address, key: str) -> RouteRow:
    envelope = open_bridged(_TYPED, raw, at)
    found, name = envelope.data, redactor.name
    if found.runtime_build_id != _BUILD:
        raise Unreadable("NEWER_FORMAT")
    if "x" + found.adapter_fingerprint != folder_of(f"{found.provider}\0{found.model}\0{_BUILD}"):
        raise Unreadable("MALFORMED")
    provider, model = name(found.provider), name(found.model)
    member = f"{route_id(provider, model)}:{found.effort}"
    ranks = [rank for rank, (_, ranked) in enumerate(_RANKED) if ranked == member]
    probes = {name(case.name): case.passed for case in found.case_results}
    failed = ", ".join(case for case, passed in probes.items() if not passed)
    attestation = found.attestation or _Attestation()
    return RouteRow(
        id=route_id(provider, model),
        source="harness",
        key=key,
        place=f"{min(ranks, default=99):02d}{key}",
        owner=name(envelope.owner),
        state="qualified" if found.available else "failed",
        backend="dsh",
        provider=provider,
        model=model,
        effort=name(found.effort),
        pools=tuple(_RANKED[rank][0] for rank in ranks),
        evidence_id=evidence_id(open_bridged(_LOOSE, raw, at).data),
        issued_at=found.issued_at,
        expires_at=found.expires_at,
        probes=probes,
        why=None if found.available else f"failed: {failed}" if failed else "not reached",
        data_classes=tuple(map(name, found.allowed_data_classes)),
        domain=found.domain_evidence,
        attested_by=redactor.maybe(attestation.attested_by),
        basis=attestation.basis and redactor.text(attestation.basis),
    )


def route_rows(store: RecordFolder[RouteRow], owner: str | None, now: int) -> list[RouteRow]:
    rows = []
    for record in store.records.values():
        row = record.value
        if record.error_code:
            row = RouteRow(
                id=row.id if row else record.name[:13],
                source="harness",
                key=record.key,
                place=f"99{record.key}",
                owner=owner,
                warnings=(ERROR_TEXTS[record.error_code],),
                state="damaged",
            )
        elif row and row.state == "qualified" and (row.expires_at or 0) <= now:
            row = replace(row, state="expired")
        if row:
            rows.append(row)
    # Sort after our own routes, grouped by owner, with the most recently probed owner first.
    newest = max((row.issued_at or 0 for row in rows), default=0)
    group = "~" + sort_key(newest, key_for(store.folder), active=False)
    return [replace(row, place=group + row.place) for row in rows]


def evidence_links(store: RecordFolder[RouteRow]) -> dict[Claim, Link]:
    """The state of each evidence id. All revisions count, since a run may cite any of them."""
    links: dict[Claim, Link] = {}
    for record in store.records.values():
        for revision, found in _history(store, record):
            if identity := evidence_id(found):
                claim = (identity, found["provider"], found["model"], found["effort"])
                current = revision == record.revision and not record.error_code
                links.setdefault(claim, "sound" if current else "superseded")
    return links


def route_detail(
    redactor: Redactor, store: RecordFolder[RouteRow], record: Record[RouteRow]
) -> Detail:
    history = dict(_history(store, record))
    facts = redactor.picked(
        history.get(record.revision),
        "qualificationType issuer runtimeBuildId adapterFingerprint durationMs available "
        "transportPassed textPassed toolPassed imagePassed",
    )
    facts["history"] = [
        {"revision": revision, "evidence_id": evidence_id(found)}
        | redactor.picked(found, "issuedAt expiresAt available")
        for revision, found in history.items()
    ]
    return Detail(facts=facts)


def _history(store: RecordFolder[RouteRow], record: Record[RouteRow]) -> Iterator[tuple[int, Any]]:
    for revision in store.revisions(record):
        with suppress(Unreadable):
            yield revision, open_bridged(_LOOSE, *store.bytes_of(record, revision)).data
