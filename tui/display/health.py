"""Formats the results of `doctor` and the state of each backend."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from routedeck.bridges.health import BackendHealth
from routedeck.tui.display.layout.glyphs import STATUS
from routedeck.tui.display.layout.text import (
    GAP,
    Paragraph,
    Span,
    blank,
    fit,
    joined,
    paragraphs,
    span,
)

Level = Literal["ok", "warn", "fail"]


class DoctorCheck(Struct, frozen=True):
    check: str
    level: Level
    message: str
    hint: str | None = None


_MARKS = {"ok": STATUS["done"], "warn": STATUS["waiting"], "fail": STATUS["failed"]}
_MIN_WIDTH, _MAX_WIDTH = 8, 24


def describe_checks(
    results: Sequence[DoctorCheck], backends: Sequence[BackendHealth]
) -> list[Paragraph]:
    lines = [line for check in results for line in _check(check)]
    rest = describe_backends(backends, in_full=False)
    return [*lines, GAP, *rest] if rest else lines


def describe_backends(
    backends: Sequence[BackendHealth], *, in_full: bool = True
) -> list[Paragraph]:
    width = min(max([_MIN_WIDTH, *(len(health.id) for health in backends)]), _MAX_WIDTH)
    return [line for health in backends for line in _backend(health, width, in_full=in_full)]


def _check(result: DoctorCheck) -> Iterator[Paragraph]:
    lead = _lead(_MARKS[result.level], result.check, _MIN_WIDTH)
    yield from paragraphs(result.message, lead=lead)
    yield from _step(result.hint, _MIN_WIDTH)


def _backend(health: BackendHealth, width: int, *, in_full: bool) -> Iterator[Paragraph]:
    level = "ok" if health.state == "ready" else "warn" if health.can_work else "fail"
    mark = _MARKS[level] if health.in_use else STATUS["idle"]
    facts = [
        span(health.state.replace("-", " "), mark.tone),
        None if health.in_use or health.state == "missing" else span("not in use", "dim"),
        None if health.type == health.id else span(health.type, "dim"),
        span(health.version),
        span(health.location, "dim"),
    ]
    yield Paragraph(joined(facts), _lead(mark, health.id, width))
    lines = [health.detail] if health.in_use or health.state != "missing" else []
    if in_full:
        lines += [f"Permissions: {', '.join(health.permissions)}"]
        lines += [f"Options: {', '.join(health.options) or 'none'}"]
    if health.location and (in_full or health.in_use):
        lines += [_credentials(health)]
    for line in filter(None, lines):
        yield from paragraphs(line, "plain" if line == health.detail else "dim", [blank(width + 4)])
    if in_full or health.state != "ready" or not health.in_use:
        yield from _step(health.next_step, width)


def _credentials(health: BackendHealth) -> str | None:
    held = [f"{name} is set" for name, is_set in health.keys.items() if is_set]
    held += [f"a login in {health.login}"] if health.login else []
    if held:
        return f"Key: {', '.join(held)}"
    return f"Not set: {', '.join(health.keys)}" if health.keys else None


def _lead(mark: Span, name: str, width: int) -> list[Span]:
    return [mark, blank(1), *fit([span(name, "strong")], width), blank(2)]


def _step(hint: str | None, width: int) -> list[Paragraph]:
    return paragraphs(hint, lead=[blank(width + 4), span("→ ", "dim")]) if hint else []
