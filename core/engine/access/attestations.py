"""Records attestations. One that no person confirmed becomes a request."""

import contextlib
from typing import Any

from routedeck.core.base.clock import now
from routedeck.core.base.errors import BadInput, Problem, Refusal
from routedeck.core.base.fixes import Fix, Hint
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.journal.ids import full_id, new_id
from routedeck.core.journal.reader import BULKY_FIELDS
from routedeck.core.journal.writer import JournalWriter
from routedeck.core.model.records.routes import Attestation
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import Answer, Attest, Revoke
from routedeck.core.rules.attestations import check_statement


def attest(journal: JournalWriter, request: Attest, caller: Caller) -> Attestation:
    route = caller.catalog().route(request.route, model=request.model)
    check_statement(request.by, request.basis, request.data_classes, domain=request.domain)
    confirmed = request.confirmed and caller.is_person
    attestation = Attestation(
        id=new_id(journal, "at"),
        route=route.id,
        identity=route.identity,
        state="attested" if confirmed else "requested",
        created_at=now(),
        data_classes=tuple(dict.fromkeys(request.data_classes)),
        domain=request.domain,
        by=request.by.strip(),
        basis=request.basis.strip(),
        requested_by=caller.run and caller.run.id,
        origin=caller.origin,
    )
    # An agent that repeats a call must not fill the operator's queue.
    for waiting in journal.unfinished(Attestation):
        if waiting == replace(attestation, id=waiting.id, created_at=waiting.created_at):
            return waiting
    return journal.add(f"attestation.{attestation.state}", attestation)


def answer(
    journal: JournalWriter, waiting: Attestation, request: Answer, caller: Caller
) -> Attestation:
    if request.allow and not (request.confirmed and caller.is_person):
        raise Refusal(
            "TERMINAL_REQUIRED",
            "Only a person at a terminal can confirm an attestation.",
            Hint.of("Run `", Fix("approve", waiting.id), "` in a terminal."),
        )
    answered = replace(waiting, state="attested" if request.allow else "denied")
    return journal.change(f"attestation.{answered.state}", waiting, answered)


def revoke(journal: JournalWriter, request: Revoke, caller: Caller) -> dict[str, Any]:
    """Revokes attestations. Running turns continue; queued ones are checked as they start."""
    caller.check_operator("revoke an attestation")
    identity = None
    # A statement made under another name for the same model vouches for this route too.
    with contextlib.suppress(Problem):
        identity = caller.catalog().route(request.id).identity
    in_force = [
        attestation for attestation in journal.all(Attestation) if attestation.state == "attested"
    ]
    of_route = [one for one in in_force if one.route == request.id or one.identity == identity]
    name = request.id if identity or of_route else full_id(journal, request.id)
    named = [attestation for attestation in in_force if attestation.id == name] or of_route
    if not named:
        message = f'No attestation in force has the id or the route "{name}".'
        kind = Refusal if identity or journal.type_of(name) else BadInput
        raise kind("UNKNOWN_ATTESTATION", message, Fix("attestations"))
    with journal.transaction():
        for attestation in named:
            changed = replace(attestation, state="revoked")
            journal.change("attestation.revoked", attestation, changed)
    revoked = [attestation.id for attestation in named]
    running = [
        run.id
        for run in journal.unfinished(Run, skip=BULKY_FIELDS)
        if run.state == "RUNNING" and set(run.attestation_ids) & set(revoked)
    ]
    return {"revoked": revoked, "still_running": running}
