"""A check's result and a reviewer's verdict, and how verdicts are read and added up."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from msgspec import UNSET, Struct, UnsetType

from routedeck.core.base.structs import replace
from routedeck.core.model.findings import (
    FIXED_WORDS,
    Finding,
    finding_of,
    findings_in,
    has_severity,
    plain_word,
    text_of,
)
from routedeck.core.text.free_text import Free
from routedeck.core.text.loose_json import objects_in
from routedeck.core.text.terminal_safe import encodable

Declared = Literal["failed", "partial", "needs-clarification", "verified"]
"""The worst comes first."""

UNKNOWN_SEVERITY = "VERIFIED_WITH_UNKNOWN_SEVERITY"
MAX_COMPARED = 100
"""How many objects of a reply are looked up in the work. More than that is no readable reply."""

_DECLARED = {plain_word(word): word for word in get_args(Declared)}
# In JSON that does not parse; not in the prompt's form, which lists the choices with bars.
_BROKEN_VERDICT = re.compile(r"""["']verdict["']\s*+:\s*+["']([\w -]*+)["'](?!\s*+\|)""", re.I)
_BROKEN_FINDING = re.compile(
    r"""["']severity["']: ?["']([\w -]{1,30})["'],\s*+["']\w++["']: ?["']([^\n}]*+)""", re.I
)
_REJECTION = re.compile(
    r"(?:^|[.!] )[#*> ]{0,8}(?:my |final |overall ){0,2}verdict\W{1,8}(?:fail|partial|reject)",
    re.I | re.M,
)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


class Check(Struct, frozen=True):
    status: int | None
    """None if it ran out of time."""
    command: Free[str] = ""
    output: Free[str] = ""
    rewrote: Free[tuple[str, ...] | UnsetType] = UNSET
    """Files that the checks changed, so that what they tested is not the snapshot."""

    @property
    def passed(self) -> bool:
        return self.status == 0 and not self.rewrote

    @property
    def outcome(self) -> str:
        if self.status is None:
            return "ran out of time"
        if self.rewrote and not self.status:
            return f"does not count, because the checks changed {', '.join(self.rewrote)}"
        return "passed" if self.passed else f"failed with status {self.status}"


class Verdict(Struct, frozen=True):
    verdict: Declared
    on_objective: bool
    summary: Free[str] = ""
    findings: tuple[Finding, ...] = ()
    clarifications: Free[tuple[str, ...]] = ()
    verified: Free[tuple[str, ...]] = ()
    normalized: tuple[str, ...] = ()
    """What the harness's plugin, or routedeck 0.3.0, cut or dropped while reading."""
    contradictions: tuple[str, ...] = ()
    fixed: Free[tuple[str, ...]] = ()
    """The ids of earlier findings that it declares fixed."""


class Reading(NamedTuple):
    verdict: Verdict | None
    findings: tuple[Finding, ...]
    """All that could be made out, also where the verdict could not."""
    quotes: bool = False
    """The reply held JSON from the work."""


def read_verdict(reply: str, work: Iterable[str] = ()) -> Verdict | None:
    return read_reply(reply, work).verdict


def read_reply(reply: str, work: Iterable[str] = (), mask: Callable[[str], str] = str) -> Reading:
    """Reads the verdict that a reply declares as JSON. Prose is no verdict.

    `work` is what the reviewer was shown. JSON that stands there is a quotation, and is skipped.
    It may stand there in the form that `mask` gives it.
    """
    shown, prose, position = _Shown(work, mask), [], 0
    verdicts: list[Verdict | None] = []
    findings: list[Finding] = []
    quotes = False
    for start, end, value in objects_in(reply):
        prose.append(reply[position:start])
        position = end
        declared = _declaration(value)
        if declared is None and not (has_severity(value) or "findings" in value):
            continue
        if shown.holds(declared or value):
            quotes = True
            continue
        if declared:
            verdicts.append(check_verdict(declared))
        single = declared is None and has_severity(value)
        findings += [finding_of(value)] if single else findings_in(value)
    rest = encodable("\n".join([*prose, reply[position:]]))
    for severity, detail in _BROKEN_FINDING.findall(rest):
        broken = {"severity": severity, "detail": detail.rstrip("\"', \r")}
        if not shown.holds(broken):
            findings.append(finding_of(broken))
    kept = tuple(dict.fromkeys(findings))
    readable = list(filter(None, verdicts))
    words = {plain_word(verdict.verdict) for verdict in readable}
    words.update(map(plain_word, _BROKEN_VERDICT.findall(rest)))
    if not readable or None in verdicts or len(words) > 1 or len(verdicts) > MAX_COMPARED:
        return Reading(None, kept, quotes)
    if words == {"verified"} and _REJECTION.search(rest):
        return Reading(None, kept, quotes)
    verdict = judged(replace(combined(readable), findings=kept, summary=readable[-1].summary))
    return Reading(verdict, kept, quotes)


def check_verdict(declared: Any) -> Verdict | None:
    """The verdict in one JSON object, if it has the three parts that every verdict needs."""
    if not isinstance(declared, dict):
        return None
    fields = {plain_word(key): value for key, value in declared.items()}
    word, summary = fields.get("verdict"), fields.get("summary")
    if not (
        isinstance(word, str)
        and plain_word(word) in _DECLARED
        and isinstance(fields.get("onobjective"), bool)
        and isinstance(summary, str)
        and summary.strip()
    ):
        return None
    verdict = Verdict(
        _DECLARED[plain_word(word)],
        fields["onobjective"],
        summary.strip(),
        tuple(findings_in(declared)),
        _texts(fields.get("clarifications") or fields.get("questions")),
        _texts(fields.get("verified")),
        fixed=tuple(name for key in FIXED_WORDS for name in _ids(fields.get(key))),
    )
    return judged(verdict)


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Merges verdicts: the worst result, with all their findings, questions and criteria."""
    if len(verdicts) == 1:
        return verdicts[0]
    return Verdict(
        min((verdict.verdict for verdict in verdicts), key=get_args(Declared).index),
        all(verdict.on_objective for verdict in verdicts),
        "\n".join(dict.fromkeys(verdict.summary for verdict in verdicts)),
        tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.findings)),
        tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.clarifications)),
        tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.verified)),
        (),
        tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.contradictions)),
        tuple(dict.fromkeys(item for verdict in verdicts for item in verdict.fixed)),
    )


def restated(verdict: Verdict, earlier: Sequence[Finding]) -> Verdict:
    """Adds the findings of the first reply that the restatement left out.

    One that it repeats has the severity that it was given last.
    """
    repeated = {plain_word(finding.detail) for finding in verdict.findings}

    def is_repeated(finding: Finding) -> bool:
        without_word = finding.detail.partition(") ")[2] if finding.severity == "unknown" else ""
        return not repeated.isdisjoint(map(plain_word, {finding.detail, without_word} - {""}))

    left_out = (finding for finding in earlier if not is_repeated(finding))
    return judged(replace(verdict, findings=(*verdict.findings, *left_out)))


class _Shown:
    """The work, reduced to its letters.

    Spacing, quotes, escapes, line numbers and a diff's signs then make no difference.
    """

    def __init__(self, work: Iterable[str], mask: Callable[[str], str]) -> None:
        self._work, self._mask, self._compared = work, mask, 0

    def holds(self, value: dict[str, Any]) -> bool:
        """Whether each key stands there with its value, in any order."""
        self._compared += 1
        if self._compared > MAX_COMPARED or len(value) > MAX_COMPARED:
            return False
        pairs = (f"{key} {text_of(item)}" for key, item in value.items() if text_of(item))
        return bool(self._letters) and all(map(self._has, pairs))

    def _has(self, text: str) -> bool:
        return _letters(text) in self._letters or _letters(self._mask(text)) in self._letters

    @cached_property
    def _letters(self) -> str:
        return " ".join(_letters(text) for text in self._work)


def _letters(text: str) -> str:
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else "", text)
    return re.sub(r"[\W\d_]+", "", unescaped).casefold()


def _declaration(value: dict[str, Any]) -> dict[str, Any] | None:
    """The object that has the key `verdict`. It may be wrapped, as in `{"review": {…}}`."""
    if any(plain_word(key) == "verdict" and not isinstance(value[key], dict) for key in value):
        return value
    inner = (_declaration(item) for item in value.values() if isinstance(item, dict))
    found = list(filter(None, inner))
    return found[0] if len(found) == 1 else {"verdict": found} if found else None


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, dict):
        value = [{key: item} for key, item in value.items()]
    items = value if isinstance(value, list) else [value]
    return tuple(filter(None, (text_of(item) for item in items if not isinstance(item, bool))))


def _ids(value: Any) -> Iterator[str]:
    """Yields the id that each entry begins with or has under `id`. What follows may name others."""
    if isinstance(value, dict):
        value = [value] if "id" in value else [key for key, said in value.items() if said]
    for item in value if isinstance(value, list) else text_of(value).split(","):
        text = text_of(item.get("id") if isinstance(item, dict) else item)
        if found := re.search(r"[\w-]+\.\d+", text[:200]):
            yield found[0]


def judged(verdict: Verdict) -> Verdict:
    """The verdict with its contradictions. Only open findings count."""
    return replace(verdict, contradictions=tuple(_contradictions(verdict)))


def _contradictions(verdict: Verdict) -> Iterator[str]:
    if verdict.verdict == "verified":
        severities = {finding.severity for finding in verdict.findings if finding.is_open}
        if not verdict.on_objective:
            yield "VERIFIED_BUT_OFF_OBJECTIVE"
        if "blocker" in severities:
            yield "VERIFIED_WITH_BLOCKER"
        if "unknown" in severities:
            yield UNKNOWN_SEVERITY
    if verdict.verdict == "needs-clarification" and not verdict.clarifications:
        yield "CLARIFICATION_WITHOUT_QUESTION"
