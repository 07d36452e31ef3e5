"""Builders for the files of the harness and its plugins, written from their formats."""

from tests.kit.harness_files.journal import DAY, OPUS, TERRA, Journal, many_assignments, verdict
from tests.kit.harness_files.ledger import Ledger
from tests.kit.harness_files.sessions import Log, write_registry
from tests.kit.harness_files.writing import js, replace_atomically, sealed

__all__ = [
    "DAY",
    "OPUS",
    "TERRA",
    "Journal",
    "Ledger",
    "Log",
    "js",
    "many_assignments",
    "replace_atomically",
    "sealed",
    "verdict",
    "write_registry",
]
