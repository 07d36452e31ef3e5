"""Follows findings across reviewers and cycles: which are the same, and what became of each."""

import re
from collections.abc import Iterable, Iterator, Sequence

from routedeck.core.base.structs import replace
from routedeck.core.model.findings import NO_DETAIL, Finding, plain_word, severity_rank
from routedeck.core.model.verdicts import Verdict

_NEARBY_LINES = 3
_ALIKE, _ALIKE_NEARBY = 0.75, 0.3
"""The share of words that two details must have in common. Less is enough at the same place."""
_FILLER = re.compile(r"an?|the|is|are|be|it|its|of|to|in|on|and|or|so|that|this|for|with|when|by")


def merged(by_reviewer: Iterable[tuple[str, Sequence[Finding]]]) -> list[Finding]:
    """Joins the findings of several routes. One that two of them report keeps both wordings."""
    whole: list[Finding] = []
    for route, findings in by_reviewer:
        for finding in findings:
            others = [other for other in whole if route not in other.reviewers]
            if same := _match(finding, others, by_place=True):
                whole[whole.index(same)] = _joined(same, replace(finding, reviewers=(route,)))
            else:
                whole.append(replace(finding, reviewers=(route,)))
    return whole


def recognised(findings: Iterable[Finding], known: Sequence[Finding]) -> tuple[Finding, ...]:
    """Gives each reported finding the id of the known one that it repeats, and a status.

    The others are new and have no id, whatever id or status the reviewer gave them.
    """
    return tuple(_recognised(finding, known) for finding in findings)


def after_cycle(
    reported: Sequence[Finding],
    earlier: Sequence[Finding],
    verdict: Verdict | None,
    ids: Iterator[str],
) -> tuple[Finding, ...]:
    """The findings of a cycle: those reported, and each earlier one that was not fixed.

    An earlier one that is not reported again stays open, unless the verdict names it as fixed
    or declares the work verified.
    """
    by_id: dict[str, Finding] = {}
    for finding in reported:
        name = finding.id or next(ids)
        same = by_id.get(name)
        by_id[name] = _joined(same, finding) if same else replace(finding, id=name)
    passed = bool(verdict and verdict.verdict == "verified" and not verdict.contradictions)
    named = verdict.fixed if verdict else ()
    for finding in earlier:
        if finding.status == "dismissed":
            by_id.setdefault(finding.id, finding)
        elif finding.id not in by_id and finding.is_open:
            fixed = passed or finding.id in named
            by_id[finding.id] = replace(finding, status="fixed" if fixed else "open")
    return tuple(by_id.values())


def numbered(review_id: str, taken: Iterable[Finding]) -> Iterator[str]:
    """Yields the review's unused ids."""
    parts = (finding.id.rpartition(".") for finding in taken)
    number = max((int(last) for first, _, last in parts if first == review_id), default=0)
    while True:
        number += 1
        yield f"{review_id}.{number}"


def rests_on_dismissed(verdict: Verdict) -> bool:
    """Whether it rejects the work, and every finding that it has against it was dismissed."""
    against = [finding for finding in verdict.findings if finding.status != "fixed"]
    rejects = verdict.verdict in ("failed", "partial") and verdict.on_objective
    return rejects and bool(against) and not any(finding.is_open for finding in against)


def _recognised(finding: Finding, known: Sequence[Finding]) -> Finding:
    same = next((other for other in known if other.id == finding.id), None)
    # Without its id, a dismissal covers only the same words, and nothing more severe.
    candidates = [other for other in known if other.status != "dismissed"]
    dismissed = [
        other
        for other in known
        if other.status == "dismissed"
        and severity_rank(finding.severity) >= severity_rank(other.severity)
    ]
    unnamed = replace(finding, id="")
    same = same or _match(unnamed, dismissed) or _match(unnamed, candidates)
    if same is None:
        return replace(unnamed, status="new")
    if finding.severity == "unknown":
        finding = replace(finding, severity=same.severity)
    if finding.detail == NO_DETAIL:
        finding = replace(finding, detail=same.detail)
    if not finding.file:
        finding = replace(finding, file=same.file, line=same.line)
    if same.status == "dismissed":
        return replace(finding, id=same.id, status="dismissed", reason=same.reason)
    return replace(finding, id=same.id, status="fixed" if finding.status == "fixed" else "open")


def _match(
    finding: Finding, others: Sequence[Finding], *, by_place: bool = False
) -> Finding | None:
    """The most similar of the others, if it is the same finding."""
    scores = [(_likeness(finding, other, by_place), other) for other in others]
    score, best = max(scores, key=lambda pair: pair[0], default=(0, None))
    return best if score else None


def _likeness(one: Finding, other: Finding, by_place: bool) -> float:
    """Above zero if they are the same finding."""
    if one.id or (by_place and other.id):
        return 2 * (one.id == other.id)
    if one.file and other.file and one.file != other.file:
        return 0
    if plain_word(one.detail) == plain_word(other.detail):
        # The same words at two lines are told apart by their distance.
        return 1 + 1 / (2 + abs((one.line or 0) - (other.line or 0)))
    ours, theirs = _content_words(one.detail), _content_words(other.detail)
    shared = len(ours & theirs) / (len(ours | theirs) or 1)
    nearby = by_place and one.line and other.line and abs(one.line - other.line) <= _NEARBY_LINES
    return shared if shared >= (_ALIKE_NEARBY if nearby else _ALIKE) else 0


def _joined(first: Finding, second: Finding) -> Finding:
    """One finding of two reports: open if either says so, and with the worse severity."""
    placed = first if first.line or not second.file else second
    repeats = plain_word(second.detail) in plain_word(first.detail)
    return replace(
        first,
        severity=min(first.severity, second.severity, key=severity_rank),
        detail=first.detail if repeats else f"{first.detail}\n{second.detail}",
        file=placed.file,
        line=placed.line,
        status=second.status if first.status == "fixed" else first.status,
        reviewers=tuple(dict.fromkeys((*first.reviewers, *second.reviewers))),
    )


def _content_words(text: str) -> set[str]:
    words = re.findall(r"\w+", text.casefold())
    return {word.removesuffix("s") for word in words if not _FILLER.fullmatch(word)}
