"""Masks secrets before text is stored or shown. Files are never altered."""

import re
import string
from collections.abc import Iterable, Mapping

from routedeck.core.text.drawable import encodable

_KEY_NAME = r"(?:api[_-]?key|(?:access|auth)[_-]?token|secret(?:[_-]access)?[_-]?key)"
_VALUE = r"[\w.~+/=-]"
# Inside a JSON string, such as a reviewer's finding, a quote comes with backslashes.
_QUOTE = r"""(?:\\{0,3}["'])"""
_GAP = r"[ \t]{0,8}"
_NAMED = rf"(?i:{_KEY_NAME}){_QUOTE}?{_GAP}(?::{_GAP}str(?:ing)?{_GAP})?"
_ASSIGNS = r"(?::=|=>|[:=])"
_BASE64 = r"[A-Za-z0-9+/=]"
# Not inside a word. The letter that ends a colour code, or an escape such as \n, begins none.
_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]|\[[mK])"
    r"|(?<=m)(?:(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=[\[;]\d\d\dm)))"
)
_KEY_HEAD = r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
# The group's name is the kind of secret. Text matched outside the group stays.
_TOKENS = (
    rf"(?i:bearer) {{1,32}}(?P<bearer>(?={_VALUE}*\d){_VALUE}{{8,}}|{_VALUE}{{24,}})"
    r"|(?P<key>sk-[\w-]{16,}|xai-\w{32,}|AIza[\w-]{30,}|AKIA[A-Z0-9]{16})"
    r"|(?P<github_token>gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})"
    r"|(?<![_-])(?P<jwt>eyJ[\w-]++\.[\w-]++\.[\w-]+)"
)
# A quoted value, or a bare one with a digit: `api_key = settings.api_key` is code. A bare one is
# judged up to its first "=", or a row of names would take quadratic time.
_ASSIGNED = (
    rf"{_NAMED}{_ASSIGNS}{_GAP}(?:{_QUOTE}(?P<api_key>{_VALUE}{{8,}})"
    r"|(?P<api_key_>(?=[\w~+/-]*\d)[\w~+/-]{8,}+(?![(\[]|\.\w)[\w~+/=-]*))"
)
_PRIVATE_KEY = rf"{_KEY_HEAD}\s*(?P<private_key>(?:{_BASE64}{{4,}}\s*)+)"
_SECRETS = re.compile(f"{_PRIVATE_KEY}|{_START}(?:{_TOKENS})|{_ASSIGNED}", re.ASCII)
# Line numbers, diff signs, quotes or escaped line breaks may stand between the lines of a key.
# They stay in view, or a command could be hidden there from the person who approves it.
_BETWEEN_LINES = r"(?:(?!-----(?:BEGIN|END))(?s:.)){0,160}?"
_KEY_LINE = rf"{_BETWEEN_LINES}(?<!{_BASE64}){_BASE64}{{40,}}+"
_KEY_BLOCK = re.compile(rf"{_KEY_HEAD}(?:{_KEY_LINE})++(?:{_BETWEEN_LINES}(?=-----END))?")
_KEY_TEXT = re.compile(rf"(?<!\\){_BASE64}{{16,}}(?:\s+{_BASE64}{{4,}})*")
# Every match holds one of these, and looking for them is far cheaper than the pattern.
_CLUES = ["key", "token", "bearer", "sk-", "xai-", "aiza", "akia", "eyj", "github_pat_"]
_CLUES += (f"gh{letter}_" for letter in "pousr")
_SECRET_VARIABLE = re.compile(
    r"(?:(?:_|^|API|ACCESS|SECRET|PRIVATE)KEYS?|TOKEN"
    r"|SECRETS?|PASS(?:WORD|WD|PHRASE)|(?:_|^|SSH)PASS|_PWD|_PAT|_AUTH|CREDENTIALS?|_COOKIE)"
    r"(?:_(?:BASE|BASE64|B64|JSON|PEM|VALUE|PROD|PRODUCTION|STAGING|DEV|TEST|OLD|NEW)|_?\d+)?$"
)
_NOT_SECRET_VARIABLE = re.compile(r"(?:PUBLIC|PUBLISHABLE|GIT_CONFIG|GPG)_KEY")
_PATH = re.compile(r"~/|\.{1,2}/|/(?![A-Za-z0-9+/]{39}$)")  # an AWS key may start with a slash
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:[^\s/@]+@|(?i:password|pwd)=[^\s;&]")
_SHORTEST_KNOWN = 12

# The end of a stream that more text could still turn into a secret.
_OPEN_LEAD = re.compile(rf"(?:(?i:bearer) *|{_NAMED}{_ASSIGNS}?{_GAP}{_QUOTE}?)\Z", re.ASCII)
_OPEN_KEY_BLOCK = re.compile(
    rf"-----BEGIN [A-Z ]*+(?:-{{1,5}}+(?:(?:{_BASE64}|\s)*+|(?:{_KEY_LINE})*+{_BETWEEN_LINES}))?\Z",
    re.ASCII,
)
SECRET_CHARACTERS = string.ascii_letters + string.digits + "_.~+/=-"
WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F)))
_LONGEST_HELD = 16_384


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
    """Values that are secrets whatever they look like, longest first."""
    values = {value.strip() for name, value in env.items() if _has_secret_name(name, value)}
    secrets = (value for value in values if len(value) >= _SHORTEST_KNOWN)
    return tuple(sorted(secrets, key=len, reverse=True))


def _mask(match: re.Match[str]) -> str:
    kind = match.lastgroup or ""
    secret = match[kind]
    lead = match.string[match.start() : match.start(kind)]
    return f"{lead}[REDACTED:{kind.rstrip('_')}]{secret[len(secret.rstrip()) :]}"


def redact(text: str, known: Iterable[str] = ()) -> str:
    text = encodable(text)
    for secret in known:
        text = text.replace(secret, "[REDACTED:key]")
    lowered = text.lower()
    if not any(map(lowered.__contains__, _CLUES)):
        return text
    text = _KEY_BLOCK.sub(lambda block: _KEY_TEXT.sub("[REDACTED:private_key]", block[0]), text)
    return _SECRETS.sub(_mask, text)


class StreamRedactor:
    """Redacts text that arrives in pieces, by holding back the end until it is decided."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = tuple(known)
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        # No secret is longer, so only the end can still become one.
        end = text[-_LONGEST_HELD:]
        cut = len(text) - len(end) + self._undecided_from(end)
        if len(text) - cut == _LONGEST_HELD:
            # The last word stays as it is: if its start were masked now, its rest would show.
            last = max(len(text.rstrip(SECRET_CHARACTERS)), len(text) - _LONGEST_HELD // 4)
            text = redact(text[:last], self._known) + text[last:]
            cut = max(0, len(text) - _LONGEST_HELD // 2)
        self._held = text[cut:]
        return redact(text[:cut], self._known)

    def held(self) -> str:
        """What is held back, as it reads if nothing more comes."""
        return redact(self._held, self._known)

    def flush(self) -> str:
        rest, self._held = self.held(), ""
        return rest

    def _undecided_from(self, text: str) -> int:
        half_a_pair = "\ud800" <= text[-1:] <= "\udbff"
        cut = len(text) - half_a_pair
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
            if min(starts) == cut:
                return cut
            cut = min(starts)
