"""Chooses a cycle's reviewers and joins their opinions. A single reviewer is a panel of one."""

from collections.abc import Sequence
from typing import get_args

from routedeck.core.base.errors import BadInput
from routedeck.core.base.structs import replace
from routedeck.core.engine.access.caller import Caller
from routedeck.core.engine.jobs.review.ask_reviewer import Opinion
from routedeck.core.engine.jobs.review.context import ReviewContext, known_findings
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.review_findings import with_dismissals
from routedeck.core.model.findings import Finding
from routedeck.core.model.records.reviews import PanelMember, Review
from routedeck.core.model.records.runs import Run
from routedeck.core.model.requests import MAX_PANEL, ReviewTerms
from routedeck.core.model.verdicts import Declared, combined
from routedeck.core.routing.route_query import RouteQuery
from routedeck.core.rules.finding_history import after_cycle, merged, numbered
from routedeck.core.rules.review_outcome import is_usable


def check_panel(terms: ReviewTerms) -> None:
    panel, pin = terms.panel, terms.pin
    if len(set(panel)) < len(panel) or len(panel) > MAX_PANEL:
        raise BadInput("INVALID_INPUT", f"A panel has up to {MAX_PANEL} routes, each named once.")
    if panel and (pin.route or pin.backend or pin.model):
        message = "For a panel, name only its routes, without a backend or a model."
        raise BadInput("INVALID_INPUT", message)


def reviewers_for(
    terms: Review | ReviewTerms, subject: Run, journal: JournalReader, caller: Caller
) -> list[RouteQuery]:
    """The query for each reviewer's route. Refuses a route that does not exist."""
    return [
        RouteQuery.of_reviewer(
            caller.catalog(),
            journal,
            subject,
            pin,
            require_independent=terms.require_independent,
            budget=terms.budget,
            max_tokens=terms.max_tokens,
        )
        for pin in terms.pin.for_each(terms.panel)
    ]


def members_of(panel: Sequence[str], opinions: Sequence[Opinion]) -> tuple[PanelMember, ...]:
    members = {route: PanelMember(route=route) for route in panel}
    for run, verdict, _ in opinions if panel else ():
        declared = verdict.verdict if verdict and run.state == "COMPLETED" else None
        members[run.route.id] = PanelMember(route=run.route.id, run=run.id, declared=declared)
    return tuple(members.values())


def deciding(opinions: Sequence[Opinion], criteria: int) -> Opinion:
    """The least favourable opinion. A reviewer that could not review comes first."""

    def rank(opinion: Opinion) -> tuple[bool, bool, bool, int]:
        verdict = opinion.verdict
        word = get_args(Declared).index(verdict.verdict) if verdict else 0
        return bool(verdict), opinion.run.state == "COMPLETED", is_usable(verdict, criteria), word

    return min(opinions, key=rank)


def with_result(context: ReviewContext, opinions: Sequence[Opinion], *, complete: bool) -> Run:
    """The deciding reviewer's run, holding the verdict and the findings of the whole cycle.

    `complete` is false if a member of the panel is missing. There is then no verdict.
    """
    journal, review = context.journal, context.review
    run, own, _ = deciding(opinions, len(review.acceptance))
    verdict = None
    if own and complete:
        verdicts = [opinion.verdict for opinion in opinions if opinion.verdict]
        # Each member must confirm the criteria itself.
        verdict = replace(combined(verdicts), verified=own.verified)
    known = known_findings(journal, review)
    earlier, ids = list(map(context.places.rechecked, known)), numbered(review.id, known)
    reported = merged((one.run.route.id, _upheld(one, earlier)) for one in opinions)
    settled = verdict if run.state == "COMPLETED" else None
    tracked = with_dismissals(journal, after_cycle(reported, earlier, settled, ids))
    # A reason is stored only with its dismissal, so that it is forgotten with that.
    found = tuple(replace(finding, reason=None) for finding in tracked)
    if verdict:
        return replace(run, verdict=replace(verdict, findings=found))
    return replace(run, verdict=None, other_findings=found)


def _upheld(opinion: Opinion, earlier: Sequence[Finding]) -> list[Finding]:
    """What a member reports, and its own earlier findings that it does not declare fixed.

    Another member's word does not close those.
    """
    run, verdict, findings = opinion
    if not verdict or (verdict.verdict == "verified" and not verdict.contradictions):
        return list(findings)
    named = {*verdict.fixed, *(finding.id for finding in findings)}
    own = (one for one in earlier if one.is_open and run.route.id in one.reviewers)
    return [*findings, *(replace(one, status="open") for one in own if one.id not in named)]
