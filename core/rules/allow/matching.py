"""Decides whether patterns cover every part of a command."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from routedeck.core.config.allow_patterns import ASSIGNMENT, Pattern, Words

# These run the command that follows them.
_WRAPPERS = frozenset(
    {"env", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "caffeinate"}
    | {"sudo", "doas", "command", "builtin", "exec", "xargs", "npx", "bunx", "uvx"}
    | {"sh", "bash", "dash", "zsh", "ksh", "fish", "source", "."}
    | {"uv run", "poetry run", "pipenv run", "pdm run", "hatch run"}
    | {"bundle exec", "npm exec", "pnpm exec", "yarn exec"}
)
# These take an argument as shell code, given an option that starts so. Only exact patterns hold.
_EVALUATING = {"printf": ("-v",), "test": ("-v",), "find": ("-exec", "-ok")} | dict.fromkeys(
    ("eval", "watch", "ssh", "su", "trap", "let", "read", "mapfile", "readarray", "wait"), ("",)
)
_AMOUNT = re.compile(r"[0-9.]+[smhd]?")


def needing_rules(parts: Sequence[Words], folder: Path) -> Iterator[Words]:
    """The parts without each `cd` that stays inside the folder. Reads the file system."""
    root = Path(os.path.realpath(folder))
    places = {root}
    for words in parts:
        match words:
            case ("cd", str(name)) if name and name[0] not in "-+" and ".." not in name.split("/"):
                # An earlier `cd` may have failed or been skipped, so each place is still possible.
                reached = {Path(os.path.realpath(place / name)) for place in places}
                reached = set(filter(os.path.isdir, reached))
                if reached and all(place.is_relative_to(root) for place in reached):
                    places |= reached
                    continue
        yield words


def covering(parts: Sequence[Words], patterns: Sequence[Pattern]) -> list[Pattern]:
    """The patterns that together allow all the parts. Empty if some part is not allowed."""
    found = [_covering_part(words, patterns) for words in parts]
    return list(dict.fromkeys(each for some in found for each in some)) if all(found) else []


def _covering_part(words: Words, patterns: Sequence[Pattern]) -> list[Pattern]:
    for pattern in patterns:
        if pattern.matches(words) and (wrapped := _left_open(pattern, words)) is not None:
            if not wrapped:
                return [pattern]
            if others := _covering_part(wrapped, patterns):
                return [pattern, *others]
    return []


def _left_open(pattern: Pattern, words: Words) -> Words | None:
    """The wrapped command that a matching pattern does not name. None if it cannot be told."""
    if pattern.is_exact:
        return ()
    at = next(at for at, word in enumerate(pattern.words) if not ASSIGNMENT.match(word))
    while at < len(words):
        if not pattern.spells_out(at):
            return words[at:]
        program, arguments = pattern.words[at].rpartition("/")[2], words[at + 1 :]
        options = _EVALUATING.get(program)
        if options and any(word is None or word.startswith(options) for word in arguments):
            return None
        if arguments[:1] == (None,) and any(name.startswith(f"{program} ") for name in _WRAPPERS):
            return None
        if arguments and f"{program} {arguments[0]}" in _WRAPPERS:
            at += 1
        elif program not in _WRAPPERS:
            break
        if program == "xargs":
            words = (*words, None)  # It adds arguments from its input.
        at += 1
        while at < len(words) and _is_wrappers_own(words[at], named=pattern.spells_out(at)):
            at += 1
    return ()


def _is_wrappers_own(word: str | None, *, named: bool) -> bool:
    """An option or a variable may change what runs, so it counts only if the pattern names it."""
    if word is None:
        return False
    return bool(_AMOUNT.fullmatch(word) or (named and (word[:1] == "-" or ASSIGNMENT.match(word))))
