"""Describes what changed between two versions of a plan.

Each line starts with + (added), - (removed) or ~ (changed). Specs are taken as they are stored,
and may be of any shape, since the harness's come through here too.
"""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from routedeck.core.plans.graph import needs_of
from routedeck.core.plans.spec import GENERATED
from routedeck.core.plans.validation import readable_stages

_Table = Mapping[str, Any]
_EMPTY: tuple[object, ...] = (None, "", [], {})
_SHORT = 60
_LABELS = {"secondary_patterns": "also", "depends_on": "after", "primitives": "tools"}


def plan_diff(old: _Table, new: _Table) -> str:
    """Return the changes, one a line. Empty if the versions are equivalent."""
    return "\n".join(_changes(old, new))


def _changes(old: _Table, new: _Table) -> Iterator[str]:
    for key in dict.fromkeys([*new, *old]):
        before, after = old.get(key), new.get(key)
        if key in GENERATED or before == after:
            continue
        if key == "stages":
            yield from _named("stage", _stages(old), _stages(new))
        elif key == "roles":
            yield from _named("role", _by_name(before, "label"), _by_name(after, "label"))
        elif key == "success_criteria":
            yield from _criteria(_items(before), _items(after))
        elif key == "budget" and isinstance(before or {}, dict) and isinstance(after or {}, dict):
            yield from _fields("budget, ", before or {}, after or {})
        else:
            yield from _fields("", {key: before}, {key: after})


def _stages(spec: _Table) -> dict[str, dict[str, Any]]:
    """Return the stages with explicit dependencies, since an insertion changes the next one's."""
    needs = needs_of(readable_stages(spec))
    return {
        name: {**stage, "depends_on": list(needs.get(name, ()))}
        for name, stage in _by_name(spec.get("stages"), "name").items()
    }


def _by_name(entries: object, key: str) -> dict[str, dict[str, Any]]:
    named: dict[str, dict[str, Any]] = {}
    seen: Counter[str] = Counter()
    for entry in _items(entries):
        fields = dict(entry) if isinstance(entry, dict) else {key: entry}
        name = str(fields.pop(key, ""))
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = fields
    return named


def _named(noun: str, old: Mapping[str, _Table], new: Mapping[str, _Table]) -> Iterator[str]:
    for name in old:
        if name not in new:
            yield from _lines("-", f"{noun} {name}")
    for name, fields in new.items():
        changed = list(_fields("  ", old.get(name, {}), fields))
        if changed or name not in old:
            yield from _lines("~" if name in old else "+", f"{noun} {name}")
            yield from changed
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield from _lines("~", f"{noun} order: {', '.join(new)}")


def _criteria(old: list[Any], new: list[Any]) -> Iterator[str]:
    before, after = Counter(map(_as_text, old)), Counter(map(_as_text, new))
    for sign, criteria in (("-", before - after), ("+", after - before)):
        for criterion in criteria.elements():
            yield from _lines(sign, f"criterion: {criterion}")
    if before == after and list(map(_as_text, old)) != list(map(_as_text, new)):
        yield "~ criteria in a new order"


def _fields(lead: str, old: _Table, new: _Table) -> Iterator[str]:
    for key in dict.fromkeys([*new, *old]):
        before, after = _as_text(old.get(key)), _as_text(new.get(key))
        if before == after:
            continue
        label = lead + _LABELS.get(key, key.replace("_", " "))
        both = f"{before} → {after}"
        if before and after and len(both) <= _SHORT and "\n" not in both:
            yield from _lines("~", f"{label}: {both}")
            continue
        for sign, text in (("-", before), ("+", after)):
            if text:
                yield from _lines(sign, f"{label}: {text}")


def _lines(sign: str, text: str) -> Iterator[str]:
    first, *rest = text.rstrip("\n").split("\n")
    yield f"{sign} {first}"
    yield from (f"{sign}     {line}" for line in rest)


def _as_text(value: object) -> str:
    if value in _EMPTY:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
