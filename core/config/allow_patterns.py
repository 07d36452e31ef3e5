"""The patterns of an `allow` list: the words of one command, with `*` as the only wildcard."""

import fnmatch
import re
import shlex
from typing import NamedTuple

Words = tuple[str | None, ...]
"""A command's words. None is one that the shell expands, so it may be anything, or several."""
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_REDIRECTION = re.compile(r"\s*[<>] ")


class Pattern(NamedTuple):
    text: str
    words: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        """Raises ValueError with what a pattern must be."""
        unquoted = _QUOTED.sub("_", text)
        if re.search(r"""['"\\]""", unquoted):
            raise ValueError("a pattern of `allow` must close its quotes")
        if unquoted.count("*") != text.count("*"):
            raise ValueError("a pattern of `allow` cannot quote a *, which is always a wildcard")
        operator = _REDIRECTION.match(unquoted)
        if re.search(r"[;&|<>()`$\n]", unquoted[operator.end() if operator else 0 :]):
            raise ValueError("a pattern of `allow` is one plain command, so list each part alone")
        words = tuple(shlex.split(text))
        if "*" in next((word for word in words if not ASSIGNMENT.match(word)), "*"):
            raise ValueError("a pattern of `allow` must name its program, without a *")
        return cls(text, words)

    @property
    def is_exact(self) -> bool:
        return "*" not in self.text

    def spells_out(self, at: int) -> bool:
        return at < len(self.words) and "*" not in self.words[at]

    def matches(self, words: Words) -> bool:
        wanted = self.words
        if wanted[-1] == "*":
            wanted = wanted[:-1]
            words = words[: len(wanted)]
        return len(words) == len(wanted) and all(map(_word_matches, wanted, words))


def _word_matches(wanted: str, word: str | None) -> bool:
    """A * inside a word stands for no option, and for no path out of the folder that it names."""
    if word is None or "*" not in wanted:
        return word == wanted
    if ".." in re.split("[/=]", word) or (wanted[0] == "*" and word.startswith(("-", "/"))):
        return False
    return fnmatch.fnmatchcase(word, re.sub(r"[\[?]", r"[\g<0>]", wanted))
