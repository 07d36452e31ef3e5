"""Runs, reviews and requests share one space of ids, so that a command needs only the id.

The start of an id stands for it, in commands, MCP tools and requests alike.
"""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from routedeck.core.base.errors import BadInput, Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.journal.kinds import ADDRESSABLE
from routedeck.core.journal.reader import BULKY_FIELDS, JournalReader
from routedeck.core.model.records.reviews import Review
from routedeck.core.model.records.runs import Run

_CHOSEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")
_MOST_NAMED = 10
_FINDING = re.compile(r"(.+)(\.\d+)")
_RANDOM_PART = re.compile(r"(?<![0-9a-z])[0-9a-f]{6,}(?![0-9a-z])")
_WHOLE = ", ".join(
    f"json_extract(facts, '$.{name}')" for name in ("review", "race", "batch", "trial", "workflow")
)


def new_id(journal: JournalReader, prefix: str, *, preferred: str | None = None) -> str:
    candidate = preferred or f"{prefix}-{secrets.token_hex(3)}"
    return new_id(journal, prefix) if journal.type_of(candidate) else candidate


def check_chosen_id(journal: JournalReader, chosen: str | None) -> None:
    if chosen is None:
        return
    if not _CHOSEN.fullmatch(chosen):
        hint = "Use up to 64 of A-Z, a-z, 0-9, _ and -, with no - first."
        raise Refusal("INVALID_RUN_ID", "That cannot be an id.", hint)
    check_id_unused(journal, chosen)


def check_id_unused(journal: JournalReader, chosen: str) -> None:
    if journal.type_of(chosen):
        raise Refusal(
            "ASSIGNMENT_ALREADY_EXISTS",
            f'The id "{chosen}" is taken.',
            Hint("Choose another, or leave --id out.", (option("id", False),)),
        )


def full_id(
    journal: JournalReader,
    name: str,
    *,
    others: Iterable[str] = (),
    is_visible: Callable[[str], bool] = lambda _: True,
) -> str:
    """The one id that starts with `name`. A whole id and an unknown one are returned as they are.

    `others` are the ids of other sources.
    """
    if not name.strip() or journal.type_of(name):
        return name
    if finding := _FINDING.fullmatch(name):
        return full_id(journal, finding[1], is_visible=is_visible) + finding[2]
    ours = filter(is_visible, _starting_with(journal, name))
    return only_match(name, chain(islice(ours, _MOST_NAMED + 1), others))


def only_match(name: str, ids: Iterable[str]) -> str:
    """The one of these that starts with `name`, or else `name`. Refuses if there are several."""
    found = sorted({one for one in ids if one.startswith(name)})
    if not found or name in found:
        return name
    if not found[1:]:
        return name if _splits_a_number(found[0], len(name)) else found[0]
    named = found[:_MOST_NAMED]
    more = ", and more" if found[_MOST_NAMED:] else ""
    message = f'Several ids start with "{name}": {", ".join(named)}{more}.'
    raise BadInput("AMBIGUOUS_ID", message, "Give more of the id.", {"candidates": named})


def visible_to_agent(
    journal: JournalReader, folder: str | None, check_reading: Callable[[Run], None]
) -> Callable[[str], bool]:
    """Which ids an agent may learn: an id can be a name that says what the work is."""

    def is_visible(name: str) -> bool:
        record = journal.find(name, skip=BULKY_FIELDS)
        if isinstance(record, Review):
            record = journal.get(Run, record.final_subject, skip=BULKY_FIELDS)
        if not isinstance(record, Run):
            origin = getattr(record, "origin", None)
            return bool(origin and origin.folder == folder)
        try:
            check_reading(record)
        except Refusal:
            return False
        return True

    return is_visible


def _starting_with(journal: JournalReader, start: str) -> Iterator[str]:
    query = (
        f"SELECT id, CASE kind WHEN 'run' THEN json_array({_WHOLE}) END FROM records "
        f"WHERE kind IN {ADDRESSABLE} AND id BETWEEN ? AND ?"
    )
    for name, wholes in journal.database.execute(query, [start, f"{start}\U0010ffff"]):
        # A step is named after its review, race or batch, which the start of both stands for.
        cuts = (at for at in range(len(start), len(name)) if name[at] == "-")
        if not (wholes and any(f'"{name[:at]}"' in wholes for at in cuts)):
            yield name


def _splits_a_number(whole: str, at: int) -> bool:
    """`job-1` is another name than `job-10`, and a script that gives it does not mean that one."""
    is_random = any(part.start() < at < part.end() for part in _RANDOM_PART.finditer(whole))
    return whole[at - 1 : at + 1].isdigit() and not is_random
