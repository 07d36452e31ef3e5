"""Masks secrets before text is stored or shown. Files are never altered."""

import re
from collections.abc import Iterable, Mapping

from routedeck.core.text.drawable import encodable

_KEY_NAME = r"(?:api[_-]?key|(?:access|auth)[_-]?token|secret(?:[_-]access)?[_-]?key)"
_VALUE = r"[\w.~+/=-]"
_START = r"(?<![A-Za-z0-9])"
# The group's name is the kind of secret. Text matched outside the group stays.
_SECRETS = re.compile(
    "|".join(
        [
            r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(?P<private_key>(?:[A-Za-z0-9+/=]{4,}\s*)+)",
            rf"{_START}(?i:bearer) +(?P<bearer>(?={_VALUE}*\d){_VALUE}{{8,}}|{_VALUE}{{24,}})",
            rf"{_START}(?P<key>sk-[\w-]{{16,}}|xai-\w{{32,}}|AIza[\w-]{{30,}}|AKIA[A-Z0-9]{{16}})",
            rf"{_START}(?P<github_token>gh[pousr]_[A-Za-z0-9]{{20,}}|github_pat_\w{{20,}})",
            r"(?<![\w-])(?P<jwt>eyJ[\w-]++\.[\w-]++\.[\w-]+)",
            # A quoted value, or a bare one with a digit: `api_key = settings.api_key` is code.
            rf"(?i:{_KEY_NAME})[\"']? {{0,8}}[:=] {{0,8}}(?:[\"'](?P<api_key>{_VALUE}{{8,}})"
            r"|(?P<api_key_>(?=[\w~+/=-]*\d)[\w~+/=-]{8,}+(?![(\[]|\.\w)))",
        ]
    ),
    re.ASCII,
)
# Every match holds one of these, and looking for them is far cheaper than the pattern.
_CLUES = ["key", "token", "bearer", "sk-", "xai-", "aiza", "akia", "eyj", "github_pat_"]
_CLUES += (f"gh{letter}_" for letter in "pousr")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SHORTEST_KNOWN = 12

# The end of a stream that more text could still turn into a secret.
_OPEN_LEAD = re.compile(
    rf"(?:(?i:bearer) *|(?i:{_KEY_NAME})[\"']? {{0,8}}[:=]? {{0,8}}[\"']?)\Z", re.ASCII
)
_OPEN_KEY_BLOCK = re.compile(r"-----BEGIN [A-Z ]*(?:-{1,5}[A-Za-z0-9+/=\s]*)?\Z")
_WORD_CHARACTERS = "".join(map(chr, range(0x21, 0x7F)))
_LONGEST_HELD = 16_384


def secrets_in(env: Mapping[str, str]) -> tuple[str, ...]:
    """Values that are secrets whatever they look like, longest first."""
    values = {
        value
        for name, value in env.items()
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_KNOWN and value[0] != "/"
    }
    return tuple(sorted(values, key=len, reverse=True))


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
    return _SECRETS.sub(_mask, text) if any(map(lowered.__contains__, _CLUES)) else text


class StreamRedactor:
    """Redacts text that arrives in pieces, by holding back the end until it is decided."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known = tuple(known)
        self._held = ""

    def feed(self, piece: str) -> str:
        text = self._held + piece
        cut = self._undecided_from(text)
        if len(text) - cut > _LONGEST_HELD:
            # No secret is this long, so only the end can still become one.
            text = redact(text, self._known)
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
            settled = text[:cut].rstrip(_WORD_CHARACTERS)
            starts = [len(settled)]
            if lead := _OPEN_LEAD.search(settled, max(0, len(settled) - 64)):
                starts.append(lead.start())
            if block := _OPEN_KEY_BLOCK.search(settled):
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
