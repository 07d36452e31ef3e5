"""The kinds of record: the name that each is stored under, and how its old values are read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec

from routedeck.core.model import plan_records, quota_records, race_records, records, trial_records

R = TypeVar("R", bound=records.Record)


class Kind(NamedTuple):
    name: str
    """Part of every event's hash, so it can never change."""
    addressable: bool = True
    """Whether commands name it by id alone. All such kinds share one space of ids."""
    upcasts: Mapping[str, Callable[[Any], Any]] = {}
    """For each field whose shape has changed, a function from any stored value to today's."""


KINDS: dict[type[records.Record], Kind] = {
    records.Approval: Kind("approval"),
    plan_records.Attempt: Kind("attempt", addressable=False),
    records.Attestation: Kind("attestation"),
    records.Batch: Kind("batch"),
    records.Dismissal: Kind("dismissal"),
    records.Evidence: Kind("evidence", addressable=False),
    records.Question: Kind("question"),
    quota_records.Quota: Kind("quota", addressable=False),
    race_records.Race: Kind("race"),
    records.Review: Kind("review"),
    records.Route: Kind("route", addressable=False),
    records.Run: Kind("run"),
    trial_records.Trial: Kind("trial"),
    trial_records.TrialAttempt: Kind("trial_attempt", addressable=False),
    records.Trust: Kind("trust"),
    plan_records.Version: Kind("version", addressable=False),
    plan_records.Workflow: Kind("workflow"),
}
RECORD_TYPES = {kind.name: record_type for record_type, kind in KINDS.items()}
ADDRESSABLE = tuple(kind.name for kind in KINDS.values() if kind.addressable)


def kind_of(record_type: type[records.Record]) -> str:
    return KINDS[record_type].name


def load_record(record_type: type[R], stored: dict[str, Any]) -> R:
    """Builds a record from JSON that any version stored. Events are never rewritten."""
    for field, upcast in KINDS[record_type].upcasts.items():
        if field in stored:
            stored = stored | {field: upcast(stored[field])}
    return msgspec.convert(stored, record_type)
