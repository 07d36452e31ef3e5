"""Inputs that are nearly right, since wholly random ones never get past a parser's first check."""

import copy
import json
import random
import re

from hypothesis import settings
from hypothesis import strategies as st

COSTLY = settings(max_examples=max(16, settings().max_examples // 10))
"""For a property that starts processes."""

TEXT = st.text(st.sampled_from('ab {}[]",:\\`\n\t#-é审😀\u2028'), max_size=8)
_WORDS = ["", " ", "x", "\0", "\n", "(", "~", "..", "审😀", "x" * 300, "text", "read"]
_NUMBERS = [0, 1, -1, 1.5, -0.5, 2**31, 2**63 - 1, 1e308]


def documents(leaves, keys):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=6,
    )


def junk(*more):
    """A value of each JSON kind, and those at the edges."""
    nested = [[], {}, ["x"], [[1]], [{}], {"type": "x"}, {"name": 1, "a.b": {"text": []}}]
    return [*_WORDS, *_NUMBERS, True, False, *nested, *more]


WIRE_JUNK = junk(None, "\ud83d", float("nan"), float("inf"), 10**400)
"""All that Python's own JSON parser lets through."""
# Hypothesis's own choices favour the first of a list, and would seldom reach a document's end.
_LOTS = st.integers(0, 2**32).map(random.Random)


@st.composite
def mutated(draw, document, values):
    """The document with up to three of its parts replaced, removed, or under another key."""
    lots, document = draw(_LOTS), json.loads(json.dumps(document))
    for _ in range(lots.choice([1, 1, 2, 3])):
        if not document:
            break
        parent, key = lots.choice(list(places_in(document)))
        change = lots.choice(["replace"] * 6 + ["remove", "rename"])
        if change == "replace":
            parent[key] = copy.deepcopy(lots.choice(values))
        elif change == "rename" and isinstance(parent, dict):
            parent[lots.choice(_WORDS)] = parent.pop(key)
        else:
            del parent[key]
    return document


def places_in(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


@st.composite
def mistyped(draw, text, fragments):
    """The text with a stretch or two replaced by fragments, often where a value or line starts."""
    lots = draw(_LOTS)
    for _ in range(lots.choice([1, 1, 2])):
        starts = [found.end() for found in re.finditer("^|[:=] ", text, re.MULTILINE)]
        at = lots.choice(lots.choice([starts, range(len(text))]))
        text = text[:at] + lots.choice(fragments) + text[at + lots.choice([0, 1, 5]) :]
    return text


def strung(fragments, most=20):
    return st.lists(st.sampled_from(fragments), max_size=most).map(fragments[0][:0].join)


@st.composite
def in_pieces(draw, whole):
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=12)))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]
