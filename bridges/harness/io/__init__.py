"""Finds and reads the harness's files."""
