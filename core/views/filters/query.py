"""What a filter asks for, read from the text that a person types."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple

SOURCES = ("local", "harness")
MARKS = "*`"
"""Of Markdown. They do not show, so a phrase without any is found across them."""
# An input method may type the colon at full width.
_SAID = re.compile(r'(?:^|\s)said[:：]\s*(?:"([^"]*)"?|(.*))', re.IGNORECASE | re.DOTALL)
_TERM = re.compile(r"(state|source|project)[:：](.*)", re.IGNORECASE)
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')


class Query(NamedTuple):
    """A row must hold every word, and one value of each other field that is given."""

    words: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    sources: tuple[str, ...] = SOURCES
    projects: tuple[str, ...] = ()
    said: str = ""

    @classmethod
    def of(cls, text: str) -> "Query":
        said, terms = _SAID.search(text), _SAID.sub(" ", text, count=1)
        words: list[str] = []
        values: dict[str, list[str]] = {"state": [], "source": [], "project": []}
        for word in (one.replace('"', "") for one in _WORD.findall(terms)):
            if term := _TERM.fullmatch(word):
                field = term[1].casefold()
                values[field] += filter(
                    None, [term[2]] if field == "project" else term[2].split(",")
                )
            elif word.casefold() in SOURCES:
                values["source"].append(word)
            elif word:
                words.append(word)
        sources = _folded(values["source"]) or SOURCES
        return cls(
            words=_folded(words),
            states=_folded(values["state"]),
            sources=tuple(one for one in SOURCES if one.startswith(sources)),
            projects=_folded(map(os.path.expanduser, values["project"])),
            said=" ".join((said[1] or said[2] or "").split()) if said else "",
        )

    @property
    def narrows(self) -> bool:
        return bool(self.words or self.states or self.about_work)

    @property
    def about_work(self) -> bool:
        """Such terms select runs, and other rows through their runs."""
        return bool(self.projects or self.said)

    def admits_state(self, *names: str | None) -> bool:
        """The start of a name will do, so that rows show while it is typed."""
        return not self.states or any(
            name.casefold().startswith(self.states) for name in filter(None, names)
        )

    def admits_folder(self, folder: str | None) -> bool:
        inside = f"{folder}/".casefold() if folder else ""
        return not self.projects or any(one in inside for one in self.projects)


def has_marks(phrase: str) -> bool:
    return any(mark in phrase for mark in MARKS)


def with_term(text: str, field: str, value: str) -> str:
    """The filter `text`, with this term in place of any other for the same field."""
    said, terms = _SAID.search(text), _SAID.sub(" ", text, count=1)
    kept = [word for word in _WORD.findall(terms) if not word.casefold().startswith(f"{field}:")]
    quoted = f'"{value}"' if " " in value else value
    return " ".join([f"{field}:{quoted}", *kept, *([said[0].strip()] if said else [])])


def _folded(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(value.casefold() for value in values)
