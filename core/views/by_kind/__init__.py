"""Turns each kind of record into rows."""
