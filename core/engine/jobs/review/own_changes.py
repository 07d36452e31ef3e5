"""Finds the user's own changes that a request names, and an earlier review of them."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from routedeck.core.base.digests import digest
from routedeck.core.base.errors import BadInput
from routedeck.core.base.fixes import Hint, option
from routedeck.core.base.structs import replace
from routedeck.core.changes.capture import (
    capture_change,
    capture_staged,
    ends_of_range,
    range_of_branch,
)
from routedeck.core.changes.diffs.builder import Change
from routedeck.core.engine.access.caller import Caller
from routedeck.core.journal.reader import JournalReader
from routedeck.core.journal.review_findings import findings_of
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.requests import ReviewChanges
from routedeck.core.model.usage import Budget
from routedeck.core.rules.gate import DECIDED, blocking

_REUSABLE = (*DECIDED, "NEEDS_CLARIFICATION", None)
"""The stops of a review that has an answer, or will have one."""


async def with_range(request: ReviewChanges, caller: Caller) -> ReviewChanges:
    """The request with its branch given as a range."""
    if bool(request.revisions) + request.staged + (request.branch is not None) > 1:
        raise BadInput(
            "INVALID_INPUT", "Review one thing: a range, a branch or the staged changes."
        )
    if request.branch is None:
        return request
    found = await asyncio.to_thread(range_of_branch, Path(request.cwd), request.branch, caller.env)
    return replace(request, revisions=found, branch=None)


def capture(work: Path, request: ReviewChanges, caller: Caller) -> Change:
    if request.staged:
        return capture_staged(work, Path(request.cwd), request.index_file, caller.env)
    return capture_change(work, Path(request.cwd), request.revisions, caller.env)


def hint_if_empty(request: ReviewChanges) -> Hint | None:
    if request.staged:
        return Hint.of("Stage your changes with `git add`, or give ", option("working_tree"), ".")
    if request.revisions:
        return None
    return Hint.of("For what is committed, give ", option("commits"), ".")


def fingerprint(request: ReviewChanges, base: str | None, tip: str, checks: Sequence[str]) -> str:
    """A digest of the commits and of every term that can change the verdict."""
    terms = replace(request.terms, id=None, cycles=1, probe=True, budget=Budget())
    terms = replace(terms, checks=tuple(dict.fromkeys(checks)), drop_checks=False)
    folder = bytes(Path(request.cwd).resolve())
    return digest(folder, base, tip, request.author, request.data_class, terms)


async def earlier_review(
    journal: JournalReader, request: ReviewChanges, checks: Sequence[str], caller: Caller
) -> Review | None:
    """The latest review with this fingerprint that has a verdict or is under way."""
    if not request.revisions:
        return None
    ends = await asyncio.to_thread(ends_of_range, Path(request.cwd), request.revisions, caller.env)
    clause = "json_extract(facts, '$.fingerprint') = ? ORDER BY rowid DESC"
    same = journal.select(Review, clause, [fingerprint(request, *ends, checks)])
    return next((one for one in same if not one.forgotten and _is_reusable(journal, one)), None)


def _is_reusable(journal: JournalReader, review: Review) -> bool:
    if review.stop == "VERDICT_INCOHERENT":
        # Its blocker holds until it is dismissed. A second review might miss it.
        return bool(blocking(findings_of(journal, review), "blocker"))
    return review.stop in _REUSABLE
