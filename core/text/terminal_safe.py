"""Makes untrusted text safe to print on a terminal."""

import re

_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # cursor, colour and erase sequences
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # titles, links, clipboard
    r"|\x1b[ -/]*[0-Z\\^-~]"
)
# Direction overrides are dropped too, since they can reorder the displayed text.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile(r"[\ud800-\udfff]")


def encodable(text: str) -> str:
    """Replace lone surrogates, which JSON can encode but UTF-8 cannot."""
    if text.isascii() or not _SURROGATES.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def spelled_out(text: str) -> str:
    """Shows control characters as escapes, so that nothing is hidden in text to be approved."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], encodable(text).replace("\r\n", "\n"))


def terminal_safe(text: str, *, one_line: bool = False) -> str:
    """Drop escape sequences and control characters. Callers must not parse the result as markup."""
    if not text.isprintable():
        text = _CONTROLS.sub("", _ESCAPES.sub("", encodable(text)))
    return " ".join(text.split()) if one_line else text
