"""Turns rows into styled lines, with no I/O. Shared by the console and the commands."""
