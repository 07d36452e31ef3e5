"""Formats a proposed change to a file as a unified diff.

difflib's own matching takes quadratic time on scattered edits, so lines are paired here.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from itertools import count

_Pair = tuple[int, int]


def unified(path: str, before: str | None, after: str | None) -> str:
    """The diff between two texts. None means that the file does not exist."""
    # Quote a name with a line break, which could imitate lines of the diff.
    name = path if path.isprintable() else repr(path)
    source, target = ("/dev/null" if text is None else name for text in (before, after))
    old, new = _lines(before), _lines(after)
    lines = [f"--- {source}\n", f"+++ {target}\n"]
    for hunk in PatienceMatcher(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@\n")
        for kind, old_start, old_end, new_start, new_end in hunk:
            if kind == "equal":
                lines += (f" {line}" for line in old[old_start:old_end])
            else:
                lines += (f"-{line}" for line in old[old_start:old_end])
                lines += (f"+{line}" for line in new[new_start:new_end])
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


class PatienceMatcher(SequenceMatcher[str]):
    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, (), ())
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks = [Match(0, 0, 0)]
        for left, right in _pairs(self._old, self._new):
            a, b, size = blocks[-1]
            if (left, right) == (a + size, b + size):
                blocks[-1] = Match(a, b, size + 1)
            else:
                blocks.append(Match(left, right, 1))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _pairs(old: list[str], new: list[str]) -> Iterator[_Pair]:
    """Pairs the unchanged lines: those unique on each side, then the nearest in between."""
    left = right = 0
    for anchor in [*_anchors(old, new), (len(old), len(new))]:
        for a, b in _nearest(old[left : anchor[0]], new[right : anchor[1]]):
            yield left + a, right + b
        if anchor[0] < len(old):
            yield anchor
        left, right = anchor[0] + 1, anchor[1] + 1


def _anchors(old: list[str], new: list[str]) -> list[_Pair]:
    """The longest chain of unique lines that is in the same order on both sides."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[_Pair] = []
    previous: dict[_Pair, _Pair | None] = {}
    for pair in ((at, places[line]) for at, line in enumerate(old) if line in places):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        previous[pair] = ends[length - 1] if length else None
        ends[length : length + 1] = [pair]
    chain = ends[-1:]
    while chain and (link := previous[chain[-1]]):
        chain.append(link)
    return chain[::-1]


def _nearest(old: list[str], new: list[str]) -> Iterator[_Pair]:
    """Pairs equal lines greedily. Searching both sides at once costs only the lines skipped."""
    left = right = 0
    while left < len(old) and right < len(new):
        seen_old: dict[str, int] = {}
        seen_new: dict[str, int] = {}
        for step in count():
            ahead = [*old[left + step : left + step + 1], *new[right + step : right + step + 1]]
            if not ahead:
                return
            if left + step < len(old):
                seen_old.setdefault(ahead[0], left + step)
            if right + step < len(new):
                seen_new.setdefault(ahead[-1], right + step)
            if met := [line for line in ahead if line in seen_old and line in seen_new]:
                break
        left, right = min(((seen_old[line], seen_new[line]) for line in met), key=sum)
        yield left, right
        left, right = left + 1, right + 1


def _range(start: int, end: int) -> str:
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _lines(text: str | None) -> list[str]:
    # Not `splitlines`, which also breaks at form feeds and the like.
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")
