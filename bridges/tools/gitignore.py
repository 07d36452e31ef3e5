"""The rules of one .gitignore, for a walk that asks about a folder before it enters."""

import contextlib
import os
import re

import re2  # type: ignore[import-untyped]

_PIECE = re.compile(
    r"(?P<folders>(?<![^/])\*\*+/)|(?P<rest>(?<![^/])\*\*+$)"
    r"|(?P<one_of>\[[!^]?+\]?+(?:\[:\w+:\]|[^\]])*+\])|(?P<unfinished>\[|\\$)|\\?."
)
_WILDCARDS = {"folders": "(?:.*/)?", "rest": ".*", "*": "[^/]*", "?": "[^/]"}


class IgnoreFile:
    def __init__(self, text: str) -> None:
        """Raises `re2.error` if it has too many rules."""
        options = re2.Options()
        options.log_errors, options.dot_nl, options.max_mem = False, True, 64 << 20
        self._patterns = re2.Set.FullMatchSet(options)
        self._rules: list[str] = []
        for line in re.split(r"\r?\n", text):
            rule = line if line.endswith("\\ ") else line.rstrip(" ")
            # As for git, a line such as `bin\` matches nothing, and the others still hold.
            if not rule.startswith("#") and (regex := _as_regex(rule.removeprefix("!"))):
                with contextlib.suppress(re2.error):
                    self._patterns.Add(regex)
                    self._rules.append(rule)
        self._patterns.Compile()

    def verdict(self, name: str) -> bool | None:
        """Whether it is ignored, or None if no rule says. A folder's name ends in a slash."""
        is_folder = name.endswith("/")
        text = os.fsencode(name.removesuffix("/")).decode(errors="replace")
        for number in sorted(self._patterns.Match(text) or (), reverse=True):
            if is_folder or not self._rules[number].endswith("/"):
                return not self._rules[number].startswith("!")
        return None


def brackets_as_class(piece: str) -> str:
    """A glob's `[a-z]` or `[!a-z]` for RE2. The second takes no slash."""
    return re.sub(r"^\[[!^]([]-]?)", lambda start: f"[^/{re.escape(start[1])}", piece)


def _as_regex(rule: str) -> str | None:
    if not (rule := rule.removesuffix("/")):
        return None
    parts = []
    for piece in _PIECE.finditer(rule.removeprefix("/") if "/" in rule else f"**/{rule}"):
        match piece.lastgroup:
            case "unfinished":
                return None
            case "one_of":
                parts.append(brackets_as_class(piece[0]))
            case kind:
                parts.append(_WILDCARDS.get(kind or piece[0]) or re2.escape(piece[0][-1]))
    return "".join(parts)
