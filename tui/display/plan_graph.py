"""Draws a plan's dependency graph, one stage per line."""

from collections.abc import Mapping

from routedeck.core.plans.graph import Needs, in_order
from routedeck.tui.display.layout.text import Line, Span, blank, width_of

_MAX_LANES = 12
# Keyed by whether a line continues to the left, to the right and below.
_JOINTS = {
    (False, True, True): "├",
    (False, True, False): "╰",
    (True, False, True): "┤",
    (True, False, False): "╯",
    (True, True, True): "┼",
    (True, True, False): "┴",
}


def graph(needs: Needs, marks: Mapping[str, Span]) -> dict[str, Line]:
    """Return equally wide lines in display order, or nothing if there are too many lanes."""
    order = in_order(needs)
    last_user = {need: name for name in order for need in needs[name]}
    lanes: list[str | None] = []
    drawn: dict[str, Line] = {}
    above = None
    for name in order:
        # A loop's closing edge points at a stage that has no lane yet, and is left out.
        joined = sorted(lanes.index(need) for need in needs[name] if need in lanes)
        ending = [lane for lane in joined if last_user[lanes[lane] or ""] == name]
        # Right below another mark would read as following it.
        free = (lane for lane, held in enumerate(lanes) if held is None and lane != above)
        own = ending[0] if ending else next(free, len(lanes))
        if own >= _MAX_LANES:
            return {}
        lanes += [None] * (own + 1 - len(lanes))
        drawn[name] = _line(lanes, own, joined, ending, marks[name])
        lanes = [None if lane in ending else held for lane, held in enumerate(lanes)]
        lanes[own] = name if name in last_user and last_user[name] not in drawn else None
        above = own
    width = max(map(width_of, drawn.values()), default=0)
    return {name: [*line, blank(width - width_of(line))] for name, line in drawn.items()}


def _line(
    lanes: list[str | None], own: int, joined: list[int], ending: list[int], mark: Span
) -> Line:
    left, right = min([own, *joined]), max([own, *joined])
    line = []
    for lane, held in enumerate(lanes):
        if lane == own:
            line.append(mark)
        elif lane in joined:
            line.append(Span(_JOINTS[lane > left, lane < right, lane not in ending], "dim"))
        else:
            line.append(Span("│" if held else "─" if left < lane < right else " ", "dim"))
        line.append(Span("─" if left <= lane < right else " ", "dim"))
    return line
