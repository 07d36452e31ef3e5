"""The one filter for rows. Its terms come from typed text and from the options of `runs`.

Each `admits_*` method is the only definition of its term: every source calls it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from routedeck.core.base.errors import Refusal
from routedeck.core.views.rows import Row

SOURCES = ("local", "harness")
THIS_HOST = "local"
MARKS = "*`"
"""Markdown marks. They are not shown, so a phrase without any matches across them."""
_MAX_TERMS = 100
_SEARCHED = ["id", "owner", "kind", "state", "status", "stop", "subject"]
_SEARCHED += ["route", "provider", "model", "cwd", "pattern"]
# An input method may type the colon at full width.
_SAID = re.compile(r'(?:^|\s)said[:：]\s*(?:"([^"]*)"?|(.*))', re.IGNORECASE | re.DOTALL)
_TERM = re.compile(r"(state|role|source|project|host)[:：](.*)", re.IGNORECASE)
_WORD = re.compile(r'(?:[^\s"]|"[^"]*"?)+')


class Query(NamedTuple):
    """A row must hold every word, and one value of each other field that is given."""

    words: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    said: str = ""
    folder: str | None = None
    """Like `file`, an absolute path with links resolved."""
    file: str | None = None
    since: int | None = None
    until: int | None = None
    route: str | None = None
    data_class: str | None = None
    in_text: bool = True
    """False if free text is hidden. It must not match then, or the filter would reveal it."""
    roles: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Query":
        said, terms = _SAID.search(text), _SAID.sub(" ", text, count=1)
        words: list[str] = []
        values: defaultdict[str, list[str]] = defaultdict(list)
        for word in (found.replace('"', "") for found in _WORD.findall(terms)):
            if term := _TERM.fullmatch(word):
                field = term[1].casefold()
                values[field] += filter(
                    None, [term[2]] if field == "project" else term[2].split(",")
                )
            elif word.casefold() in SOURCES:
                values["source"].append(word)
            elif word:
                words.append(word)
        return cls(
            words=_folded(words),
            states=_folded(values["state"]),
            roles=_folded(values["role"]),
            sources=_folded(values["source"]),
            projects=cls.expanded(values["project"]),
            hosts=_folded(values["host"]),
            said=" ".join((said[1] or said[2] or "").split()) if said else "",
        )

    @staticmethod
    def expanded(projects: Iterable[str]) -> tuple[str, ...]:
        return _folded(map(os.path.expanduser, projects))

    def check(self) -> None:
        """Refuse a query that is too long, or that would reveal hidden text."""
        if self.said and not self.in_text:
            raise Refusal("METADATA_ONLY", "This monitor does not search prompts and answers.")
        if self.file and not self.in_text:
            raise Refusal("METADATA_ONLY", "This monitor does not tell which files a run touched.")
        if len(self.words + self.states + self.roles + self.projects) > _MAX_TERMS:
            raise Refusal("INVALID_INPUT", f"A filter takes up to {_MAX_TERMS} terms.")

    @property
    def narrows(self) -> bool:
        """Whether it can drop some rows of a source that it admits."""
        return bool(self.words or self.states or self.selects_runs)

    @property
    def selects_runs(self) -> bool:
        """Whether it has terms about runs. Other rows match through their runs."""
        return bool(self.projects or self.roles or self.said) or self.audits

    @property
    def audits(self) -> bool:
        """Whether it has any term that the options of `runs` set."""
        terms = self.folder, self.file, self.since, self.until, self.route, self.data_class
        return any(term is not None for term in terms)

    def admits_row(self, row: Row, labels: Sequence[str] = ()) -> bool:
        """Match the words and the states against a row, and the labels of its status on screen."""
        fields = [*_SEARCHED, "intent", "excerpt"] if self.in_text else _SEARCHED
        texts = [*(getattr(row, field, None) for field in fields), *labels]
        held = " ".join(filter(None, texts)).casefold()
        in_state = self.admits_state_of(row) or self.admits_state(*_as_states(labels))
        return in_state and all(word in held for word in self.words)

    def mentions(self, labels: Sequence[str]) -> bool:
        """Whether these labels meet any word or state."""
        held = " ".join(labels).casefold()
        in_state = bool(self.states) and self.admits_state(*_as_states(labels))
        return in_state or any(word in held for word in self.words)

    def admits_state_of(self, row: Row) -> bool:
        names = "state", "status", "stop", "outcome"
        return self.admits_state(*(getattr(row, name, None) for name in names))

    def admits_source(self, name: str) -> bool:
        return not self.sources or name.startswith(self.sources)

    def admits_host(self, name: str, others: Collection[str]) -> bool:
        """Match by prefix, unless a term is the whole name of one of the `others`."""
        whole = {*_folded(others), THIS_HOST}
        return not self.hosts or any(
            name.casefold() == term if term in whole else name.casefold().startswith(term)
            for term in self.hosts
        )

    def admits_state(self, *names: str | None) -> bool:
        """Match by prefix, so that rows show while a state is being typed."""
        return not self.states or any(
            name.casefold().startswith(self.states) for name in filter(None, names)
        )

    def admits_role(self, role: str | None) -> bool:
        return not self.roles or (role or "").casefold().startswith(self.roles)

    def admits_folder(self, cwd: str | None) -> bool:
        """Match `folder` as an ancestor, and any of `projects` as a part of the path."""
        inside = f"{cwd}/" if cwd else ""
        if self.folder is not None and not inside.startswith(f"{self.folder.rstrip('/')}/"):
            return False
        return not self.projects or any(part in inside.casefold() for part in self.projects)

    def admits_start(self, time: int) -> bool:
        return self.until is None or time <= self.until

    def admits_end(self, time: int) -> bool:
        return self.since is None or time >= self.since

    def admits_route(self, names: Iterable[str | None]) -> bool:
        """`names` are the routes and models that a run was sent to, failovers included."""
        return self.route is None or self.route in names

    def admits_class(self, data_class: str | None) -> bool:
        return self.data_class in (None, data_class)


EVERYTHING = Query()


def has_marks(phrase: str) -> bool:
    return any(mark in phrase for mark in MARKS)


def with_term(text: str, field: str, value: str) -> str:
    """Return the filter `text` with this term in place of any other for the same field."""
    said, terms = _SAID.search(text), _SAID.sub(" ", text, count=1)
    kept = [word for word in _WORD.findall(terms) if not word.casefold().startswith(f"{field}:")]
    quoted = f'"{value}"' if " " in value else value
    return " ".join([f"{field}:{quoted}", *kept, *([said[0].strip()] if said else [])])


def _as_states(labels: Sequence[str]) -> list[str]:
    """`state:to-land` saves the quotes."""
    return [*labels, *(label.replace(" ", "-") for label in labels)]


def _folded(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(value.casefold() for value in values)
