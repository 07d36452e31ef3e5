"""Masks secrets before text is stored or shown. Files are never altered."""

import re
import string
from collections.abc import Iterable, Mapping

from routedeck.core.text.secret_finder import OPEN_LEAD, find_secrets
from routedeck.core.text.terminal_safe import encodable

_BASE64 = r"[A-Za-z0-9+/=]"
_KEY_HEAD = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
_PRIVATE_KEY = re.compile(rf"({_KEY_HEAD}\s*){_BASE64}{{4,}}(?:\s+{_BASE64}{{4,}})*", re.ASCII)
# Line numbers, diff signs, quotes or escaped line breaks may come between the lines of a key. They
# stay visible, or a command could be hidden there from the person who approves it.
_BETWEEN_LINES = r"(?:(?!-----(?:BEGIN|END))(?s:.)){0,160}?"
_KEY_LINE = rf"{_BETWEEN_LINES}(?<!{_BASE64}){_BASE64}{{40,}}+"
_KEY_BLOCK = re.compile(rf"{_KEY_HEAD}(?:{_KEY_LINE})++(?:{_BETWEEN_LINES}(?=-----END))?")
_KEY_TEXT = re.compile(rf"(?<!\\){_BASE64}{{16,}}(?:\s+{_BASE64}{{4,}})*")
# For the same reason, shell operators stay visible.
_BETWEEN_OPERATORS = re.compile(r"[^;&|()<>]+")
_SECRET_VARIABLE = re.compile(
    r"(?:(?:_|^|API|ACCESS|SECRET|PRIVATE)KEYS?|TOKEN"
    r"|SECRETS?|PASS(?:WORD|WD|PHRASE)|(?:_|^|SSH)PASS|_PWD|_PAT|_AUTH|CREDENTIALS?|_COOKIE)"
    r"(?:_(?:BASE|BASE64|B64|JSON|PEM|VALUE|PROD|PRODUCTION|STAGING|DEV|TEST|OLD|NEW)|_?\d+)?$"
)
_NOT_SECRET_VARIABLE = re.compile(r"(?:PUBLIC|PUBLISHABLE|GIT_CONFIG|GPG)_KEY")
_PATH = re.compile(r"~/|\.{1,2}/|/(?![A-Za-z0-9+/]{39}$)")  # an AWS key may start with a slash
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@|(?i:password|pwd)=[^\s;&]")
_SHORTEST_KNOWN = 12
_MIXED = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{8}")
_SHORTEST_FOUND = 10

# The end of a stream that more text could still turn into a secret.
_OPEN_LEAD = re.compile(OPEN_LEAD, re.ASCII)
_OPEN_KEY_BLOCK = re.compile(
    rf"-----BEGIN [A-Z ]*+(?:-{{1,5}}+(?:(?:{_BASE64}|\s)*+|(?:{_KEY_LINE})*+{_BETWEEN_LINES}))?\Z",
    re.ASCII,
)
SECRET_CHARACTERS = string.ascii_letters + string.digits + "_.~+/=-"
WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F)))
_MAX_HELD = 16_384


def is_secret_variable(name: str, value: str) -> bool:
    """Whether an environment variable holds a secret, by its name or by the form of its value."""
    return (
        _has_secret_name(name, value)
        or bool(_URL_PASSWORD.search(value))
        or redact(value) != encodable(value)
    )


def _has_secret_name(name: str, value: str) -> bool:
    name = name.upper().replace("-", "_")
    if not _SECRET_VARIABLE.search(name) or _NOT_SECRET_VARIABLE.search(name):
        return False
    return value.strip().lower() not in ("", "0", "1", "true", "false") and not _PATH.match(value)


def secrets_in(env: Mapping[str, str]) -> tuple[str, ...]:
    """The values that are masked wherever they appear, longest first.

    A short one counts only if it mixes letters and digits: `postgres` is also just a word.
    """
    values = {value.strip() for name, value in env.items() if _has_secret_name(name, value)}
    for value in env.values():
        values.update(found[1] for found in _URL_PASSWORD.finditer(value) if found[1])
    secrets = (value for value in values if len(value) >= _SHORTEST_KNOWN or _MIXED.match(value))
    return tuple(sorted(secrets, key=len, reverse=True))


def redact(text: str, known: Iterable[str] = ()) -> str:
    text = encodable(text)
    for secret in known:
        text = text.replace(secret, "[REDACTED:key]")
    if "-----BEGIN " in text:
        text = _KEY_BLOCK.sub(lambda block: _KEY_TEXT.sub("[REDACTED:private_key]", block[0]), text)
        text = _PRIVATE_KEY.sub(r"\1[REDACTED:private_key]", text)
    if len(text) < _SHORTEST_FOUND:
        return text
    parts: list[str] = []
    position = 0
    for start, end, kind in find_secrets(text):
        parts += text[position:start], _BETWEEN_OPERATORS.sub(f"[REDACTED:{kind}]", text[start:end])
        position = end
    return "".join([*parts, text[position:]])


class StreamRedactor:
    """Redacts text that arrives in pieces, holding back any end that may become a secret."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = tuple(known)
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        # No secret is longer, so only the end can still become one.
        end = text[-_MAX_HELD:]
        cut = len(text) - len(end) + self._undecided_from(end)
        if len(text) - cut == _MAX_HELD:
            # Do not mask the last word yet: if its start were masked now, its rest would show.
            last = max(len(text.rstrip(SECRET_CHARACTERS)), len(text) - _MAX_HELD // 4)
            text = redact(text[:last], self._known) + text[last:]
            cut = max(0, len(text) - _MAX_HELD // 2)
        self._held = text[cut:]
        return redact(text[:cut], self._known)

    def flush(self) -> str:
        rest, self._held = redact(self._held, self._known), ""
        return rest

    def _undecided_from(self, text: str) -> int:
        half_surrogate = "\ud800" <= text[-1:] <= "\udbff"
        cut = len(text) - half_surrogate
        while True:
            settled = text[:cut].rstrip(WORD_CHARACTERS)
            starts = [len(settled)]
            if lead := _OPEN_LEAD.search(settled, max(0, len(settled) - 96)):
                starts.append(lead.start())
            if block := _OPEN_KEY_BLOCK.match(settled, settled.rfind("-----BEGIN ")):
                starts.append(block.start())
            for secret in self._known:
                starts += (
                    start
                    for start in range(max(0, len(settled) - len(secret) + 1), len(settled))
                    if secret.startswith(text[start : start + len(secret)])
                )
            cut = min(starts)
            if cut == len(settled):
                return cut
