"""Formats an export as Markdown. Every value goes in a code span or block, so it stays text."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from routedeck.core.text.terminal_safe import spelled_out

# The transcript has the first two, and the rest serve only the console.
_LEFT_OUT = {"prompt", "output", "excerpt", "transcript", "key", "place", "depth", "id"}
_SPEAKERS = {"prompt": "Prompt", "text": "Reply", "thought": "Thought", "tool": "Tool call"}
_MAX_SPAN = 200
_MAX_DEPTH = 6


def markdown(export: Mapping[str, Any]) -> Iterator[str]:
    """Yield the Markdown lines of an export made of plain values."""
    is_review = "cycles" in export
    yield f"# {'Review' if is_review else 'Run'} {_span(export['id'])}\n"
    stamp = export["exported"]
    yield from _facts({"exported_at": stamp["at"], "by": stamp["by"], "head": stamp["head"]})
    if stamp["metadata_only"]:
        yield "\nPrompts, answers and transcripts are left out."
    sections = [("Run", export["runs"]), ("Review", export["reviews"])]
    for title, records in reversed(sections) if is_review else sections:
        for record in records:
            yield f"\n## {title} {_span(record['id'])}\n"
            if record["forgotten"]:
                yield "Its text was forgotten.\n"
            yield from _facts({name: record[name] for name in record if name not in _LEFT_OUT})
            yield from _conversation(record)


def _conversation(record: Mapping[str, Any]) -> Iterator[str]:
    # With no transcript, a run may still have a prompt, and a harness record an output.
    entries = record.get("transcript") or [
        {"kind": kind, "text": record[name]}
        for kind, name in (("prompt", "prompt"), ("text", "output"))
        if record.get(name)
    ]
    for entry in entries:
        yield f"\n**{_SPEAKERS.get(entry['kind'], entry['kind'].capitalize())}**\n"
        yield from _block(entry["text"], "")


def _facts(facts: Mapping[str, Any], depth: int = 0) -> Iterator[str]:
    for name, value in facts.items():
        if value not in (None, "", [], {}) and (value or name not in ("forgotten", "stand_in")):
            # Keys can be a model's too, as in a structured answer.
            label = name.replace("_", " ") if re.fullmatch(r"[a-z_]*[a-z]", name) else _span(name)
            yield from _fact(f"{label}:", _time(name, value), depth)


def _fact(label: str, value: Any, depth: int) -> Iterator[str]:
    item = f"{'  ' * depth}- {label}"
    if isinstance(value, dict) and depth < _MAX_DEPTH:
        yield item
        yield from _facts(value, depth + 1)
    elif isinstance(value, list) and depth < _MAX_DEPTH:
        yield item
        for number, element in enumerate(value, 1):
            yield from _fact(f"({number})", element, depth + 1)
    elif "\n" in (text := _words(value)) or len(text) > _MAX_SPAN:
        yield item
        yield from _block(text, "  " * (depth + 1))
    else:
        yield f"{item} {_span(text)}"


def _time(name: str, value: Any) -> Any:
    if name.endswith("_at") and isinstance(value, int) and 10**11 < value < 10**13:
        return datetime.fromtimestamp(value / 1000, UTC).isoformat(timespec="seconds")
    return value


def _words(value: Any) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    text = spelled_out(text).replace("\n", " ") or " "
    fence, gap = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}"


def _block(text: str, indent: str) -> Iterator[str]:
    text = spelled_out(text).strip("\n")
    fence = _fence(text, 3)
    yield from (indent + line for line in (f"{fence}text", *text.split("\n"), fence))
