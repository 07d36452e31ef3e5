"""Pairs removed lines with the lines that replace them, and finds the words that differ."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, zip_longest

_WORD = re.compile(r"[A-Za-z0-9_À-ɏͰ-ӿ]+|[ \t]+|.[\u0300-\u036f\ufe0f]*", re.DOTALL)
_MAX_LINE = 1000
_MAX_PAIRS = 400
_MIN_SIMILARITY = 0.4

Pair = tuple[int | None, int | None]


def aligned(old: Sequence[str], new: Sequence[str]) -> list[Pair]:
    """Return pairs of indexes in order, with similar lines side by side."""
    anchors = _anchors(old, new) if 1 < len(old) * len(new) <= _MAX_PAIRS else []
    pairs: list[Pair] = []
    left = right = 0
    for one, other in anchors:
        pairs += [*zip_longest(range(left, one), range(right, other)), (one, other)]
        left, right = one + 1, other + 1
    return [*pairs, *zip_longest(range(left, len(old)), range(right, len(new)))]


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the pairs, in order on both sides, that have the most words in common."""
    olds, news = (
        [set(re.findall(r"\w+", text[:_MAX_LINE])) for text in side] for side in (old, new)
    )
    best: list[tuple[float, list[tuple[int, int]]]] = [(0, [])] * (len(new) + 1)
    for one, words in enumerate(olds):
        above, best = best, best[:1]
        for other, others in enumerate(news):
            choices = [best[-1], above[other + 1]]
            similarity = 2 * len(words & others) / (len(words) + len(others) or 1)
            if similarity >= _MIN_SIMILARITY:
                score, pairs = above[other]
                choices.append((score + similarity, [*pairs, (one, other)]))
            best.append(max(choices, key=lambda choice: choice[0]))
    return best[-1][1]


def changed_words(old: str, new: str) -> tuple[list[range], list[range]]:
    """Return the characters that differ in each line. Unrelated lines get no marks."""
    if max(len(old), len(new)) > _MAX_LINE:
        return [], []
    olds, news = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (olds, news))
    removed: list[range] = []
    added: list[range] = []
    kept = 0
    for tag, a, b, c, d in SequenceMatcher(None, olds, news, autojunk=False).get_opcodes():
        if tag == "equal":
            kept += len("".join(olds[a:b]).strip())
        else:
            _mark(removed, range(old_at[a], old_at[b]), old)
            _mark(added, range(new_at[c], new_at[d]), new)
    if 2 * kept < _MIN_SIMILARITY * (len(old.strip()) + len(new.strip())):
        return [], []
    return removed, added


def _mark(marks: list[range], new: range, text: str) -> None:
    """Add a mark, joined to the one before if only spaces are between them."""
    if new and marks and text[marks[-1].stop : new.start].isspace():
        marks[-1] = range(marks[-1].start, new.stop)
    elif new:
        marks.append(new)
