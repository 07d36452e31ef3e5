"""Screens that only show something."""
