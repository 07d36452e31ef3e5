"""Finds the providers that a reviewer must differ from."""

from collections import defaultdict

from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.runs import Run


def authors_of(journal: JournalReader, subject: Run) -> list[str | None]:
    """Return the providers of every run in the subject's tree that is not a reviewer.

    Revisions change the same files, and a child's answer becomes part of its parent's, so a
    reviewer must differ from them all.
    """
    authors: dict[str, Run] = {}
    built_on: defaultdict[str | None, list[Run]] = defaultdict(list)
    known: set[str] = set()
    found = [subject]
    for run in found:
        if run.id in authors:
            continue
        authors[run.id] = run
        # A child may fork a run of another tree.
        for relative in [] if run.id in known else journal.family_of(run.id):
            known.add(relative.id)
            built_on[relative.parent].append(relative)
            built_on[relative.continues].append(relative)
        found += (other for other in built_on[run.id] if other.kind != "review")
        built_from = run.forked_from or run.continues or run.fixes
        if origin := journal.get(Run, built_from or "", skip=BULKY_FIELDS):
            found.append(origin)
    return [name for author in authors.values() for name in author.providers]
