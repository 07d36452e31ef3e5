"""Finds the secrets in a text, in linear time.

RE2 scans for the positions where one may start. A slower, exact rule runs only there.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from routedeck.core.text import lookalikes
from routedeck.core.text.secret_forms import FORMS, Form

# The text before a secret. RE2 and `re` both read these patterns. Inside a JSON string, such as a
# reviewer's finding, a quote is escaped with backslashes.
_QUOTE = r"""(?:\\{0,3}["'])"""
_GAP = r"[ \t]{0,8}"
_NAME = (
    r"(?i:(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth|credentials?)"
    r"(?:_(?:base|value|prod)|_?\d)?)"
)
_NAMED = rf"{_NAME}(?:{_QUOTE}\]?)?{_GAP}(?::{_GAP}str(?:ing)?{_GAP})?"
_ASSIGNS = r"(?::=|=>|\?=|[:=]|>)"
_SCHEME = r"(?i:bearer|authorization[\"':= ]{1,5}(?:basic|token))"
_OPTION = r"--(?:password|token|api-key|secret)"
_USER_OPTION = r"(?:-u|--user)"
OPEN_LEAD = (
    rf"(?:{_SCHEME} *|(?i:authorization)[\"':= ]{{1,5}}|(?:{_OPTION}|{_USER_OPTION}) "
    rf"|{_NAMED}{_ASSIGNS}?{_GAP}{_QUOTE}?)\Z"
)
"""The end of a text whose next word may be a secret, whatever that word looks like."""

# Not inside a word. The last letter of a colour code or an escape such as \n is no word.
_START = (
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]|\[[mK])|(?<=%3D|%20)"
    r"|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=[\[;]\d\d\dm))"
)
_TOKEN = r"[\w.~+/=-]"
_QUOTED = r"[!#-&(-\[\]-_a-~]"  # printable, but for quotes and the backslash
_BARE = r"[\w!#$%*+./:=?@^~-]"
# Only a value's start is examined, or a long row of names would take quadratic time.
_QUOTED_START = rf"{_QUOTED}{{4,200}}"
_BARE_START = rf"(?!:)(?:(?!=){_BARE}){{4,200}}"
_CONTEXT = {
    "assigned": rf"{_NAMED}(?P<sign>{_ASSIGNS}){_GAP}(?P<quote>[bru]?{_QUOTE})?",
    "option": rf"(?<![\w-]){_OPTION} (?P<quote>{_QUOTE})?",
    "bearer": rf"{_START}{_SCHEME} {{1,32}}(?P<value>{_TOKEN}{{8,}}+)",
    "url": r"://(?P<user>[\w.%+@-]{0,200}+):(?P<value>[!#-&(-+.0-Z^_a-~-]{1,500})@(?=[\w\[${])",
    "user": rf"(?<![\w-]){_USER_OPTION} {_QUOTE}?(?P<user>[\w.@-]{{1,200}}+):(?P<value>{_BARE}++)",
    "jwt": rf"{_START}(?<![_-])(?P<value>eyJ[\w-]++\.[\w-]++\.[\w-]+)",
}
_SUFFIX = r"(?:_\w+|\d)?$"
_PASSWORD_NAME = rf"(?i:pass(?:word|wd|phrase)|[a-z_]pwd|[_.]pass|sshpass){_SUFFIX}"
_KEY_NAME = (
    r"(?i:secret|(?:api|access|secret|private|account|encryption|signing|master)[_-]?key"
    rf"|(?:access|auth|api|refresh|bot)[_-]?token){_SUFFIX}"
)
_VAGUE_NAME = (
    rf"(?i:(?<!page)(?<!page_)(?<!next)(?<!next_)token|auth|credentials?|pwd){_SUFFIX}"
    rf"|(?<!PUBLIC)(?<!PUBLISHABLE)_KEY{_SUFFIX}|[?&]key$"
)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def find_secrets(text: str) -> Iterator[Secret]:
    """The secrets in order, without overlap. Private keys, which span lines, are not included."""
    scanned, position = text.encode("ascii", "replace"), 0  # one byte for each character
    while candidate := _scanner().search(scanned, position):
        start = candidate.start()
        secret, position = _token_at(text, start)
        if secret := secret or _secret_after(text, start):
            yield secret
            position = secret.end


@cache
def _scanner() -> Any:
    import re2  # type: ignore[import-untyped]

    prefixes = "|".join(map(re.escape, _forms()))
    return re2.compile(
        (
            rf"(?:{prefixes}){_TOKEN}{{10}}|eyJ|{_NAMED}{_ASSIGNS}{_GAP}{_QUOTE}?[!-~]{{4}}"
            rf"|{_SCHEME} +{_TOKEN}{{8}}|{_OPTION} |{_USER_OPTION} \S|://[^\s/:]*:[^\s/]+@"
        ).encode()
    )


@cache
def _forms() -> dict[str, Form]:
    return {prefix: form for form in FORMS.values() for prefix in form.prefixes.split()}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern on first use, since most commands see no secret."""
    return re.compile(pattern, re.ASCII)


@cache
def _prefix_pattern() -> re.Pattern[str]:
    return _compiled(f"{_START}(?:{'|'.join(map(re.escape, _forms()))})")


@cache
def _context_patterns() -> dict[str, re.Pattern[str]]:
    return {rule: _compiled(pattern) for rule, pattern in _CONTEXT.items()}


def _token_at(text: str, start: int) -> tuple[Secret | None, int]:
    """A token with a known prefix, if any, and the position where the search continues."""
    if prefix := _prefix_pattern().match(text, start):
        form = _forms()[prefix[0]]
        pattern = rf"[{form.alphabet}]{{{form.shortest},}}(?<!\.)"
        if body := _compiled(pattern).match(text, prefix.end()):
            # AWS's ids are so short that some have no digit.
            words = lookalikes.is_plain_words(body[0]) and form is not FORMS["AWS"]
            if words or lookalikes.is_template(body[0]):
                return None, body.end()
            return Secret(start, body.end(), form.kind), body.end()
    return None, start + 1


def _secret_after(text: str, start: int) -> Secret | None:
    """A secret that is recognised by the text before it."""
    for rule, pattern in _context_patterns().items():
        if not (lead := pattern.match(text, start)):
            continue
        if rule in ("assigned", "option"):
            return _named_value(text, lead)
        value = lead["value"]
        if rule == "bearer":
            words = lookalikes.is_plain_words(value) or lookalikes.is_placeholder(value)
            benign = words or (len(value) < 24 and value.isalpha() and value.islower())
        elif rule == "jwt":
            benign = False
        else:
            benign = value == lead["user"] or lookalikes.is_placeholder(value)
            # `docker run -u` takes a user and a group.
            benign |= rule == "user" and (value.isdigit() or (value.isalpha() and value.islower()))
        kind = rule if rule in ("bearer", "jwt") else "password"
        return None if benign else Secret(*lead.span("value"), kind)
    return None


def _named_value(text: str, lead: re.Match[str]) -> Secret | None:
    """The value of `NAME = value` or `--name value`, if the name and the value both suggest one."""
    start, quoted = lead.end(), bool(lead["quote"])
    if not (found := _compiled(_QUOTED_START if quoted else _BARE_START).match(text, start)):
        return None
    value, following = found[0], text[found.end() : found.end() + 1]
    if lookalikes.is_placeholder(value):
        return None
    name, sign = _name_at(text, lead.start()), lead.groupdict().get("sign")
    if quoted:
        # The first word of a sentence is no password.
        literal, whole = following in ("'", '"', "\\"), f"{_QUOTED}+"
    elif sign == ">":
        literal, whole = following == "<", f"{_BARE}+"
    elif name.isupper() and lead[0].endswith(f"{name[-1]}="):
        # As in a shell or a .env file, where an unquoted word is text and not a variable.
        if following in ("(", "[", ",", ")") and lookalikes.is_plain_words(value):
            return None
        literal, whole = True, rf"(?:{_BARE}|[&()](?={_BARE}))++"
    elif lookalikes.is_code(value, following):
        return None
    else:
        literal, whole = False, f"{_BARE}+"
    if (sign == ">" and not name.startswith("<")) or not (kind := _kind_of(name, value, literal)):
        return None
    secret = _compiled(whole).match(text, start)
    assert secret
    token, _ = _token_at(text, start)
    return Secret(start, secret.end(), token.kind if token else kind)


def _kind_of(name: str, value: str, literal: bool) -> str | None:
    """The kind of secret, or None. The vaguer the name, the more random the value must look."""
    has_digit = any(map(str.isdigit, value))
    mixed = any(map(str.isalpha, value)) and (has_digit or not lookalikes.is_plain_words(value))
    if _compiled(_PASSWORD_NAME).search(name):
        return "password" if literal or (mixed and len(value) >= 6) else None
    if _compiled(_KEY_NAME).search(name):
        return "api_key" if (literal or mixed) and len(value) >= 8 else None
    vague = _compiled(_VAGUE_NAME).search(name)
    return "api_key" if vague and lookalikes.is_random(value) else None


def _name_at(text: str, position: int) -> str:
    """The whole name whose last word starts here, with a `<`, `?` or `&` before it."""
    before = _compiled(r"[\w.-]*[<?&]?").match(text[max(0, position - 40) : position][::-1])
    rest = _compiled(r"[\w-]*").match(text, position)
    assert before and rest
    return before[0][::-1] + rest[0]
