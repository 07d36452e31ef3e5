"""Distinguishes a secret from a placeholder, a name or code in the same position."""

import re

_PLAIN_WORD = re.compile(
    r"(?:[a-z]{1,15}|[A-Z]{1,15}|[a-z]{0,12}(?:[A-Z][a-z]{2,12}|To|Of|In|Is|By|On|Id){1,6})\d{0,3}"
    r"|\d{0,4}|[xX]+|0+"
)
_SEPARATORS = re.compile(r"[-_./:]")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TEMPLATE = re.compile(
    r"\$[({]|\{\{|\{\w*\}|%\(|\[REDACTED|\.\.\.|\*\*\*|EXAMPLE(?:KEY)?$"
    r"|^(?:\$(?:[A-Z_][A-Z0-9_]*|[A-Za-z_:]+|\d)|%\w+%|%[sdv](?:\W.*)?|<.*|\{.*\}|\[.*\]|[xX*#.0_-]+)$"
)
_PLACEHOLDER_WORD = re.compile(
    "yours?|example|change(?:me|it)?|placeholder|replace|insert|here|dummy|fake|sample|todo"
    "|redacted|hidden|masked|xxx+|foo|bar"
)
_GENERIC_WORD = re.compile(
    "a|my|the|some|new|old|test|db|user|admin|api|access|auth|client|private|value|string|str"
    "|none|null|nil|undefined|true|false|yes|no|empty|required|optional|unset|not|set|pw"
    "|(?:my|your|api)?(?:key|token|secret|pwd|pass(?:wd|word|phrase)?)"
)
_SECRET_WORD = re.compile("(?:key|token|secret|credential|password)s?|pass|passwd|pwd|auth")
_IDENTIFIER = re.compile(r"\**[A-Za-z_]\w*(?:(?:\??\.|::)[A-Za-z_]\w*)*[!?:.]?")
_TOKEN = re.compile(r"[\w.~+/=:-]{16,}")
_VARIABLE_NAME = re.compile(r"[A-Z]+[0-9]?(?:_[A-Z]+[0-9]{0,3})+")
_LOCATION = re.compile(r"[a-z]+://|(?:~|\.{0,2})/[a-z.]+(?:/|$)")
# A version, a 32-bit constant, a CSS selector or a file's ending.
_SYMBOL = re.compile(r"[~^]?\d{1,3}\.\d{1,3}\.\d{1,3}|0x[0-9a-fA-F]{1,8}|\.[a-z]+(?:[.-][a-z]+)*")


def is_plain_words(value: str) -> bool:
    """Whether it reads as words or filler joined by punctuation, as a CSS class does."""
    return all(map(_PLAIN_WORD.fullmatch, _SEPARATORS.split(value)))


def is_template(value: str) -> bool:
    """Whether it is a template or already blanked out: `${VAR}`, `<token>`, `****`."""
    return bool(_TEMPLATE.search(value))


def is_placeholder(value: str) -> bool:
    """Whether it only represents a secret or names its location."""
    if is_template(value) or _VARIABLE_NAME.fullmatch(value) or _LOCATION.match(value):
        return True
    if _SYMBOL.fullmatch(value):
        return True
    if not is_plain_words(value):
        return False
    words = _words_of(value)
    if any(map(_PLACEHOLDER_WORD.fullmatch, words)):
        return True
    if any(map(str.isdigit, value)):
        return False
    # `db_password` and `smtpPassword` are the names of fields.
    names_a_secret = "-" not in value and any(map(_SECRET_WORD.fullmatch, words))
    return names_a_secret or all(map(_GENERIC_WORD.fullmatch, words))


def is_code(value: str, following: str) -> bool:
    """Whether an unquoted value is an expression. `following` is the character after it."""
    if not _IDENTIFIER.fullmatch(value):
        return False
    if following in ("(", "[", "<", "{"):
        return True
    if "." in value[:-1] and is_plain_words(value.partition(".")[0]):
        return True
    if not value[-1].isdigit() and any(map(_SECRET_WORD.fullmatch, _words_of(value))):
        return True
    return is_plain_words(value.strip("*!?:")) and ("_" in value or following in (",", ")"))


def is_random(value: str) -> bool:
    """Whether it is long and mixed enough to be a secret under a name as vague as `token`."""
    mixed = any(map(str.isdigit, value)) or not (value.islower() or value.isupper())
    return bool(mixed and _TOKEN.fullmatch(value)) and not is_plain_words(value)


def _words_of(value: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(value)]
