"""Runs, reviews and requests share one space of ids, so that a command needs only the id."""

import re
import secrets

from routedeck.core.base.errors import Refusal
from routedeck.core.base.fixes import Hint, option
from routedeck.core.journal.reader import JournalReader

_CHOSEN = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}")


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
