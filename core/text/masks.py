"""Recognises the masks that replace secrets in stored text."""

import re

from routedeck.core.text.free_text import texts_in

MASK_NOTE = (
    "A mark such as [REDACTED:key] here may be routedeck's mask for a secret. The real text and "
    "the files then have the secret in its place, so the mark itself is no mistake. Never write "
    "a mask into a file or a command."
)
_MARK = re.compile(r"\[REDACTED:[a-z_]+\]")


def has_mask(value: object) -> bool:
    """Whether it contains what looks like a mask, at any depth, even one that its author typed."""
    return any(map(_MARK.search, texts_in(value)))


def with_mask_note(prompt: str, *quoted: object) -> str:
    """Prepends `MASK_NOTE` if the quoted values, or by default the prompt, contain a mask."""
    return f"{MASK_NOTE}\n\n{prompt}" if has_mask(quoted or prompt) else prompt
