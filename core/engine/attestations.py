"""Only a person attests. From anywhere else it becomes a request that waits for one."""

from routedeck.core.clock import now
from routedeck.core.engine.callers import Caller
from routedeck.core.engine.ids import new_id
from routedeck.core.journal.writer import Journal
from routedeck.core.problems import Refusal
from routedeck.core.records import Attestation
from routedeck.core.requests import Answer, Attest
from routedeck.core.rules.attesting import check_statement


def attest(journal: Journal, request: Attest, caller: Caller) -> Attestation:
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
        by=caller.redact(request.by.strip()),
        basis=caller.redact(request.basis.strip()),
        requested_by=caller.run and caller.run.id,
    )
    return journal.add(f"attestation.{attestation.state}", attestation)


def answer(journal: Journal, waiting: Attestation, request: Answer, caller: Caller) -> Attestation:
    if request.allow and not (request.confirmed and caller.is_person):
        raise Refusal(
            "TERMINAL_REQUIRED",
            "An attestation is confirmed by a person at a terminal.",
            f"Run `routedeck approve {waiting.id}` in one.",
        )
    state = "attested" if request.allow else "denied"
    return journal.change(f"attestation.{state}", waiting, state=state)
