"""Reads the command or the file that a hint names, so that one key can stand for it."""

import re
from typing import NamedTuple

from routedeck.core.base.errors import Problem

# The console's action for each command. To wait for something, or to see it, is to go there.
_ACTIONS = {
    "qualify": "probe",
    "attest": "attest",
    "resume": "resume",
    "review": "review",
    "send": "send",
    "undo": "undo",
    "apply": "apply",
    "discard": "discard",
    "plan run": "launch",
    "plan complete": "complete",
    "plan retry": "go_to",
    "answer": "inbox",
    "reconcile": "inbox",
    "wait": "",
    "show": "",
}
_EDITS = {"config.toml": "configure", "console.toml": "preferences"}
_WORDS = {"send": "reply to", "go_to": "decide on", "inbox": "answer", "": "go to"}
_WORDS |= dict.fromkeys(_EDITS.values(), "edit") | {"review_changes": "review"}
_NAME = r"\w(?:[\w.:/@-]*\w)?"
_COMMAND = re.compile(
    rf"routedeck ({'|'.join(_ACTIONS)}) '?({_NAME})'?((?: --[a-z-]+(?: {_NAME})?)*)"
)


class SuggestedFix(NamedTuple):
    action: str
    target: str
    options: tuple[tuple[str, str], ...] = ()

    @property
    def label(self) -> str:
        return f"{_WORDS.get(self.action, self.action)} {self.target}"

    @property
    def edits(self) -> bool:
        return self.action in _EDITS.values()

    def values(self, option: str) -> list[str]:
        return [value for name, value in self.options if name == option]


def mend_words(problem: Problem) -> str | None:
    """Those that name its mend. For a slip in a file, the message does."""
    return problem.message if problem.reason == "BAD_CONFIG" else problem.hint


def mend_in(hint: str | None) -> SuggestedFix | None:
    if re.search("routedeck review --(commits|working-tree)", hint or ""):
        return SuggestedFix("review_changes", "your changes")
    named = _COMMAND.finditer(hint or "")
    if not (found := min(named, key=lambda one: one[1] == "show", default=None)):
        if "routedeck trust" in (hint or ""):
            return SuggestedFix("trust", ".routedeck.toml")
        said = (hint or "").replace("routedeck init", "config.toml")
        return next(
            (SuggestedFix(edit, file) for file, edit in _EDITS.items() if file in said), None
        )
    given = (option.partition(" ") for option in found[3].split(" --")[1:])
    return SuggestedFix(
        _ACTIONS[found[1]], found[2], tuple((name, value) for name, _, value in given)
    )
