"""Inputs that are nearly right, since wholly random ones never get past a parser's first check."""

import copy

from hypothesis import settings
from hypothesis import strategies as st

COSTLY = settings(max_examples=settings().max_examples // 5)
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
    """Any JSON value, with `more` among its leaves."""
    leaves = st.sampled_from([*_WORDS, *_NUMBERS, True, False, *more])
    return leaves | documents(leaves, st.sampled_from(["type", "text", "name", "", "a.b"]))


WIRE_JUNK = junk(None, "\ud83d", float("nan"), float("inf"), 10**400)
"""All that Python's own JSON parser lets through."""


@st.composite
def mutated(draw, document, values):
    """The document with up to three of its parts replaced, removed, or under another key."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(0, 3))):
        if not (places := list(_places(document))):
            break
        parent, key = places[draw(st.integers(0, 10**6)) % len(places)]
        change = draw(st.sampled_from(["replace", "replace", "replace", "remove", "rename"]))
        if change == "replace":
            parent[key] = draw(values)
        elif change == "rename" and isinstance(parent, dict):
            parent[draw(st.sampled_from(_WORDS))] = parent.pop(key)
        else:
            del parent[key]
    return document


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def mistyped(draw, text, fragments):
    """The text with up to three stretches replaced by fragments."""
    for _ in range(draw(st.integers(1, 3))):
        at, size = draw(st.integers(0, len(text))), draw(st.sampled_from([0, 0, 1, 5]))
        text = text[:at] + draw(st.sampled_from(fragments)) + text[at + size :]
    return text


def strung(fragments, most=20):
    return st.lists(st.sampled_from(fragments), max_size=most).map(fragments[0][:0].join)


@st.composite
def in_pieces(draw, whole):
    cuts = sorted(draw(st.lists(st.integers(0, len(whole)), max_size=12)))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]
