"""Formats the selector's choice of a route, and the capacity of each pool."""

from collections.abc import Mapping, Sequence
from typing import Any

from routedeck.tui.display.details import next_step, routing
from routedeck.tui.display.layout.text import Paragraph, Span, joined, span

_INDEPENDENT_REVIEW = Span("independent review", "ok")
_NO_INDEPENDENT_REVIEW = Span("no independent review", "warn")


def explanation(facts: Mapping[str, Any], *, probe: bool) -> list[Paragraph]:
    """`facts` come from `RouteQuery.explanation`."""
    to_probe = facts["would_probe"] if probe else []
    why = span(routing(facts), "dim")
    if to_probe:
        otherwise = facts["route"] and f"if that fails, {facts['route']}"
        parts = [span(f"probes {to_probe[0]} first", "strong"), span(otherwise, "dim"), why]
        lines = [Paragraph(joined(parts), [Span("○ ", "accent")])]
    elif facts["route"]:
        independence = {True: Span("independent", "ok"), False: Span("not independent", "warn")}
        standby = facts["standby"] and f"standby {', '.join(facts['standby'])}"
        parts = [span(facts["route"], "strong"), span(facts["provider"], "dim"), why]
        body = joined([*parts, independence.get(facts["independent"]), span(standby or "", "dim")])
        lines = [Paragraph(body, [Span("✓ ", "ok")])]
    else:
        message = "refused" if facts["reasons"] else facts["message"]
        lines = [Paragraph(joined([span(message, "bad"), why]), [Span("✗ ", "bad")])]
    if facts["why"] and not to_probe:
        another = " Some runs try another route." if facts["may_try_another"] else ""
        lines.append(Paragraph([span(facts["why"] + another)], [Span("  ", "dim")]))
    for rejection in facts["reasons"]:
        body = [span(f"{rejection.route}: {rejection.message}", "dim")]
        lines.append(Paragraph(body, [Span("  ", "dim")]))
    return lines + ([] if to_probe else next_step(facts["hint"]))


def capacities(pools: Sequence[Mapping[str, Any]]) -> list[Paragraph]:
    lines = []
    for pool in pools:
        usable, total = pool["usable"], len(pool["usable"]) + len(pool["reasons"])
        review = _INDEPENDENT_REVIEW if pool["independent_review"] else _NO_INDEPENDENT_REVIEW
        count = f"{len(usable)} of {total} ready" if total else "no routes"
        ready = span(count, "plain" if usable else "dim")
        body = joined([ready, span(", ".join(usable), "strong"), review if usable else None])
        lines.append(Paragraph(body, [span(pool["pool"].ljust(14), "accent")]))
        for rejection in pool["reasons"]:
            why = span(f"{rejection.route}: {rejection.message}", "dim")
            lines.append(Paragraph([why], [span(" " * 14)]))
    return lines
