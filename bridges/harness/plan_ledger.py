"""Reads the ledger of dsh-meta-orchestrator: each session's chain of plans."""

from dataclasses import dataclass, field
from typing import Any, Literal

from msgspec import Raw, Struct
from msgspec.json import Decoder

from routedeck.bridges.harness.io.errors import Unreadable
from routedeck.bridges.harness.io.js_json import Count, Time, decode


class _Unit(Struct):
    version: int


class _Stamped(Struct):
    unit: _Unit


class _Tables(Struct):
    workflows: dict[str, Raw] = {}


class _Ledger(Struct):
    tables: _Tables


class _Chain(Struct, rename="camel"):
    session_created_at: Time
    mutations: list[Raw]


class _Named(Struct):
    id: str


class Spec(Struct, rename="camel"):
    id: str
    version: Count
    created_at: Time
    updated_at: Time
    pattern: str
    analysis: str
    stages: list[dict[str, Any]]


class Mutation(Struct):
    operation: Literal["create", "adapt", "complete"]
    spec: Spec
    supersedes: str | None = None
    reason: str | None = None
    outcome: str | None = None
    disposition: str | None = None


class _About(Struct):
    spec: _Named


class _Whole(Struct):
    spec: dict[str, Any]


@dataclass
class Workflow:
    id: str
    session: str
    session_created_at: int | None = None
    versions: list[tuple[Mutation, dict[str, Any]]] = field(default_factory=list)
    """Each with its full spec."""
    closing: Mutation | None = None
    superseded_by: str | None = None
    error_code: str | None = None


_STAMPED, _LEDGER, _CHAIN = Decoder(_Stamped), Decoder(_Ledger), Decoder(_Chain)
_MUTATION, _ABOUT, _WHOLE = Decoder(Mutation), Decoder(_About), Decoder(_Whole)


class LedgerReader:
    """Parses the ledger, reusing unchanged chains, since each change rewrites the whole file."""

    def __init__(self) -> None:
        self._chains: dict[tuple[str, bytes], list[Workflow]] = {}

    def __call__(self, raw: bytes) -> list[Workflow]:
        if decode(_STAMPED, raw).unit.version != 1:
            raise Unreadable("NEWER_FORMAT")
        chains = decode(_LEDGER, raw).tables.workflows
        found = ((session, bytes(chain)) for session, chain in chains.items())
        self._chains = {key: self._chains.get(key) or _workflows(*key) for key in found}
        return [workflow for chain in self._chains.values() for workflow in chain]


def _workflows(session: str, raw: bytes) -> list[Workflow]:
    try:
        chain = decode(_CHAIN, raw)
    except Unreadable:
        return [Workflow(session, session, error_code="MALFORMED")]
    workflows: dict[str, Workflow] = {}
    for line in map(bytes, chain.mutations):
        name = session
        try:
            name = decode(_ABOUT, line).spec.id
            found = decode(_MUTATION, line), decode(_WHOLE, line).spec
        except Unreadable:
            found = None
        workflow = workflows.setdefault(name, Workflow(name, session, chain.session_created_at))
        if found is None:
            workflow.error_code = "MALFORMED"
            continue
        mutation = found[0]
        if mutation.operation != "complete" or not workflow.versions:
            workflow.versions.append(found)
        if mutation.operation == "complete":
            workflow.closing = mutation
        if replaced := workflows.get(mutation.supersedes or ""):
            replaced.superseded_by = name
    return list(workflows.values())
