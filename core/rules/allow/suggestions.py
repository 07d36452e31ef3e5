"""Suggests the narrowest patterns that would allow a command again.

Most programs have an option that writes anywhere or runs anything, as `git diff --output` and
`pytest --basetemp` do. So a suggestion is the exact command, with two exceptions listed here.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

from routedeck.core.config.allow_patterns import Pattern, Words
from routedeck.core.rules.allow.matching import covering

# No option of these writes a file, runs a program or prints a file's content.
_ANY_ARGUMENTS = (("ls",), ("pwd",), ("echo",), ("true",), ("git", "status"))
# These get a * for the tests within a folder, and none for their options.
_TEST_RUNNER = re.compile(
    r"((uv|poetry) run |npx |bundle exec )?([\w./-]*/)?(python[\d.]* -m )?"
    r"(pytest|jest|vitest|mocha|rspec) "
)
_TEST_PATH = re.compile(r"(\w[\w.-]*/).")
_TAKES_NO_VALUE = re.compile(r"-[qvxs]+|--[\w-]+=.*|[^-].*")
_MAX_LENGTH, _MAX_PATTERNS = 200, 6


def suggested(parts: Sequence[Words], allowed: Sequence[Pattern]) -> list[Pattern]:
    """Patterns for the parts that are not allowed yet. Empty if one of them can have none."""
    texts = dict.fromkeys(_pattern_for(words) for words in parts if not covering([words], allowed))
    try:
        patterns = [Pattern.parse(text) for text in texts]
    except ValueError:
        return []
    readable = all(len(text) <= _MAX_LENGTH and text.isprintable() for text in texts)
    fits = readable and len(texts) <= _MAX_PATTERNS
    return patterns if fits and covering(parts, [*allowed, *patterns]) else []


def _pattern_for(words: Words) -> str:
    """The pattern's text, which is not valid for a word that is expanded or holds a *."""
    for program in _ANY_ARGUMENTS:
        if words[: len(program)] == program:
            return f"{' '.join(program)} *"
    known = [word for word in words if word is not None]
    if len(known) < len(words):
        return ""
    if known[0] in ("<", ">"):
        return f"{known[0]} {shlex.quote(known[1])}"
    return " ".join(_generalised(known))


def _generalised(words: Sequence[str]) -> Iterator[str]:
    for at, word in enumerate(words):
        path = _TEST_PATH.match(word)
        runs_tests = path and _TEST_RUNNER.match(f"{shlex.join(words[:at])} ")
        if path and runs_tests and _TAKES_NO_VALUE.fullmatch(words[at - 1]):
            yield f"{path[1]}*"
        else:
            yield shlex.quote(word)
