"""Immutable rows for screens and `--json`, from any source. Reading needs no engine."""
