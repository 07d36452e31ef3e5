"""Digests of values, for ids and the journal's chain."""

import hashlib

import msgspec


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()
