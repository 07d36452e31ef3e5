"""The kinds of record: the name that each is stored under, and how its old values are read."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec

from routedeck.core.model.records.base import Record
from routedeck.core.model.records.batches import Batch
from routedeck.core.model.records.decisions import Approval, Dismissal, Question, Trust
from routedeck.core.model.records.plans import Attempt, Version, Workflow
from routedeck.core.model.records.quotas import Quota
from routedeck.core.model.records.races import Race
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.routes import Attestation, Evidence, Route
from routedeck.core.model.records.runs import Run
from routedeck.core.model.records.trials import Trial, TrialAttempt

R = TypeVar("R", bound=Record)


class Kind(NamedTuple):
    name: str
    """Part of every event's hash, so it can never change."""
    addressable: bool = True
    """Whether commands name it by id alone. All such kinds share one space of ids."""
    upcasts: Mapping[str, Callable[[Any], Any]] = {}
    """For each field whose shape has changed, a function from any stored value to today's."""


KINDS: dict[type[Record], Kind] = {
    Approval: Kind("approval"),
    Attempt: Kind("attempt", addressable=False),
    Attestation: Kind("attestation"),
    Batch: Kind("batch"),
    Dismissal: Kind("dismissal"),
    Evidence: Kind("evidence", addressable=False),
    Question: Kind("question"),
    Quota: Kind("quota", addressable=False),
    Race: Kind("race"),
    Review: Kind("review"),
    Route: Kind("route", addressable=False),
    Run: Kind("run"),
    Trial: Kind("trial"),
    TrialAttempt: Kind("trial_attempt", addressable=False),
    Trust: Kind("trust"),
    Version: Kind("version", addressable=False),
    Workflow: Kind("workflow"),
}
RECORD_TYPES = {kind.name: record_type for record_type, kind in KINDS.items()}
ADDRESSABLE = tuple(kind.name for kind in KINDS.values() if kind.addressable)


def kind_of(record_type: type[Record]) -> str:
    return KINDS[record_type].name


def load_record(record_type: type[R], stored: dict[str, Any]) -> R:
    """Builds a record from JSON that any version stored. Events are never rewritten."""
    for field, upcast in KINDS[record_type].upcasts.items():
        if field in stored:
            stored = stored | {field: upcast(stored[field])}
    return msgspec.convert(stored, record_type)
