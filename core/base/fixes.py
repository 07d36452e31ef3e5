"""What would resolve a problem, as data. The commands, the console and MCP each word it.

A hint is a sentence for people. It is built from its fixes and is never parsed.
"""

import shlex
from typing import Literal, NamedTuple

from msgspec import Struct

Action = Literal[  # noqa: RUF041 - a line for each group
    Literal["delegate", "ask", "send", "fork", "resume", "wait", "cancel", "review"],
    Literal["diff", "apply", "land", "discard", "undo", "reconcile", "forget"],
    Literal["answer", "approve", "qualify", "attest", "trust", "init", "verify", "engine_stop"],
    Literal["fix", "reviews", "trial", "trials"],
    Literal["show", "runs", "workflows", "requests", "attestations", "backends"],
    Literal["plan_create", "plan_edit", "plan_diff", "plan_run", "plan_retry", "plan_accept"],
    Literal["plan_complete", "repeat", "edit"],
]
OptionValue = str | bool | tuple[str, ...] | None
_PLACEHOLDERS = {"by": "NAME", "basis": "TEXT"}
_POSITIONAL = ("stage", "version")


class Fix(Struct, frozen=True):
    """One step that resolves a problem.

    `repeat` is the same request with other options, and `edit` is a change to the target file.
    """

    action: Action
    target: str | None = None
    options: dict[str, OptionValue] = {}
    """True is a flag, a tuple repeats the option, and None is a value that the user supplies."""

    @classmethod
    def of(cls, action: Action, target: str, options: dict[str, OptionValue]) -> "Fix":
        """A fix without the options that are false or empty."""
        given = {name: value for name, value in options.items() if value not in (False, ())}
        return cls(action, target, given)

    def __str__(self) -> str:
        """The command line. Hints in records and in `--json` hold this wording."""
        words = [] if self.action in ("repeat", "edit") else ["routedeck", *self.action.split("_")]
        if self.target:
            words.append(shlex.quote(self.target))
        for name, value in self.options.items():
            words += _option_words(name, value)
        return " ".join(words)

    def values(self, option: str) -> tuple[str, ...]:
        """The texts given for an option."""
        value = self.options.get(option)
        return (value,) if isinstance(value, str) else value if isinstance(value, tuple) else ()


def _option_words(name: str, value: OptionValue) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if name == "text":
        return [f'"{value or "…"}"']
    if value is None:
        return [flag, _PLACEHOLDERS.get(name, "…")]
    if isinstance(value, bool):
        return [flag] if value else []
    if name in _POSITIONAL:
        return [shlex.quote(str(value))]
    values = (value,) if isinstance(value, str) else value
    return [word for text in values for word in (flag, shlex.quote(text))]


class Hint(NamedTuple):
    """A sentence that says what to do, and the fixes that it names, in order."""

    text: str | None = None
    fix: tuple[Fix, ...] = ()

    @classmethod
    def of(cls, *parts: "HintLike") -> "Hint":
        """Joins text, fixes and other hints."""
        text, fixes = "", list[Fix]()
        for part in parts:
            if isinstance(part, Hint):
                text += part.text or ""
                fixes += part.fix
            elif part:
                text += str(part)
                fixes += [part] if isinstance(part, Fix) else []
        return cls(text or None, tuple(fixes))


HintLike = str | Fix | Hint | None
EDIT_CONFIG = Fix("edit", "config.toml")


def option(name: str, value: OptionValue = True) -> Fix:
    """The fix of repeating the request with this option."""
    return Fix("repeat", options={name: value})


def edit_config(text: str) -> Hint:
    """A hint that asks for a change to config.toml."""
    return Hint(text, (EDIT_CONFIG,))
