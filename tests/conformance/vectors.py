"""Recorded answers of portable-dsh-multi-agent, and the ways in which ours may differ.

A difference is a function from a vector to the same vector without the one feature that it names.
The product must then match exactly, so a difference excuses that feature and nothing beside it.
"""

import json
import os
from collections import Counter
from copy import deepcopy
from pathlib import Path

from tests.kit.shared_data import shared_data


def load(name):
    folder = Path(os.environ.get("ROUTEDECK_VECTORS") or shared_data("vectors"))
    vectors = [json.loads(line) for line in (folder / name).read_text().splitlines()]
    assert vectors
    return vectors


def hold_to(vectors, answers, differences):
    """`answers(vector)` gives ours and theirs. Prints how many vectors each difference explains."""

    def without(vector, features):
        vector = deepcopy(vector)
        for remove in features:
            remove(vector)
        return answers(vector)

    def agrees(vector, features):
        ours, theirs = without(vector, features)
        return ours == theirs

    tally = Counter()
    for vector in vectors:
        if agrees(vector, []):
            tally["the same"] += 1
            continue
        ours, theirs = without(vector, differences)
        assert ours == theirs, vector["id"]
        needed = list(differences)
        for one in differences:
            if agrees(vector, rest := [other for other in needed if other is not one]):
                needed = rest
        tally.update(one.__name__.replace("_", " ") for one in needed)
    print(f"\nOf {len(vectors)}:", *(f"{n:5} {name}" for name, n in tally.most_common()), sep="\n")


def strings_in(value, change):
    """The value with each of its strings changed."""
    match value:
        case str():
            return change(value)
        case list():
            return [strings_in(one, change) for one in value]
        case dict():
            return {key: strings_in(one, change) for key, one in value.items()}
    return value


def code_units(text):
    """A JavaScript string as JavaScript counts it."""
    return "".join(map(chr, memoryview(text.encode("utf-16", "surrogatepass"))[2:].cast("H")))


def one_letter_per_unit(text):
    return "".join("é" if "\ud800" <= unit <= "\udfff" else unit for unit in code_units(text))
