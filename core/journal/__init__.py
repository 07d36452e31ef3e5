"""The record: hash-chained events and current state in one SQLite file."""
