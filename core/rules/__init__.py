"""Decisions as pure functions: no files, no clock, no processes."""
