"""Reads a reviewer's findings in whatever shape it wrote them. None is dropped or shortened."""

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from routedeck.core.base.structs import replace
from routedeck.core.text.free_text import Free

Severity = Literal["blocker", "unknown", "major", "minor", "note"]
"""The worst comes first. `unknown` stands for a missing or unknown word, and blocks a pass."""
FindingStatus = Literal["new", "open", "fixed", "dismissed"]

_SCALES: dict[Severity, str] = {
    "blocker": "blocker blocking critical fatal severe showstopper mustfix error highest p0 sev0",
    "major": "major high important serious significant urgent shouldfix p1",
    "minor": "minor medium moderate low warning warn nonblocking p2 p3",
    "note": "note nit nitpick info informational information suggestion hint style trivial "
    "cosmetic optional lowest praise p4",
}
_SEVERITIES = {word: severity for severity, words in _SCALES.items() for word in words.split()}
_SEVERITY_KEYS = ("severity", "level", "priority")
_TEXT_KEYS = ("title", "detail", "details", "message", "description", "issue", "text", "body")
_LIST_KEYS = ("finding", "issue", "problem", "concern", "bug", "defect", "comment")
_NOTHING = ("0", "none", "na", "nofindings", "noissues", "noissuesfound")
_FILE_KEYS = ("file", "path", "location", "filename", "filepath", "absolutefilepath")
_LINE_KEYS = ("line", "lines", "linenumber", "startline", "linestart", "linerange", "start")
_PLACE_KEYS = ("location", "codelocation", "position", "range", "linerange")
FIXED_WORDS = ("fixed", "resolved", "addressed")
NO_DETAIL = "(no detail given)"
_LINE = re.compile(r"\W{0,3}(?:lines? ?|L)?(\d{1,9})(?!\d)", re.I)
_PLACE = re.compile(
    r"(.+?)`?(?::L?|#L| ?\((?:lines? )?|,? (?:at )?lines? )(\d{1,9})[\d\sL,:)–-]*", re.I
)
_LABEL = re.compile(r"[\W_]{0,4}([\w -]{2,20}?)(?:[*_]*[\]):]| [-—] )[\s*_:]*(?=\S)")


class Finding(Struct, frozen=True):
    severity: Severity
    detail: Free[str] = ""
    id: str = ""
    """The id of the review that first found it, a dot and a number. It stays the same later."""
    file: Free[str | None] = None
    """From the top of the repository. Like `line`, it exists in the reviewed snapshot."""
    line: int | None = None
    status: FindingStatus = "new"
    reason: Free[str | None] = None
    """Why the operator dismissed it."""
    reviewers: tuple[str, ...] = ()
    """The routes that reported it."""

    @property
    def is_open(self) -> bool:
        return self.status in ("new", "open")

    @property
    def place(self) -> str:
        """`file:line`, `file`, or empty."""
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


def plain_word(text: str) -> str:
    """Lower case, with only letters and digits: `on_objective` and `onObjective` are one word."""
    return re.sub(r"[\W_]+", "", text).casefold()


def split_place(written: str) -> tuple[str, int | None]:
    """The file and the first line of a place such as `a.py:12`, `a.py#L3-L5` or `a.py, line 4`."""
    text = written.strip("`'\" ").removeprefix("file://")
    found = _PLACE.fullmatch(text) if len(text) < 1000 else None
    return (found[1], int(found[2]) or None) if found else (text, None)


def findings_in(declared: dict[str, Any]) -> Iterator[Finding]:
    """From `findings`, from keys such as `issues` or `blockers`, and whatever has a severity."""
    for key, value in declared.items():
        word = plain_word(key).removesuffix("s")
        if word in _LIST_KEYS or word in _SEVERITIES:
            yield from _findings(value, word if word in _SEVERITIES else "")
        else:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict) and has_severity(item):
                    yield finding_of(item | {"status": word} if word in FIXED_WORDS else item)
                elif isinstance(item, dict):
                    yield from findings_in(item)


def has_severity(item: dict[str, Any]) -> bool:
    return any(plain_word(key) == "severity" for key in item)


def finding_of(item: dict[str, Any], heading: str = "") -> Finding:
    """Reads one finding, listed under the severity `heading`. Other keys join the detail."""
    words, texts, rest = [], [], []
    file, line, finding_id, fixed = "", None, "", False
    for key, value in _flattened(item):
        name, text = plain_word(key), text_of(value)
        if not text:
            continue
        if name in _SEVERITY_KEYS:
            words.append(f"P{text}" if name == "priority" and text.isdigit() else text)
        elif name in ("blocking", "blocker") and value is True:
            words.append(name)
        elif name in _TEXT_KEYS:
            texts.append(text)
        elif name in _FILE_KEYS and not file:
            file = text
        elif name in _LINE_KEYS and not line and (number := _LINE.match(text)):
            line = int(number[1])
        elif name in ("id", "findingid") and " " not in text:
            finding_id = text.strip("[]`")
        elif name == "status" and plain_word(text) in (*FIXED_WORDS, "new", "open", "stillopen"):
            fixed = plain_word(text) in FIXED_WORDS
        else:
            rest.append(f"{key}: {text}")
    file, line_in_name = split_place(file)
    rest += [f"line: {line}"] if line and not file else []
    return replace(
        _rated(words or [heading], "\n".join([*texts, *rest])),
        id=finding_id,
        file=file or None,
        line=(line or line_in_name) if file else None,
        status="fixed" if fixed else "new",
    )


def _flattened(item: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields its keys and values, with those of a nested place such as `location`."""
    for key, value in item.items():
        if isinstance(value, dict) and plain_word(key) in _PLACE_KEYS:
            yield from _flattened(value)
        else:
            yield key, value


def text_of(value: Any) -> str:
    """Any JSON value as a person would read it."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {text_of(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "; ".join(filter(None, map(text_of, value)))
    return "" if value is None else str(value).strip()


def _findings(value: Any, heading: str) -> Iterator[Finding]:
    if isinstance(value, list):
        for item in value:
            yield from _findings(item, heading)
    elif isinstance(value, dict):
        if all(plain_word(key).removesuffix("s") in _SEVERITIES for key in value):
            yield from findings_in(value)
        elif all(isinstance(item, dict | list) for item in value.values()):
            for key, item in value.items():  # Grouped by file, or numbered.
                for finding in _findings(item, heading):
                    yield _under(key, finding)
        else:
            yield finding_of(value, heading)
    elif value and (text := text_of(value)) and plain_word(text) not in _NOTHING:
        yield _rated([heading], text)


def _under(key: str, finding: Finding) -> Finding:
    if re.fullmatch(r"\S{1,500}\.[A-Za-z]\S*+", key) and not finding.file:
        file, line = split_place(key)
        number = re.search(r"^line: (\d{1,9})\Z", finding.detail, re.M)
        return replace(finding, file=file, line=line or (int(number[1]) if number else None))
    return replace(finding, detail=f"{key}: {finding.detail}", id=finding.id or key)


def _rated(words: list[str], detail: str) -> Finding:
    """Builds a finding. Without `words`, a label such as `[P1]` gives the severity."""
    if not any(words) and (label := _LABEL.match(detail)) and _severity(label[1]) != "unknown":
        words, detail = [label[1]], detail[label.end() :]
    severity = min(map(_severity, words), key=severity_rank)
    if severity == "unknown" and any(words):
        detail = f"({', '.join(words)}) {detail}"
    return Finding(severity, detail.strip() or NO_DETAIL)


def _severity(word: str) -> Severity:
    """Maps a word to its severity. Of several, as in `high/critical`, takes the worst."""
    if known := _SEVERITIES.get(plain_word(word)):
        return known
    several = [_SEVERITIES.get(part, "unknown") for part in re.findall(r"\w+", word.casefold())]
    return "unknown" if "unknown" in several else min(several or ["unknown"], key=severity_rank)


def severity_rank(severity: Severity) -> int:
    """0 for the worst."""
    return get_args(Severity).index(severity)
