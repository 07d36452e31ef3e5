"""Lays out a change as the diff screen and `diff` show it."""
