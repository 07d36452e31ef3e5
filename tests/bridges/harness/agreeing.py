"""Holds what we show against what the real programs report, under their names."""

import re

from routedeck.core.text.terminal_safe import encodable


def snake(value):
    if isinstance(value, dict):
        return {re.sub("([A-Z])", r"_\1", key).lower(): snake(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(snake, value))
    return encodable(value) if isinstance(value, str) else value


def agree(found, expected, keys):
    expected = snake(expected)
    assert {key: found[key] for key in keys.split()} == {k: expected.get(k) for k in keys.split()}
