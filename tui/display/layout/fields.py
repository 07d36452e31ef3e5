"""Formats labelled values of any shape."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from routedeck.tui.display.layout import formats, glyphs
from routedeck.tui.display.layout.code_words import in_words
from routedeck.tui.display.layout.text import Line, Paragraph, Span, Tone, joined, paragraphs, span

LABEL_WIDTH = 12
_MAX_LABEL_WIDTH = 24
_MAX_ITEMS = 200
_MAX_VALUE = 2000
_MAX_DEPTH = 4
_TODO = {"completed": glyphs.STATUS["done"], "in_progress": glyphs.STATUS["working"]}
_UNITS: dict[str, Callable[[int], str]] = {
    "_at": formats.timestamp,
    "_ms": lambda ms: f"{ms / 1000:,.1f} s",
    "_micros": lambda micros: formats.dollars(micros / 1e6),
}


def field(
    label: str, value: object, tone: Tone = "plain", width: int = LABEL_WIDTH
) -> list[Paragraph]:
    return paragraphs(str(value), tone, lead_of(label, width)) if value else []


def listed(*parts: object) -> str:
    return " · ".join(str(part) for part in parts if part)


def todos(items: list[Any] | None) -> Iterator[Paragraph]:
    for number, item in enumerate(items or ()):
        mark = _TODO.get(item["status"], glyphs.STATUS["queued"])
        lead = [*lead_of("" if number else "to do"), Span(f"{mark.text} ", mark.tone)]
        yield Paragraph([span(item["content"], "dim" if mark.tone == "ok" else "plain")], lead)


def batch_items(items: list[Any] | None, results: list[Any] | None) -> Iterator[Paragraph]:
    summaries = {entry.get("id"): entry.get("result") for entry in results or ()}
    for number, item in enumerate(items or ()):
        about = [
            item.get("model"),
            in_words(item.get("reason")),
            _value("_ms", item.get("duration_ms")),
        ]
        parts = [span(item.get("id"), "strong"), span(in_words(item.get("state")))]
        body = joined([*parts, span(listed(*about), "dim")])
        yield Paragraph(body, lead_of("" if number else "items"))
        if isinstance(result := summaries.get(item.get("id")), dict):
            yield from field("", result.get("summary"), "dim")


def table(facts: Mapping[str, Any]) -> Iterator[Paragraph]:
    """Yield a labelled entry for each fact, and a line for each record of a list."""
    shown = {name: value for name, value in facts.items() if _is_given(value)}
    width = min(max([LABEL_WIDTH, *(len(_label(name)) + 2 for name in shown)]), _MAX_LABEL_WIDTH)
    for name, value in shown.items():
        records = isinstance(value, list) and isinstance(value[0], dict)
        for number, item in enumerate(value[:_MAX_ITEMS] if records else [value]):
            label = "" if number else _label(name)
            if isinstance(item, dict):
                yield Paragraph(_pairs(item), lead_of(label, width))
            else:
                yield from field(label, _value(name, item), width=width)
        if records and len(value) > _MAX_ITEMS:
            yield from field("", f"… and {len(value) - _MAX_ITEMS:,} more", "dim", width)


def lead_of(label: str, width: int = LABEL_WIDTH) -> Line:
    return [span(f"{label} ".ljust(width), "dim")]


def _is_given(value: object) -> bool:
    return value not in (None, "", (), [], {})


def _label(name: str) -> str:
    for unit in _UNITS:
        name = name.removesuffix(unit)
    return name.replace("_", " ")


def _pairs(record: Mapping[str, Any]) -> Line:
    line: list[Span] = []
    for name, value in record.items():
        if _is_given(value):
            line += [span(f"{' · ' if line else ''}{_label(name)} ", "dim")]
            line.append(span(_value(name, value)))
    return line


def _value(name: str, value: object, depth: int = 0) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int() if abs(value) < 10**15:
            shown = (show(value) for unit, show in _UNITS.items() if name.endswith(unit))
            return next(shown, f"{value:,}")
        case str() if name == "file":
            text = formats.short_path(value)
        case dict() | list() | tuple() if depth > _MAX_DEPTH:
            return "…"
        case dict():
            given = ((key, item) for key, item in value.items() if _is_given(item))
            text = ", ".join(f"{_label(key)} {_value(key, item, depth + 1)}" for key, item in given)
            text = f"({text})"
        case list() | tuple():
            text = ", ".join(_value(name, item, depth + 1) for item in value[:_MAX_ITEMS])
        case _:
            text = str(value).strip()
    return text if len(text) <= _MAX_VALUE else f"{text[:_MAX_VALUE]}…"
